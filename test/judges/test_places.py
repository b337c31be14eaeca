"""A step with parameters, on a drawn jig whose parts differ only in shape."""

import contextlib
import io
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from jig import STEP, attempt, record
from PIL import Image

from guardian_ros import Settings
from guardian_ros.cli.main import main
from guardian_ros.core.timeline import Frame, View
from guardian_ros.core.verdict import FAILURE_KINDS
from guardian_ros.judges.load import load_judge
from guardian_ros.judges.manifest import Manifest

SHOWN = [("hex nut", "A1"), ("hex nut", "B right"), ("washer", "A2"), ("washer", "B left")]
NEW = ("hex nut", "A2")


def teach(out, *words):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        main(["teach", *map(str, words), "--out", str(out), "--runtime=cpu", "--json"])
    return json.loads(printed.getvalue())


def judge_at(folder):
    return load_judge(Settings(judge=str(folder), runtime="cpu"))


def changed(question, change):
    view = question.views[0]
    return replace(question, views=(View(view.name, change(view.start), change(view.end)),))


def between(question, start, end):
    return replace(question, views=(View("side", start, end),))


@pytest.fixture(scope="module")
def figures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jig")
    record(folder / "demos", range(4), SHOWN)
    return teach(folder / "judge", folder / "demos", "--step", STEP)


@pytest.fixture(scope="module")
def judge(figures):
    return judge_at(figures["judge"])


@pytest.fixture
def copy(figures, tmp_path):
    return shutil.copytree(figures["judge"], tmp_path / "judge")


def test_it_says_what_it_learned_and_what_is_missing(figures):
    assert figures["deploy"]
    assert figures["steps"][STEP]["part"] == ["hex nut", "washer"]
    assert {(own["parameter"], own["more"]) for own in figures["missing"]} == {("nest", 1)}
    assert "The place is {nest}: A1; A2; B left; B right." in figures["tasks"][0]["notes"][0]


@pytest.mark.parametrize("pairing", [NEW, ("washer", "A1"), ("washer", "B right")])
def test_a_pairing_that_was_never_shown_passes(judge, pairing):
    assert judge.decide(attempt(50, *pairing), 60).passed


@pytest.mark.parametrize(
    ("fault", "kind", "damage"),
    [
        *((kind, kind, kind not in ("nothing_placed", "dropped")) for kind in FAILURE_KINDS),
        ("tilted", "not_seated", True),
        ("stray", "disturbed", True),
    ],
)
def test_a_failure_is_named_with_no_label(judge, fault, kind, damage):
    found = judge.decide(attempt(51, *NEW, fault), 60)
    assert (found.outcome, found.failure_kind, found.damage) == ("fail", kind, damage)
    assert found.category == FAILURE_KINDS[kind]
    instead = {"wrong_part": ["washer"], "wrong_place": ["A1", "B left", "B right"]}
    assert found.seen_instead in instead.get(kind, [""])


def test_it_follows_a_nudged_camera_and_a_jig_that_slides(judge):
    def nudged(frame):
        return np.asarray(Image.fromarray(frame).resize((320, 240), box=(14, 6, 318, 234)))

    assert judge.decide(changed(attempt(52, *NEW), nudged), 60).passed
    assert judge.decide(changed(attempt(52, *NEW, "not_seated"), nudged), 60).outcome == "fail"
    assert judge.decide(attempt(52, *NEW, slide=0.04), 60).passed


def test_a_shadow_neither_fails_a_step_nor_hides_a_stray_part(judge):
    def shadowed(question):
        view = question.views[0]
        light = (
            np.where(np.arange(240) > 128, 0.7, 1)[:, None, None] ** (np.arange(320) > 145)[:, None]
        )
        return between(question, view.start, (view.end * light).astype(np.uint8))

    assert judge.decide(shadowed(attempt(53, "washer", "A1")), 60).passed
    for seed in (53, 54):
        assert judge.decide(shadowed(attempt(seed, "washer", "A1", "stray")), 60).outcome == "fail"


