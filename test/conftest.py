import functools
import json
import os
from pathlib import Path

import pytest
from hypothesis import settings

from guardian_ros.core.settings import Settings
from guardian_ros.judges.load import load_judge

os.environ.setdefault("OMP_NUM_THREADS", "1")  # Idle threads spin, and would slow the other worker.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The soak and a replay both run in real time, so they are kept apart."""
    items.sort(key=lambda item: {"test_soak.py": -1, "test_replay.py": 1}.get(item.path.name, 0))


def pytest_runtest_setup(item):
    """The soak runs in real time, so it goes first, and the other worker gives way to it."""
    if item.path.name != "test_soak.py":
        os.nice(19)  # The system stops at 19, so repeats change nothing.


@pytest.fixture(scope="session")
def public_data():
    """A folder with `episodes/` and `clips/` of public robot recordings, which we do not ship."""
    folder = Path(os.environ.get("GUARDIAN_TEST_DATA", Path(__file__).parents[2] / "shared"))
    if not (folder / "episodes").is_dir():
        pytest.skip("no public episodes; set GUARDIAN_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def real_judge():
    """SmolVLM2-500M in int8. The first use downloads and exports it into the user's cache."""
    judge = load_judge(Settings(model="smolvlm", runtime="cpu"))
    yield judge
    judge.close()


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """Gives the folder of a family's small checkpoint."""
    import tiny_models  # It imports PyTorch, which most tests do without.

    return functools.cache(
        lambda family: tiny_models.write(family, tmp_path_factory.mktemp(family))
    )


@pytest.fixture(scope="session")
def watching_judge(tmp_path_factory):
    """The folder of a judge that can watch `table.run`. Copy it before you change it."""
    import table

    from guardian_ros.cli.main import main

    home = tmp_path_factory.mktemp("watching")
    demos = table.record_runs(home / "demos", range(6))
    assert main(["teach", str(demos), "--demos", f"--out={home / 'judge'}", "--threads=1"]) == 0
    return home / "judge"


@pytest.fixture
def guardian(tmp_path, monkeypatch, capsys):
    """Runs a command in `tmp_path` with a scripted judge, and returns its JSON or its text."""
    from fakes import ScriptedJudge
    from footage import by_brightness

    from guardian_ros.cli import episode_options
    from guardian_ros.cli.main import main

    monkeypatch.chdir(tmp_path)

    def run(*words, judge=None, status=0, text=False):
        judge = judge or ScriptedJudge(by_brightness)
        monkeypatch.setattr(episode_options, "load_judge", lambda settings: judge)
        cache = [] if words[0] == "compare" else ["--cache-dir", "cache"]
        assert main([*map(str, words), *cache, *["--json"] * (not text)]) == status
        printed = capsys.readouterr().out
        return printed if text else json.loads(printed or "{}")

    return run
