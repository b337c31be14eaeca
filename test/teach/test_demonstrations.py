"""`guardian teach --demos` from end to end, on the real encoder."""

import contextlib
import io
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image, ImageDraw
from table import ENDS, LAMP, PUT, SIZE, attempt, drawn, frames, record

from guardian_ros import InputError, Settings
from guardian_ros.cli.main import main
from guardian_ros.core.question import Question
from guardian_ros.core.stop import Stop
from guardian_ros.core.timeline import View
from guardian_ros.episodes import EpisodeWriter, read_folder
from guardian_ros.episodes.readers.lerobot import read_lerobot
from guardian_ros.judges.goal import storage
from guardian_ros.judges.load import load_judge
from guardian_ros.judges.manifest import TASKS, Manifest
from guardian_ros.runtimes.patch_encoder import PatchEncoder

SHELVE = "put the block on the shelf"


def command(*words):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        main([*map(str, words), "--threads=1", "--json"])
    return json.loads(printed.getvalue())


def teach(*words):
    return command("teach", *words, "--force")


def judge_at(folder, **more):
    return load_judge(Settings(judge=str(folder), runtime="cpu", threads=1, **more))


@pytest.fixture(scope="module")
def figures(tmp_path_factory):
    """From six good demonstrations, one that misses the tray and one in which nothing moves."""
    home = tmp_path_factory.mktemp("demonstrations")
    record(home / "demos", range(6))
    record(home / "demos", [6], end="beside")
    record(home / "demos", [7], end=None, lit=False)
    return teach(home / "demos", "--demos", "--out", home / "judge")


@pytest.fixture(scope="module")
def judge(figures):
    return judge_at(figures["out"], explain="always")


@pytest.fixture
def copy(figures, tmp_path):
    return shutil.copytree(figures["out"], tmp_path / "judge")


def contains(region, x, y):
    return region.left < x / SIZE[0] < region.right and region.top < y / SIZE[1] < region.bottom


def test_it_validates_and_leaves_out_what_looks_wrong(figures):
    assert (figures["method"], figures["deploy"]) == ("goal", True)
    [task] = figures["tasks"]
    reasons = {suspect["id"]: suspect["reason"] for suspect in task["suspects"]}
    assert sorted(figures["suspects"]) == ["e6", "e7"]
    assert "unlike the other" in reasons["e6"]
    assert "looks like its start" in reasons["e7"]
    assert task["held_out"]["undone"] == {"right": 6, "of": 6}
    assert "top, demonstration e" in Path(figures["out"], "report/report.html").read_text()


def test_a_failure_points_at_the_place_beside_a_demonstration(judge):
    assert judge.decide(attempt(20), 60).passed
    found = judge.decide(attempt(21, end="beside"), 60)
    assert (found.outcome, found.category) == ("fail", "wrong_state_or_placement")
    assert contains(found.evidence[0], *np.add(ENDS["beside"], 12))
    assert contains(found.reference.region, *np.add(ENDS["tray"], 12))
    assert found.counterexample.region.label == "before the step"
    assert Image.open(found.counterexample.picture).size == SIZE
    assert found.reference.demonstration in {f"e{n}" for n in range(6)}
    assert Image.open(found.reference.picture).size == SIZE
    assert judge.decide(attempt(22, block="blue"), 60).outcome == "fail"
    assert judge.decide(attempt(23, end=None, lit=False), 60).category == "no_progress"


def test_a_lamp_of_seven_pixels_decides(judge):
    found = judge.decide(attempt(24, lit=False), 60)
    assert found.outcome == "fail"
    assert contains(found.evidence[0], LAMP[0] + 3, LAMP[1] + 3)


def noisy(frame):
    noise = np.random.default_rng(frame.sum()).normal(0, 5, frame.shape)
    return np.clip(frame + noise, 0, 255).astype(np.uint8)


def compressed(frame):
    file = io.BytesIO()
    Image.fromarray(frame).save(file, "JPEG", quality=50)
    return np.asarray(Image.open(file))


def dim_and_warm(frame):
    return (frame * (0.77, 0.7, 0.6)).astype(np.uint8)


def nudged(frame):
    return np.asarray(Image.fromarray(frame).resize(SIZE, box=(18, 14, 317, 238)))


def with_stray_object(frame):
    image = Image.fromarray(frame)
    ImageDraw.Draw(image).ellipse((130, 20, 165, 55), "purple")
    return np.asarray(image)


@pytest.fixture(scope="module")
def from_ten(tmp_path_factory):
    home = tmp_path_factory.mktemp("ten")
    teach(record(home / "demos", range(100, 110)), "--demos", "--out", home / "judge")
    return judge_at(home / "judge")


