import json

import pytest

from guardian_ros.cli.main import main


@pytest.fixture
def guardian(tmp_path, monkeypatch, capsys):
    """Runs a command in `tmp_path`, and returns its JSON."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        assert main([*map(str, words), "--json"]) == status
        return json.loads(capsys.readouterr().out or "{}")

    return run
