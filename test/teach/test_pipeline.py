"""What `guardian teach` does around any learner: reading, the test, and installing."""

import contextlib
import io
import itertools
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pixel_learner import FILE, PixelLearner

from guardian_ros import InputError
from guardian_ros.cli.main import main
from guardian_ros.core.question import Question
from guardian_ros.core.timeline import Frame, View
from guardian_ros.core.verdict import Judgement, Outcome
from guardian_ros.episodes import EpisodeWriter
from guardian_ros.episodes.kept import stored
from guardian_ros.episodes.label_log import Label, add_label
from guardian_ros.episodes.sample import sample_rank
from guardian_ros.judges.manifest import MANIFEST, TASKS, Manifest
from guardian_ros.teach.lesson import Suspect

LIFT, PUSH = "lift the cup", "push the box"
START, GOOD, BAD, NEAR_MISS = (20, 20, 20), (40, 200, 40), (200, 40, 40), (90, 200, 40)
FAILED, WORKED = {"success": False}, {"success": True}


def flat(colour, seed):
    """Each seed's differs a little."""
    pixels = np.full((32, 32, 3), colour, np.uint8)
    pixels[:2] = np.random.default_rng(seed).integers(0, 255, (2, 32, 3))
    return pixels


def record(folder, seeds, end=GOOD, instruction=LIFT, view="top", name="e{}".format, **fields):
    for seed in seeds:
        views = (View(view, flat(START, seed), flat(end, seed)),)
        EpisodeWriter(Path(folder)).append(name(seed), Question("", instruction, views), **fields)
    return folder


def node_ids(sampled):
    names = map("a{}".format, itertools.count())
    chosen = (n for n in names if sampled == (sample_rank(n, {"verdict": {"": 0}}) is not None))
    return list(itertools.islice(chosen, 40))


LEARNABLE, SAMPLED = node_ids(False), node_ids(True)


def attempts(seeds, outcome="unknown", ids=LEARNABLE, label=None, fault="", **more):
    """As a node records them."""
    verdict = {"outcome": outcome, "fault": fault}
    record("recording", seeds, name=ids.__getitem__, verdict=verdict, **more)
    for seed in seeds if label is not None else ():
        add_label(Path("recording"), Label(ids[seed], label))
    return "recording"


def said(*words):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        status = main(["teach", "--out=judge", "--cache-dir=cache", *map(str, words)])
    return status, printed.getvalue()


def teach(*words, status=0):
    found, printed = said(*words, "--json")
    assert found == status, printed
    return json.loads(printed)


def error(*words):
    return teach(*words, status=2)["error"]


