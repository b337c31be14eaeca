"""What labels and marks teach the goal judge. Every verdict here is on a fresh attempt."""

import contextlib
import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw
from table import PUT, attempt, background, frames, record

from guardian_ros import Settings
from guardian_ros.cli.main import main
from guardian_ros.core.question import Question
from guardian_ros.core.timeline import View
from guardian_ros.episodes import EpisodeWriter
from guardian_ros.episodes.readers.lerobot import read_lerobot
from guardian_ros.judges.load import load_judge

GOOD, BAD = {"success": True}, {"success": False}
FRESH = range(80, 84)


def teach(out, *words):
    """Its one task's figures, and the judge."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        main(["teach", *map(str, words), f"--out={out}", "--force", "--threads=1", "--json"])
    [task] = json.loads(printed.getvalue())["tasks"]
    return task, load_judge(Settings(judge=str(out), runtime="cpu", threads=1))


def written(folder, questions, **fields):
    writer = EpisodeWriter(folder)
    for name, question in questions.items():
        writer.append(str(name), question, **fields)
    return folder


def outcomes(judge, make, **how):
    return {judge.decide(make(seed, **how), 60).outcome for seed in FRESH}


def painted(question, draw_on_end):
    [view] = question.views
    draw_on_end(ImageDraw.Draw(end := Image.fromarray(view.end)))
    return Question("", question.subtask, (View(view.name, view.start, np.asarray(end)),))


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    home = tmp_path_factory.mktemp("labels")
    return home / "judge", teach(home / "judge", record(home / "demos", range(8)), "--demos")[1]


@pytest.fixture
def copy(first, tmp_path):
    return shutil.copytree(first[0], tmp_path / "judge")


@pytest.mark.parametrize("how", [{"block": "darkorange"}, {"end": "shelf"}])
def test_two_false_fails_that_are_corrected_carry_over(first, copy, tmp_path, how):
    assert outcomes(first[1], attempt, **how) == {"fail"}
    task, judge = teach(copy, record(tmp_path / "more", [50, 51], GOOD, **how), "--add")
    assert task["suspects"] == []
    assert outcomes(judge, attempt, **how) == outcomes(judge, attempt) == {"pass"}
    assert outcomes(judge, attempt, block="blue") == outcomes(judge, attempt, end=None) == {"fail"}


def scratched(seed):
    line = np.array([(208, 190), (226, 190)]) + np.random.default_rng(seed).integers(-2, 3, 2)
    return painted(attempt(seed), lambda draw: draw.line(line.ravel().tolist(), (90,) * 3, 2))


def test_a_false_pass_that_is_corrected_carries_over(first, copy, tmp_path):
    assert outcomes(first[1], scratched) == {"pass"}
    more = written(tmp_path / "more", {n: scratched(n) for n in (50, 51)}, **BAD)
    judge = teach(copy, more, "--add")[1]
    assert (outcomes(judge, scratched), outcomes(judge, attempt)) == ({"fail"}, {"pass"})
    assert judge.decide(scratched(80), 60).counterexample.region.label == "recorded failure"


def test_it_names_the_users_categories_and_points_out_wrong_labels(copy, tmp_path):
    more = record(
        tmp_path / "more", range(50, 54), BAD | {"category": "on_the_table"}, end="beside"
    )
    record(more, range(54, 58), BAD | {"category": "blue_part"}, block="blue")
    record(more, [58], GOOD, end="beside")
    record(more, [59], BAD)
    task, judge = teach(copy, more, "--add")
    assert sorted(suspect["id"] for suspect in task["suspects"]) == ["e58", "e59"]
    assert outcomes(judge, attempt) == {"pass"}
    for category, how in (("on_the_table", {"end": "beside"}), ("blue_part", {"block": "blue"})):
        assert {judge.decide(attempt(s, **how), 60).category for s in FRESH} == {category}


def with_arm(seed, place=270, **how):
    def arm(draw):
        draw.rectangle((place - 14, 0, place + 14, 90), (40, 40, 45))
        draw.ellipse((place - 26, 70, place + 26, 118), (200, 200, 210), "black", 3)

    return painted(attempt(seed, **how), arm)


def test_the_robots_pose_is_not_taken_for_the_result(tmp_path):
    demos = written(tmp_path / "demos", {seed: with_arm(seed) for seed in range(6)})
    task, judge = teach(tmp_path / "judge", demos, "--demos")
    assert task["held_out"]["stayed"] == {"right": 6, "of": 6}
    assert outcomes(judge, with_arm) == {"pass"}
    assert (
        outcomes(judge, with_arm, end=None) == outcomes(judge, with_arm, end="beside") == {"fail"}
    )


def with_passer_by(seed, **how):
    return painted(attempt(seed, **how), lambda draw: draw.ellipse((130, 30, 175, 75), "red"))


@pytest.mark.parametrize(
    "flag", ["--ignore=top=0.35,0.05,0.6,0.4", "--region=top=0.55,0.45,1,0.95"]
)
def test_what_is_not_marked_is_not_judged(first, copy, flag):
    assert outcomes(first[1], with_passer_by) == {"fail"}
    judge = teach(copy, "--add", flag)[1]
    assert outcomes(judge, with_passer_by) == {"pass"}
    assert outcomes(judge, with_passer_by, end="beside") == {"fail"}


def test_swapped_cameras_are_named(tmp_path):
    def two(seed, names=("top", "side")):
        side = [
            np.asarray(Image.blend(Image.fromarray(f), background(7), 0.6)) for f in frames(seed)
        ]
        side = [np.ascontiguousarray(frame[::-1]) for frame in side]
        return Question("", PUT, (View(names[0], *frames(seed)), View(names[1], *side)))

    demos = written(tmp_path / "demos", {seed: two(seed) for seed in range(4)})
    found = teach(tmp_path / "judge", demos, "--demos")[1].decide(two(80, ("side", "top")), 60)
    assert (found.fault, "'top' and 'side' are swapped" in found.reasoning) == ("unfamiliar", True)


def test_it_learns_a_real_fault_and_not_the_sitting(public_data, tmp_path):
    if not (folder := public_data / "cells/g1_can").is_dir():
        pytest.skip("no g1_can")
    asked = {e.id: e.question() for e in read_lerobot(folder, "g1") if int(e.id) < 53}

    def chipped(name):
        corner = np.random.default_rng(int(name)).integers(150, 190, 2)
        return painted(asked[name], lambda draw: draw.rectangle((*corner, *corner + 11), "white"))

    demos = written(tmp_path / "demos", {n: asked[n] for n in map(str, range(32, 42))}, **GOOD)
    unlabelled = teach(tmp_path / "unlabelled", demos, "--no-signals")[1]
    written(demos, {name: chipped(name) for name in ("44", "45")}, **BAD)
    judge = teach(tmp_path / "judge", demos, "--no-signals")[1]
    later = [name for name in asked if int(name) > 45]
    before, after = (
        {name for name in later if own.decide(asked[name], 60).passed}
        for own in (unlabelled, judge)
    )
    assert after == before
    assert after >= {*later} - {"46"}  # It lies on a limit, and rounding decides it.
    assert {judge.decide(chipped(name), 60).outcome for name in later} == {"fail"}
