import pytest

from guardian_ros.console import index


@pytest.fixture(autouse=True)
def own_indexes(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "cache_root", lambda _: tmp_path / "cache")