def files(folder="judge"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def kept(folder="judge"):
    homes = Path(folder, TASKS).iterdir()
    return {e.id: e.success for home in homes for e in stored(home).values()}


@pytest.fixture(autouse=True)
def learner(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return PixelLearner(monkeypatch)


@pytest.fixture
def first(learner):
    return teach(record("demos", range(6)), "--demos")


def test_successes_alone_get_no_plain_yes_and_failures_are_asked_for(first):
    assert (first["deploy"], first["installed"], first["measured"]) == (True, True, False)
    assert first["false_pass_rate"] is None
    assert "at most 40% of successes" in first["tasks"][0]["promise"]  # 1 - 0.05 ** (1 / 6)
    assert len(json.dumps(first, indent=2).splitlines()) < 100
    _, printed = said("--add")
    assert "Deploy: yes" not in printed
    for words in ("not been measured on real failures", "Show 5 attempts that fail"):
        assert words in printed
        assert words in Path(first["report"]).read_text()


def test_real_failures_that_are_caught_give_a_plain_yes(first):
    found = teach(record("bad", range(10, 15), BAD, **FAILED), "--add")
    assert found["conclusion"].startswith("Deploy: yes. It was measured on 5 real failures")
    assert found["false_pass_rate_interval"] == pytest.approx([0, 1 - 0.025 ** (1 / 5)])
    assert (found["measured"], found["requests"]) == (True, [])


def altered(kind, count, outcome, becomes=None):
    """A change to the first `count` held-out verdicts of a kind."""

    def change(taught):
        chosen = [held for held in taught.held_out if held.kind == kind][:count]
        found = Judgement(outcome=Outcome(outcome))
        new = [replace(held, kind=becomes or kind, judgement=found) for held in chosen]
        return {"held_out": [*(h for h in taught.held_out if h not in chosen), *new]}

    return change


@pytest.mark.parametrize(
    ("change", "objection"),
    [
        (altered("failure", 6, "pass"), None),
        (altered("failure", 7, "pass"), "passes 7 of 20 real failures"),
        (altered("success", 3, "unknown"), None),
        (altered("success", 4, "unknown"), "Only 6 of 10 successes pass. Look at e0, e1"),
        (altered("undone", 2, "pass"), "nothing is done"),
        (altered("undone", 2, "pass", "stayed"), "the object stays"),
        (altered("undone", 2, "pass", "cut_short"), "first third"),
        (altered("undone", 2, "pass", "displaced"), None),
        (altered("undone", 2, "pass", "other_object"), None),
        (lambda taught: {"held_out": []}, "could not be tested"),
        (lambda taught: {"uncaught": list("abcdefg")}, "that it learned from"),
        (lambda taught: {"objections": ["It learned the day."]}, "It learned the day."),
    ],
)
def test_the_test(learner, change, objection):
    learner.change = change
    record("all", range(10), **WORKED)
    found = teach(record("all", range(10, 30), BAD, **FAILED), status=bool(objection))
    assert [objection in one for one in found["objections"]] == [True] * bool(objection)
    assert found["deploy"] == Path("judge").exists() == (not objection)


def test_suspects_of_either_outcome_count_as_wrong(learner):
    def change(taught):
        odd = [held.episode for held in taught.held_out if held.episode.id in ("e0", "e10")]
        return {
            "held_out": [held for held in taught.held_out if held.episode not in odd],
            "suspects": [Suspect(episode, "It looks odd.") for episode in odd[::2]],
            "requests": ["Show three in which the tin stays shut."],
        }

    learner.change = change
    record("all", range(10), **WORKED)
    found = teach(record("all", range(10, 15), BAD, **FAILED))
    [task] = found["tasks"]
    assert (found["suspects"], task["failures_passed"]) == (["e0", "e10"], 1)
    assert task["held_out"]["success"] == {"right": 9, "of": 10}
    assert "the tin stays shut" in said("--add")[1]


def test_a_judge_that_fails_is_set_aside_unless_it_is_forced(first):
    before, few = files(), record("few", range(10, 13))
    found = teach(few, "--demos", status=1)
    assert (found["deploy"], found["installed"], found["previous"]) == (False, False, None)
    assert files() == before
    assert Manifest.open(Path("judge.rejected")).objections == found["objections"]
    found = teach(few, "--demos", "--force")
    assert (found["deploy"], found["installed"]) == (False, True)
    assert (len(kept()), len(kept(found["previous"]))) == (3, 6)


def test_a_first_correction_is_installed_and_carries_over(first):
    found = teach(record("one", [10], NEAR_MISS, **FAILED), "--add")
    assert (found["tasks"][0]["failures_passed"], found["measured"]) == (1, False)
    found = teach(record("two", [11], NEAR_MISS, **FAILED), "--add")
    assert found["tasks"][0]["held_out"]["failure"] == {"right": 2, "of": 2}


def test_a_judge_that_forgets_the_old_ones_failures_is_rejected(first):
    teach(record("bad", range(10, 15), NEAR_MISS, **FAILED), "--add")
    found = teach(record("again", range(20, 26)), "--demos", status=1)
    assert "passes 5 of 5 real failures" in found["objections"][0]
    assert "worse than" in found["objections"][1]
    assert (found["baseline"]["fixed"], found["baseline"]["broken"]) == (0, 5)


def test_a_judge_that_passes_alone_is_rejected_if_it_is_worse(first, learner):
    teach(record("more", range(6, 12)), "--demos", "--add")
    learner.change = altered("success", 3, "fail")
    [objection] = teach("--add", status=1)["objections"]
    assert "puts 0 right and 3 wrong" in objection


def test_a_task_that_is_lost_is_named(first):
    assert teach(record("box", range(5), instruction=PUSH), "--demos")["lost_tasks"] == [LIFT]


def test_no_teaching_destroys_the_last_copy_of_an_example(first):
    for n in range(1, 4):
        teach(record(f"good{n}", range(10 * n, 10 * n + 5)), "--demos")
        teach(record(f"few{n}", range(10 * n + 5, 10 * n + 8)), "--demos", status=1)
    judges = [path.parent for path in Path().rglob(MANIFEST)]
    assert sum(len(kept(judge)) for judge in judges) == 6 + 3 * 8
    for _ in range(3):
        teach("--add")
    assert len([*Path().rglob(MANIFEST)]) == len(judges) + 1  # What lives on is not kept twice.


@pytest.mark.parametrize("renames", range(4))
def test_a_kill_while_it_is_installed_loses_nothing(first, monkeypatch, renames):
    teach("--add")
    rename, count = Path.rename, itertools.count()

    def dying(path, target):
        if next(count) == renames:
            raise KeyboardInterrupt
        return rename(path, target)

    more = record("more", [10])
    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", dying)
        assert said(more, "--demos", "--add")[0] == 130
    teach("--add")
    assert len(kept()) == (7 if renames else 6)
    assert [path.name for path in Path().glob(".judge.*") if path.is_dir()] == []


def test_a_previous_judge_that_was_half_deleted_does_not_stop_it(first):
    teach("--add")
    Path("judge.previous", MANIFEST).unlink()
    assert teach("--add")["installed"]


def test_damage_is_noticed_and_what_was_learned_is_learned_again(first):
    [learned], frame = Path("judge").rglob(FILE), next(Path("judge").rglob("*.jpg"))
    learned.write_bytes(learned.read_bytes()[:-1] + b"\x01")
    with pytest.raises(InputError, match="missing or changed"):
        Manifest.open(Path("judge"))
    teach("--add", "--alias=mug=cup")
    assert Manifest.open(Path("judge")).task_of("lift the mug")
    frame.write_bytes(frame.read_bytes()[:-9])
    assert frame.name in error("--add")
    assert teach("demos", "--demos")["installed"]


@pytest.mark.parametrize(
    "edit", [('"pass_above": 0.0', '"pass_above": 0.1'), ('"top"', '"tip"'), ('"checksum"', '"c"')]
)
def test_a_changed_manifest_is_an_error(first, edit):
    path = Path("judge", MANIFEST)
    path.write_text(path.read_text().replace(*edit))
    with pytest.raises(InputError, match="is damaged"):
        Manifest.open(path.parent)


def test_the_umask_decides_who_may_read_it(learner):
    def private(taught):
        (learner.lessons[-1].folder / FILE).chmod(0o600)
        return {}

    learner.change, before = private, os.umask(0o027)
    try:
        teach(record("demos", range(5)), "--demos")
    finally:
        os.umask(before)
    assert {path.stat().st_mode & 0o777 for path in Path("judge").rglob("*")} == {0o640, 0o750}


def test_only_the_tasks_that_changed_are_learned_again(first, learner):
    def learned(*words):
        learner.lessons.clear()
        teach("--add", *words)
        return [lesson.instruction for lesson in learner.lessons]

    assert learned(record("box", range(10, 15), instruction=PUSH), "--demos") == [PUSH]
    assert learned("demos", "--demos") == learned("--alias=crate=box") == []
    assert learned("--remove=e0") == [LIFT]
    assert len([*Path("judge").rglob("*.jpg")]) == 2 * len(kept()) == 20
    assert learned() == [LIFT, PUSH]
    learner.details["version"] = 2
    assert learned("--alias=mug=cup") == [LIFT, PUSH]
    assert teach("--add", "--forget=Push the crate")["aliases"] == {"mug": "cup"}
    assert [*Manifest.open(Path("judge")).tasks.values()] == [LIFT]


def test_adding_decodes_no_episode_that_has_no_label(first, monkeypatch):
    attempts(range(20))
    attempts([20], end=BAD, label=False)
    opened, real = [], Image.open
    monkeypatch.setattr(
        Image, "open", lambda path, **how: opened.append(str(path)) or real(path, **how)
    )
    assert teach("recording", "--add")["notes"] == ["Left out 20 episodes that have no label."]
    assert len([path for path in opened if "recording" in path]) == 2


def test_what_the_node_failed_is_no_demonstration():
    attempts(range(5))
    attempts(range(5, 8), "fail", end=BAD)
    attempts([8], fault="aborted", end=BAD)
    attempts([9], "fail", label=True)
    attempts([10], group="demonstration-1")  # Its label was taken back.
    assert "Left out 5 episodes" in teach("recording", "--demos")["notes"][0]
    assert kept() == {LEARNABLE[n]: True for n in (0, 1, 2, 3, 4, 9)}


def test_only_a_person_vouches_for_an_example_or_changes_its_label(learner):
    attempts(range(6), label=True, group="demonstration-1")
    teach("recording")
    teach("recording", "--add", "--region=top=0,0,1,1")
    assert learner.lessons[-1].confirmed == set()
    add_label(Path("recording"), Label(LEARNABLE[0], True))
    teach("recording", "--add")
    assert learner.lessons[-1].confirmed == {LEARNABLE[0]}
    unlabelled = record("unlabelled", [10], BAD)
    teach(unlabelled, "--demos", "--add")
    teach(record("labelled", [10], BAD, **FAILED), "--add")
    teach(unlabelled, "--demos", "--add")
    assert (len(kept()), kept()["e10"]) == (7, False)


def test_the_random_sample_tests_the_judge_and_is_not_learned_from():
    attempts(range(6), label=True)
    attempts(range(6, 9), "fail", SAMPLED, False, end=NEAR_MISS)
    found = teach("recording", status=1)
    assert [*kept(found["judge"])] == LEARNABLE[:6]
    assert sorted(found["tasks"][0]["wrong"]) == sorted(SAMPLED[6:9])
    assert (found["baseline"]["broken"], found["baseline"]["worse"]) == (3, True)


@pytest.mark.parametrize(("done_from", "cuts"), [(5, 5), (1, 0)])
def test_a_first_third_is_tested_unless_the_work_was_over_by_then(learner, done_from, cuts):
    for seed in range(5):
        shown = [Frame.of(s, flat(GOOD if s >= done_from else START, seed)) for s in range(7)]
        filmed = Question("", LIFT, (View("top", frames=shown),))
        EpisodeWriter(Path("demos")).append(str(seed), filmed)
    teach("demos", "--demos")
    teach("--add")
    assert [len(lesson.cut_short) for lesson in learner.lessons] == [cuts, cuts]


def config(**camera):
    cameras = {"cameras": ["top"], "camera": {"top": {"topic": "top", **camera}}}
    node = {"guardian": {"ros__parameters": {"crop": "region", **cameras}}}
    Path("config.yaml").write_text(json.dumps(node))
    return "--config=config.yaml"


def test_regions_reach_the_learner_and_are_kept(learner):
    def marks(*words):
        teach(*words)
        return learner.lessons[-1].regions, learner.lessons[-1].ignored

    left, right, spot = (0, 0, 0.5, 1), (0.5, 0, 1, 1), (0.1, 0.1, 0.2, 0.2)
    flags = ("--region=top=0,0,.5,1", "--region= top = .5, 0, 1, 1", "--ignore=top=.1,.1,.2,.2")
    wanted = ({"top": [left, right]}, {"top": [spot]})
    assert marks(record("demos", range(5)), "--demos", *flags) == wanted
    assert marks(record("more", [9]), "--demos", "--add") == wanted
    configured = config(region=[0.0, 0.0, 0.5, 1.0])
    assert marks("--add", configured, "--ignore=top=none") == ({"top": [left]}, {})
    assert marks("--add", configured, flags[1]) == ({"top": [right]}, {})


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--region=0,0,1,1", "a view's name and four numbers"),
        ("--region=top=0,1,0,2,0,8,0,9", "a view's name and four numbers"),
        ("--region=top=10,20,300,200", "not in pixels"),
        ("--ignore=top=nan,0,1,1", "from 0 to 1"),
        ("--region=top=.5,.5,.2,.2", "left under right"),
        ("--region=tpo=0,0,1,1", "Did you mean 'top'?"),
        ("--ignore=top=0,0,.5,1 --ignore=top=.4,0,1,1", "nothing is left"),
        ("--region=top=0,0,.2,.2 --ignore=top=0,0,.5,.5", "nothing is left"),
        ("--method=head --region=top=0,0,1,1", "head has no --region"),
        ("--steps=5", "use --method head"),
        ("--method=head", "cannot --add"),
        ("--remove=e9", "no example 'e9'"),
        ("--forget=lift", f"The nearest is '{LIFT}'"),
    ],
)
def test_a_bad_flag_is_named_and_changes_nothing(first, capsys, flags, cause):
    before = files()
    with pytest.raises(SystemExit, match="2"):
        raise SystemExit(said("--add", *flags.split())[0])
    assert cause in capsys.readouterr().err
    assert (files(), [*Path().glob("judge.*")]) == (before, [])