@pytest.mark.parametrize("drift", [noisy, compressed, dim_and_warm, nudged, with_stray_object])
def test_a_working_weeks_drift_changes_no_verdict(from_ten, drift):
    for seed in range(30, 34):
        assert from_ten.decide(attempt(seed, change=drift), 60).outcome == "pass"
        assert from_ten.decide(attempt(seed, change=drift, end="beside"), 60).outcome == "fail"


@pytest.mark.parametrize("seed", range(28, 32))
def test_dim_light_brings_a_success_no_nearer_to_failing(judge, seed):
    usual, dim = (
        float(judge.decide(question, 60).details["deviation"])
        for question in (attempt(seed), attempt(seed, change=dim_and_warm))
    )
    assert dim < usual + 0.25


def test_another_scene_is_unknown_and_not_a_failure(judge):
    stripes = np.broadcast_to(np.arange(SIZE[0])[:, None] % 24 * (2, 6, 10), (*SIZE[::-1], 3))
    found = judge.decide(attempt(32, change=lambda _: stripes.astype(np.uint8)), 60)
    assert (found.outcome, found.fault) == ("unknown", "unfamiliar")
    assert "in the top view, most of the picture" in found.reasoning


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda frame: np.ascontiguousarray(frame[..., ::-1]), "red and blue are swapped"),
        (lambda frame: np.asarray(Image.fromarray(frame).convert("L").convert("RGB")), "grey"),
    ],
)
@pytest.mark.parametrize("block", ["red", "blue"])
def test_a_stream_whose_colours_went_wrong_is_named(judge, change, words, block):
    found = judge.decide(attempt(33, change=change, block=block), 60)
    assert (found.outcome, found.fault, words in found.reasoning) == ("unknown", "unfamiliar", True)


def with_earlier_part(frame):
    image = Image.fromarray(frame)
    ImageDraw.Draw(image).rectangle((226, 151, 250, 175), "red", "black")
    return np.asarray(image)


@pytest.mark.parametrize("seed", range(60, 63))
def test_an_earlier_part_in_the_tray_is_no_evidence(judge, seed):
    lost = np.asarray(drawn((400, 400), "red", True, np.random.default_rng(seed)))
    views = (View("top", *map(with_earlier_part, (frames(seed)[0], lost))),)
    found = judge.decide(Question("", PUT, views), 60)
    assert (found.outcome, found.category) == ("fail", "no_progress")
    assert contains(found.evidence[0], *np.add(ENDS["tray"], 12))


@pytest.mark.parametrize("seed", range(60, 63))
def test_a_goal_that_held_before_the_step_is_already_done(judge, seed):
    place, rng = np.add(ENDS["tray"], seed - 61), np.random.default_rng(seed)
    views = (View("top", *(drawn(place, "red", True, rng) for _ in range(2))),)
    found = judge.decide(Question("", PUT, views), 60)
    assert (found.outcome, found.fault) == ("unknown", "already_done")


def test_the_start_alone_shows_what_is_untaught_or_done(judge):
    start, end = frames(120)
    assert judge.before(attempt(120)) is None
    assert judge.before(attempt(120, "fold the towel")).details["untaught"] == "1"
    assert judge.before(Question("", PUT, (View("top", end, None),))).fault == "already_done"
    assert judge.still_holds(Question("", PUT, (View("top", end, end),))).passed
    assert not judge.still_holds(Question("", PUT, (View("top", end, start),))).passed


def test_an_instruction_that_was_never_taught_names_the_nearest(judge):
    assert judge.decide(attempt(20, "Put a block into the TRAY."), 60).passed
    found = judge.decide(attempt(20, "put the ball in the tray"), 60)
    assert found.fault == "unfamiliar"
    assert f"The nearest is '{PUT}'" in found.reasoning


def test_after_prepare_only_the_end_is_encoded(figures, monkeypatch):
    calls, encode = [], PatchEncoder.encode_all
    monkeypatch.setattr(PatchEncoder, "encode_all", lambda *a: calls.append(1) or encode(*a))
    judge, question = judge_at(figures["out"]), attempt(20)
    judge.prepare(question.with_timeline(question.timeline.at_start()), Stop())
    assert len(calls) == 1
    assert judge.decide(question, 60).passed
    assert len(calls) == 2


def test_a_new_task_and_aliases_leave_the_old_task_as_it_was(copy, tmp_path):
    before = Manifest.open(copy).files
    shelved = record(tmp_path / "shelf", range(40, 43), end="shelf")
    found = teach(shelved, "--demos", "--add", "--instruction", SHELVE, "--out", copy)
    assert [task["instruction"] for task in found["tasks"]] == [PUT, SHELVE]
    assert "Record at least 5" in found["objections"][0]
    teach("--add", "--alias=cube=block", f"--alias=tidy up={PUT}", "--out", copy)
    assert before.items() <= Manifest.open(copy).files.items()
    judge = judge_at(copy)
    asked = ("put the cube on the shelf", "Tidy up!")
    assert [judge.decide(attempt(44, text, end="shelf"), 60).passed for text in asked] == [1, 0]
    assert "in no taught instruction" in teach("--add", "--alias=a=mug", "--out", copy)["error"]


