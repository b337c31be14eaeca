"""Watching a drawn robot, with a judge that was taught from six of its runs."""

import json
import shutil
from dataclasses import replace

import av
import numpy as np
import pytest
import table
from table import DONE_S, FAULT_S, PUT

from guardian_ros import Settings
from guardian_ros.cli.main import main
from guardian_ros.core.stop import Stop
from guardian_ros.core.timeline import Frame
from guardian_ros.judges.goal.course.alarms import limits
from guardian_ros.judges.goal.task import Task
from guardian_ros.judges.load import load_judge
from guardian_ros.judges.watch.playback import moments, play_back, time_of
from guardian_ros.judges.watch.watch import Watch

SETTINGS = Settings(runtime="cpu", threads=1)


@pytest.fixture(scope="module")
def judge(watching_judge):
    return load_judge(replace(SETTINGS, judge=str(watching_judge)))


def course(judge, timeline, subtask=PUT, settings=SETTINGS):
    recorded = moments(timeline, settings.watch_hz)
    return [progress for _, progress in play_back(judge, subtask, recorded, settings)]


def with_frames(timeline, change):
    [view] = timeline.views
    frames = [Frame.of(f.time_s, change(f.time_s, f.read())) for f in view.frames]
    return replace(timeline, views=(replace(view, frames=frames),))


def test_a_success_advances_and_is_done_once_the_result_has_held(judge):
    found = course(judge, table.run(20).timeline)
    assert [(p.warning, p.fault) for p in found] == [("", "")] * len(found)
    moving = [p for p in found if p.elapsed_s < DONE_S]
    assert all(abs(p.share - p.elapsed_s / found[-1].elapsed_s) < 0.1 for p in moving)
    assert next(p.elapsed_s for p in found if p.done) == pytest.approx(DONE_S + 0.2)
    assert found[-1].rate_hz == pytest.approx(5)


@pytest.mark.parametrize(
    ("fault", "warning", "within_s", "words"),
    [
        ("stall", "stalled", 0.61, "has stayed at"),
        ("stray", "off_course", 1.0, "top view"),
        ("drop", "dropped", 0.21, "'width' of 'gripper'"),
        ("push", "unusual_force", 0.21, "'force.z' of 'wrist'"),
    ],
)
def test_each_fault_gets_its_warning_in_time(judge, fault, warning, within_s, words):
    found = course(judge, table.run(21, fault).timeline)
    first = next(p for p in found if p.warning)
    assert (first.warning, words in first.reasoning) == (warning, True)
    assert 0 <= first.elapsed_s - FAULT_S <= within_s
    assert any(p.done for p in found) == (fault == "push")


def test_after_a_warning_only_a_clear_pass_is_done(judge, monkeypatch):
    findings = Task.findings

    def narrow(task, attempt):
        return [replace(f, deviation=max(f.deviation, 0.8)) for f in findings(task, attempt)]

    monkeypatch.setattr(Task, "findings", narrow)
    assert course(judge, table.run(21).timeline)[-1].done
    assert not any(p.done for p in course(judge, table.run(21, "push").timeline))


@pytest.mark.parametrize(
    ("fault", "warnings"),
    [("stray", set()), ("stall", {"stalled"}), ("push", {"unusual_force"})],
)
def test_a_retry_may_take_another_way_and_may_not_stall_or_push(judge, fault, warnings):
    run = table.run(21, fault, rest=1)
    watch = Watch(judge, run.with_timeline(run.timeline.at_start()), SETTINGS, retry=True)
    found = [watch.look(moment, time_of(moment), Stop()) for moment in moments(run.timeline, 5)]
    assert {p.warning for p in found} - {""} == warnings


def test_it_sees_only_the_past(judge):
    whole = table.run(22, "stray").timeline
    assert course(judge, whole.cut(0, 1.0)) == course(judge, whole)[:6]


def test_fewer_looks_and_no_signals_still_find_the_end(judge):
    bare = replace(table.run(23, rest=6).timeline, signals=())
    found = course(judge, bare, settings=replace(SETTINGS, watch_hz=1.6))
    assert (any(p.warning for p in found), found[-1].done) == (False, True)
    assert found[-1].rate_hz < 2.5


def test_a_result_that_shows_for_one_frame_is_not_done(judge):
    glimpse, stuck = table.run(24).views[0].end, table.run(24, "stall").timeline
    found = course(judge, with_frames(stuck, lambda s, frame: glimpse if s == 2.0 else frame))
    assert not any(p.done for p in found)
    lasting = course(judge, with_frames(stuck, lambda s, frame: glimpse if s >= 2.0 else frame))
    assert lasting[-1].done