def test_tasks_that_become_one_step_keep_their_examples_and_take_corrections():
    record("lifts", range(6), instruction="lift the cup")
    record("lifts", range(6, 12), instruction="lift the box")
    teach("lifts", "--demos")
    pictures = {path.name for path in Path("judge").rglob("*.jpg")}
    teach("--add", "--step=lift the {thing}")
    teach(record("corrected", [0], instruction="lift the cup", **FAILED), "--add", "--force")
    [home] = Path("judge", TASKS).iterdir()
    assert [e.success for e in stored(home).values()] == [False] + [True] * 11
    assert {path.name for path in home.rglob("*.jpg")} == pictures


def test_bad_input_names_the_episode_and_writes_nothing():
    assert "add --demos" in error(record("unlabelled", range(5)))
    assert "(e0, e1). Record at least 5" in error(record("two", range(2)), "--demos")
    assert "too few different demonstrations" in error(record("copies", [0] * 5), "--demos")
    assert "gives no 'region'" in error("unlabelled", "--demos", config())
    mixed = record(record("mixed", range(5)), [9], view="side")
    assert "1 have side (such as e9" in error(mixed, "--demos")
    assert "There is no" in error(mixed, "--demos", "--add")
    assert [*Path().glob("judge*")] == []
    teach("unlabelled", "--demos")
    both = Question("", LIFT, tuple(View(name, flat(START, 0), flat(GOOD, 0)) for name in "ab"))
    EpisodeWriter(Path("both")).append("pair", both, success=True)
    assert "has the cameras a, b" in error("both", "--add")
    shutil.rmtree(Path(record("lost", [9]), "frames"))
    assert "No new episode" in error("lost", "--demos", "--add")


def test_hundreds_of_labelled_episodes_still_go_to_the_goal_method(learner):
    for n, instruction in enumerate("abcdefghijkl"):
        record("all", range(20 * n, 20 * n + 10), instruction=f"lift {instruction}{n}", **WORKED)
        record("all", range(20 * n + 10, 20 * n + 20), BAD, f"lift {instruction}{n}", **FAILED)
    assert (teach("all")["method"], len(learner.lessons)) == ("goal", 12)