def test_a_covered_place_is_judged_by_the_latest_frame_that_shows_it(judge):
    covered, clear = attempt(54, *NEW, "covered"), attempt(54, *NEW).views[0]
    assert judge.decide(covered, 60).fault == "covered"
    for shown, outcome in ((clear.end, "pass"), (clear.start, "unknown")):
        pictures = (clear.start, shown, *[covered.views[0].end] * 2)
        view = View("side", frames=[Frame.of(*pair) for pair in enumerate(pictures)])
        assert judge.decide(replace(covered, views=(view,)), 60).outcome == outcome


@pytest.mark.parametrize(("scene", "fault"), [("taken", "place_taken"), ("done", "already_done")])
def test_the_start_alone_shows_a_place_that_is_not_free(judge, scene, fault):
    question = attempt(55, *NEW, scene)
    assert judge.before(question).fault == judge.decide(question, 60).fault == fault
    assert judge.before(attempt(55, *NEW)) is None


def test_a_value_that_was_never_taught_is_unknown(judge):
    question = attempt(56, "wedge")
    for found in (judge.before(question), judge.decide(question, 60)):
        assert (found.fault, found.details["untaught"]) == ("unfamiliar", "1")
        assert "'wedge' was never taught; these were: hex nut, washer" in found.reasoning


def test_another_scene_is_unknown(judge):
    question = changed(attempt(56, *NEW), lambda frame: np.ascontiguousarray(frame[::-1, ::-1]))
    assert judge.decide(question, 60).fault == "unfamiliar"


def test_colours_that_a_driver_swapped_are_no_wrong_part(judge):
    question = changed(attempt(56, *NEW), lambda frame: np.ascontiguousarray(frame[..., ::-1]))
    assert judge.decide(question, 60).fault == "unfamiliar"


@pytest.mark.parametrize(
    ("since", "outcome"),
    [("stray", "pass"), ("nothing_placed", "fail"), ("tilted", "fail"), ("covered", "unknown")],
)
def test_it_says_whether_a_result_still_holds(judge, since, outcome):
    then, now = attempt(57, *NEW), attempt(57, *NEW, since)
    assert judge.still_holds(between(then, then.views[0].end, now.views[0].end)).outcome == outcome


def test_five_demonstrations_add_a_part_and_labels_add_a_category(judge, copy, tmp_path):
    record(tmp_path / "more", range(5), [("square key", "A1")])
    record(tmp_path / "more", range(2), SHOWN[:1], "tilted", category="cocked")
    assert teach(copy, tmp_path / "more", "--add", "--tolerance", 0.5)["installed"]
    better = judge_at(copy)
    assert better.decide(attempt(58, "square key", "B left"), 60).passed
    assert better.decide(attempt(58, *SHOWN[0], "tilted"), 60).category == "cocked"
    off = attempt(58, *NEW, "not_seated")
    assert better.decide(off, 60).passed
    assert not judge.decide(off, 60).passed


def test_one_step_needs_no_hint_and_can_join_a_pattern(tmp_path):
    record(tmp_path / "demos", range(6), SHOWN[::3])
    taught = teach(tmp_path / "judge", tmp_path / "demos")
    assert taught["deploy"]
    plain = judge_at(tmp_path / "judge")
    assert plain.decide(attempt(59), 60).passed
    assert plain.decide(attempt(59, fault="disturbed"), 60).failure_kind == "disturbed"
    assert plain.decide(attempt(59, fault="wrong_part"), 60).outcome == "fail"
    joined = teach(tmp_path / "judge", "--add", "--step", STEP)
    assert [task["instruction"] for task in joined["tasks"]] == [STEP]
    assert any("Show one part in a second place" in line for line in joined["requests"])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--step", "load nest {nest with a {part}"), "brace"),
        (("--step", "fill the {nest}"), "No episode's instruction has the form"),
        (("--step", "load nest {a} with a {b}"), "under other names"),
        (("--region", "side=0.9,0.9,1,1"), "marked region holds the places"),
    ],
)
def test_a_bad_pattern_or_region_is_named_and_changes_nothing(copy, flags, cause):
    digest = Manifest.open(copy).digest
    assert cause in teach(copy, "--add", *flags)["error"]
    assert Manifest.open(copy).digest == digest