def test_a_covered_lens_suspends_it_and_done_must_hold_afresh(judge):
    def cover(time_s, frame):
        return np.zeros_like(frame) if time_s == 2.6 else frame

    found = course(judge, with_frames(table.run(25).timeline, cover))[-3:]
    assert [(p.fault, p.share is None, p.done) for p in found] == [
        ("unusable_frame", True, False),
        ("", False, False),
        ("", False, True),
    ]


def test_old_frames_and_silent_signals_are_never_done(judge):
    question = table.run(26)
    *_, last = moments(question.timeline, 5)
    felt = Settings.from_parameters({"signals": ["gripper"]})
    for settings, moment, late_s, fault in (
        (SETTINGS, last, 5, "stale_camera"),
        (felt, replace(last, signals=()), 0, "stale_signal"),
    ):
        watch = Watch(judge, question.with_timeline(question.timeline.at_start()), settings)
        found = [watch.look(moment, time_of(last) + late_s + n / 4, Stop()) for n in range(3)]
        assert {(p.fault, p.done) for p in found} == {(fault, False)}


def test_an_untaught_instruction_names_the_nearest(judge):
    [_, found] = course(judge, table.run(27).timeline, "put the block on the shelf")
    assert (found.fault, PUT in found.reasoning) == ("no_judge", True)


@pytest.mark.parametrize("rate", [0.2, 0.05, 0.01])
def test_the_limits_keep_the_chosen_rate_of_false_alarms(rate):
    rng = np.random.default_rng(0)
    runs = rng.normal((4, 4, 3, 3, 3, 1, 1), (2, 2, 1, 1, 1, 0.2, 0.2), (1500, 11, 7))
    alarmed = np.mean([(run[-1] > limits(run[:-1], 2, rate)).any() for run in runs])
    assert abs(alarmed - rate) < 3 * np.sqrt(rate / len(runs))


def test_the_command_reports_each_attempt_beside_its_video(watching_judge, tmp_path, capsys):
    folder = table.record_runs(tmp_path / "runs", [30])
    table.record_runs(folder, [31], fault="drop")
    table.record_runs(folder, [32], instruction="<script>alert(1)</script>")
    words = [folder, "--judge", watching_judge, "--out", tmp_path / "out", "--threads=1", "--json"]
    capsys.readouterr()
    assert main(["watch", *map(str, words)]) == 0
    good, bad, other = json.loads(capsys.readouterr().out)["episodes"]
    assert (good["id"], good["done_s"], good["warning_s"]) == ("e30", 2.6, None)
    assert (bad["done_s"], bad["warning"], other["fault"]) == (None, "dropped", "no_judge")
    assert (good["progress"][0], good["progress"][-1]) == ([0, 0], [3.0, 1])
    with av.open(str(tmp_path / "out" / good["video"])) as video:
        assert len(list(video.decode())) == len(good["progress"])
    page = (tmp_path / "out/report.html").read_text()
    assert (page.count("<polyline"), "<script>alert" in page) == (3, False)


def test_a_judge_that_cannot_watch_says_how_to_teach_one(tmp_path, capsys):
    assert main(["watch", str(table.record(tmp_path, [0])), "--judge=cell"]) == 2
    assert "guardian teach --demos" in capsys.readouterr().err


def test_adding_a_failure_keeps_the_course(watching_judge, tmp_path):
    copy = shutil.copytree(watching_judge, tmp_path / "judge")
    [before] = (path.read_bytes() for path in copy.glob("tasks/*/course.safetensors"))
    failed = table.record_runs(tmp_path / "failed", [40], {"success": False}, fault="stray")
    main(["teach", "--force", str(failed), "--add", f"--out={copy}", "--threads=1"])
    assert [p.read_bytes() for p in copy.glob("tasks/*/course.safetensors")] == [before]


def test_a_still_scene_is_not_looked_at_again(judge, monkeypatch):
    whole, seen, shots = table.run(24, rest=8).timeline, [], Task.shots
    monkeypatch.setattr(Task, "shots", lambda *a: seen.append(1) or shots(*a))
    course(judge, whole.cut(0, DONE_S + 0.01))
    moving = len(seen)
    assert course(judge, whole)[-1].done
    assert len(seen) == 2 * moving