def test_demonstrations_of_two_kinds_are_named(tmp_path):
    record(tmp_path / "demos", range(4))
    record(tmp_path / "demos", range(40, 43), end="shelf")
    [task] = teach(tmp_path / "demos", "--demos", "--out", tmp_path / "judge")["tasks"]
    assert "e40, e41, e42 end in one way" in task["notes"][0]


def test_demonstrations_in_which_nothing_happens_are_named(tmp_path):
    idle = record(tmp_path / "idle", range(5), end=None, lit=False)
    found = teach(idle, "--demos", "--out", tmp_path / "out")
    assert "such as e0, the end looks like the start" in found["error"]


def test_a_demonstration_from_another_camera_is_named(tmp_path):
    record(tmp_path / "demos", range(4))
    record(tmp_path / "demos", [8], change=lambda frame: frame[::-1, ::-1])
    [task] = teach(tmp_path / "demos", "--demos", "--out", tmp_path / "judge")["tasks"]
    reasons = {suspect["id"]: suspect["reason"] for suspect in task["suspects"]}
    assert "with the same cameras in the same places" in reasons["e8"]


def test_a_task_of_the_first_format_is_learned_again_and_its_folder_is_left(copy, tmp_path):
    [folder] = (copy / TASKS).iterdir()
    (folder / "task.json").write_text('{"version": 1, "task": {"type": "Task"}}')
    (folder / "task.safetensors").write_bytes(b"")
    old = Manifest.read(copy)
    replace(old, details={**old.details, "encoder_digest": "efc2d5b456810760"}).sealed().save()
    for _ in ("learned", "from the cache"):
        judge = judge_at(copy)
        assert [judge.decide(attempt(20, end=e), 60).passed for e in ("tray", "beside")] == [1, 0]
    assert Manifest.open(copy).details["encoder_digest"] == "efc2d5b456810760"


def test_the_released_judge_gets_its_recording_right(public_data):
    if not (folder := public_data / "released/28693c1").is_dir():
        pytest.skip("no released judge")
    judge, episodes = judge_at(folder / "judge"), [*read_folder(folder / "attempts")]
    assert [judge.decide(e.question(), 60).passed for e in episodes] == [
        e.success for e in episodes
    ]


def test_a_later_format_is_refused(copy):
    [folder] = (copy / TASKS).iterdir()
    (folder / "task.json").write_text('{"version": 3}')
    with pytest.raises(InputError, match="Upgrade"):
        storage.is_current(folder)


def test_a_folder_of_videos_is_taught_and_judged_without_pytorch(tmp_path):
    (videos := tmp_path / "tidy_up").mkdir()
    for seed in range(3):
        start, end = frames(seed)
        with av.open(videos / f"{seed}.mp4", "w") as file:
            stream = file.add_stream("libx264", 10, width=SIZE[0], height=SIZE[1])
            for frame in (start, start, start, end, end):
                file.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
            file.mux(stream.encode())
    script = """
import sys
from guardian_ros.cli.main import main
assert main(["teach", "tidy_up", "--demos", "--out=judge", "--threads=1", "--force"]) == 0
assert main(["evaluate", "tidy_up", "--judge=judge", "--out=results", "--threads=1"]) == 0
assert "torch" not in sys.modules
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "'tidy up', from 3 demonstrations" in done.stdout
    assert "3 of 3 fail when cut to their first third" in done.stdout
    rows = (tmp_path / "results/verdicts.jsonl").read_text().splitlines()
    assert [json.loads(row)["outcome"] for row in rows] == ["pass"] * 3


def test_real_demonstrations_fail_the_one_whose_can_fell(public_data, tmp_path):
    if not (folder := public_data / "cells/g1_can").is_dir():
        pytest.skip("no g1_can")
    episodes = {episode.id: episode for episode in read_lerobot(folder, "g1")}
    writer = EpisodeWriter(tmp_path / "demos")
    for name in ("59", "60", "62", "63", "64", "65", "67"):
        writer.append(name, episodes[name].question())
    found = teach(tmp_path / "demos", "--demos", "--no-signals", "--out", tmp_path / "judge")
    assert found["suspects"] == ["64"]
    judge = judge_at(tmp_path / "judge")
    assert [judge.decide(episodes[n].question(), 60).outcome for n in ("64", "68")] == [
        "fail",
        "pass",
    ]
