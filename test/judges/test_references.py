"""A model is shown how a demonstration ended, alone or behind the taught judge."""

import contextlib

import numpy as np
import pytest
from fake_server import FakeServer, completion, name_colours, parts_of
from table import PUT, attempt, frames, record

from guardian_ros import InputError, Settings
from guardian_ros.cli.main import main
from guardian_ros.core.verdict import Fault, undecided
from guardian_ros.judges import load
from guardian_ros.judges.goal.judge import GoalJudge
from guardian_ros.runtimes.gpu import Gpu


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    home = tmp_path_factory.mktemp("references")
    record(home / "demos", range(3))
    main(
        [
            "teach",
            "--force",
            str(home / "demos"),
            "--demos",
            f"--out={home / 'judge'}",
            "--threads=1",
        ]
    )
    return str(home / "judge")


def ask(question, **options):
    with FakeServer(lambda request: completion("Yes")) as server:
        settings = Settings(server_url=server.url, check_server=False, threads=1, **options)
        with contextlib.closing(load.load_judge(settings)) as judge:
            return judge.decide(question, 300), parts_of(server.requests[0])


@pytest.mark.parametrize("view", ["top", "main"])
def test_the_reference_comes_first_and_is_a_demonstrations_end(taught, view):
    question = attempt(20, PUT.upper(), end="beside", view=view)
    found, parts = ask(question, reference_from=taught)
    labels = [text.splitlines()[-1] for text in parts[:-1:2]]
    assert labels == [f"{what}, {view} view:" for what in ("Reference", "Start", "End")]
    start, end = frames(int(found.details["reference"][1:]))
    near, far = (np.abs(parts[1] - frame.astype(int)).max() for frame in (end, start))
    assert near < far / 2


def test_an_instruction_that_was_not_taught_is_asked_as_without_a_reference(taught):
    question = attempt(20, "wipe the table")
    (found, parts), (_, plain) = ask(question, reference_from=taught), ask(question)
    assert (parts[::2], found.details) == (plain[::2], {})


def test_what_the_taught_judge_is_unsure_of_goes_to_the_model_with_a_reference(taught, monkeypatch):
    monkeypatch.setattr(GoalJudge, "judge", lambda *_: iter([undecided(Fault.UNSURE, "Dim.")]))
    found, parts = ask(attempt(20), judge=taught, reference_from=taught)
    assert (found.outcome, found.basis, len(parts[1::2])) == ("pass", "fallback", 3)


def test_the_probe_counts_the_reference(taught):
    with FakeServer(name_colours) as server:
        load.load_judge(Settings(server_url=server.url, reference_from=taught)).close()
    assert len(parts_of(server.requests[0])[1::2]) == 3


def test_a_reference_that_cannot_be_shown_is_refused(taught):
    with pytest.raises(InputError, match="teach --demos"):
        ask(attempt(20), reference_from="cell")
    with pytest.raises(InputError, match=r"view\.goal"):
        ask(attempt(20), reference_from=taught, prompt="guardian")


def test_a_large_gpu_alone_loads_no_model_behind_a_taught_judge(taught, monkeypatch):
    monkeypatch.setattr(load, "find_gpu", lambda: Gpu("A6000", 48 * 2**30, False, (8, 6), 12080))
    monkeypatch.setattr(load, "load_runtime", lambda settings: pytest.fail("It would download."))
    with contextlib.closing(load.load_judge(Settings(judge=taught))) as judge:
        assert judge.runtime is None
