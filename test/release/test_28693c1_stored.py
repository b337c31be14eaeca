"""What release 28693c1 wrote opens whole. `28693c1/README.md` says how each file was made."""

import json
import shutil
from pathlib import Path

import pytest
import table
from drawn_signals import record_presses
from release.surface import run

from guardian_ros import Guardian
from guardian_ros.episodes import read_folder

DATA = Path(__file__).parent / "28693c1"


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def kept(judge):
    """Each example's label and number of frames, by its id."""
    (task,) = (judge / "tasks").iterdir()
    return {
        row["id"]: (row["success"], row.get("category"), len(row.get("times", ())))
        for row in rows(task / "episodes.jsonl")
    }


@pytest.fixture(scope="module")
def guardian():
    before = contents(DATA / "goal_judge")
    with Guardian(judge=DATA / "goal_judge", runtime="cpu", threads=1) as guardian:
        yield guardian
    assert contents(DATA / "goal_judge") == before


@pytest.mark.parametrize(("kind", "episodes"), [("goal", "attempts"), ("signal", "new_presses")])
def test_its_judges_give_the_same_outcomes_and_its_evaluations_compare(tmp_path, kind, episodes):
    released, judge = DATA / f"{kind}_evaluation", DATA / f"{kind}_judge"
    flags = ["--judge", judge, "--runtime=cpu", "--threads=1", "--out", tmp_path]
    assert run("evaluate", DATA / episodes, *flags)[0] == 0
    then, now = (
        {row["id"]: row["outcome"] for row in rows(folder / "verdicts.jsonl")}
        for folder in (released, tmp_path)
    )
    assert ({*then.values()}, now) == ({"pass", "fail"}, then)
    compared = json.loads(run("compare", released, tmp_path, "--json")[1])
    assert (compared["episodes"], compared["fixed"], compared["broken"]) == (len(then), 0, 0)


def test_its_goal_judge_keeps_its_alias_and_its_labelled_category(guardian):
    assert guardian.verify("tidy up", *table.frames(200)).outcome == "pass"
    blue = guardian.verify(table.PUT, *table.frames(201, block="blue"))
    assert (blue.outcome, blue.category) == ("fail", "wrong_object")


@pytest.mark.parametrize(("fault", "cause"), [("", (True, "")), ("stall", (False, "stalled"))])
def test_its_goal_judge_still_watches(guardian, fault, cause):
    first, *rest = table.run(202, fault, rest=8).views[0].frames
    watch = guardian.watch(table.PUT, {"top": first.read()})
    for frame in rest:
        watch.step({"top": frame.read()}, time_s=frame.time_s)
    assert (watch.cause.done, watch.cause.warning) == cause


def test_its_goal_judge_is_added_to_and_loses_no_example(tmp_path):
    judge = shutil.copytree(DATA / "goal_judge", tmp_path / "judge")
    recording = shutil.copytree(DATA / "recording", tmp_path / "recording")
    status, _, errors = run("teach", recording, "--add", "--out", judge, "--threads=1")
    assert status == 0, errors
    before, after = kept(DATA / "goal_judge"), kept(judge)
    assert before.items() <= after.items()
    assert sorted(after[name][0] for name in after.keys() - before) == [False, False, True]


def test_its_signal_judge_is_added_to_and_loses_no_example(tmp_path):
    judge = shutil.copytree(DATA / "signal_judge", tmp_path / "judge")
    more = record_presses(tmp_path / "more", [True], first_seed=200)
    status, _, errors = run("teach", more, "--add", "--out", judge)
    assert status == 0, errors
    before, after = kept(DATA / "signal_judge"), kept(judge)
    assert before.items() <= after.items()
    assert (len(before), after.keys() - before) == (14, {"p200"})


def test_its_recording_opens_whole_with_each_latest_label():
    episodes, stored = [*read_folder(DATA / "recording")], rows(DATA / "recording/episodes.jsonl")
    assert [(episode.success, episode.category) for episode in episodes] == [
        (True, ""),
        (False, "no_progress"),
        (False, "wrong_state_or_placement"),
        (None, ""),
    ]
    for episode, row in zip(episodes, stored, strict=True):
        assert (episode.id, episode.extra["verdict"]) == (row["id"], row["verdict"])
        shapes = [frame.read().shape for frame in episode.views[0].frames]
        assert shapes == [(240, 320, 3)] * len(row["views"]["top"])
