"""Recording and diagnosis in the node."""

import json
import threading

from ros_rig import PATIENCE_S, until, values_of  # isort: skip

from damage import cover, scene
from fakes import FAIL, PASS, ScriptedJudge
from numpy.random import default_rng

from guardian_ros.episodes import read_folder
from guardian_ros.msg import Diagnosis
from guardian_ros.outputs.recorder import MAX_UNSAVED, Recording
from guardian_ros.ros.messages import to_image


def table(index, now):
    return to_image(scene(0, index), now)


def covered(index, now):
    return to_image(cover(scene(0), default_rng(index)), now)


def listen(robot):
    found = []
    subscription = robot.node.create_subscription(Diagnosis, "guardian/diagnoses", found.append, 9)
    until(lambda: robot.node.count_publishers(subscription.topic_name))
    until(lambda: robot.guardian._diagnoses.get_subscription_count())
    return found


def test_a_covered_lens_is_unknown_and_a_second_look_is_judged(robot):
    camera = robot.camera(make=table)
    judge = robot.verifier(front__check_quality=True)
    attempt = robot.client.begin("grasp the cup")
    camera.make = covered
    robot.messages_pass(6)
    verdict = robot.client.verify(attempt)
    assert (verdict.fault, verdict.advice, judge.asked) == ("unusable_frame", "look_again", [])
    assert "end frame" in verdict.reasoning
    assert "occlusion" in verdict.reasoning
    camera.make = table
    robot.messages_pass(6)
    assert robot.client.verify(attempt).passed


def test_a_failure_is_diagnosed_published_and_recorded(robot, tmp_path):
    camera = robot.camera(make=table)
    judge = ScriptedJudge(lambda question, stop: FAIL if "cup" in question.subtask else PASS)
    robot.verifier(judge, diagnose=True, record_dir=str(tmp_path), front__check_quality=True)
    diagnoses = listen(robot)
    assert robot.attempt("push the box").passed
    attempt = robot.client.begin("grasp the cup", episode_id="run-1")
    for camera.make in (table, covered, table):
        robot.messages_pass(20)
    assert robot.client.verify(attempt).advice == "retry"
    (diagnosis,) = until(lambda: diagnoses)
    assert (diagnosis.attempt_id, diagnosis.episode_id) == (attempt.attempt_id, "run-1")
    (event,) = [event for event in diagnosis.events if event.source == "pixels"]
    assert (event.type, event.evidence_views) == ("occlusion", ["front"])
    assert 0 < event.start_s < event.end_s < diagnosis.duration_s
    file = tmp_path / "diagnoses.jsonl"
    row = json.loads(until(lambda: file.exists() and file.read_text()))
    episodes = list(read_folder(tmp_path))
    assert [e.extra["verdict"]["outcome"] for e in episodes] == ["pass", "fail"]
    assert row["id"] == episodes[1].id


def test_a_diagnosis_gives_way_to_a_verdict(robot):
    diagnosing, interrupted = threading.Event(), threading.Event()

    def script(question, stop):
        if threading.current_thread().name == "guardian-diagnose" and not interrupted.is_set():
            diagnosing.set()
            try:
                until(stop.check)
            finally:
                interrupted.set()
        return FAIL if question.subtask == "grasp the cup" else PASS

    robot.camera(make=table)
    robot.verifier(ScriptedJudge(script), diagnose=True)
    diagnoses = listen(robot)
    assert not robot.attempt().passed
    assert diagnosing.wait(PATIENCE_S)
    assert robot.attempt("push the box").passed
    assert interrupted.is_set()
    until(lambda: diagnoses)


def test_verdicts_go_on_past_the_quota(robot, tmp_path):
    (tmp_path / "older").write_bytes(bytes(10**6))
    robot.camera()
    robot.verifier(record_dir=str(tmp_path), record_quota_mb=1)
    assert robot.attempt().passed
    assert values_of(robot.status("recording", "record_quota_mb"))["lost"] == "1"
    assert robot.attempt().passed


def test_verdicts_go_on_while_the_disk_hangs(robot, tmp_path, monkeypatch):
    disk = threading.Event()
    monkeypatch.setattr(Recording, "save", lambda *_: disk.wait(PATIENCE_S))
    robot.camera()
    robot.verifier(record_dir=str(tmp_path))
    assert all(robot.attempt().passed for _ in range(MAX_UNSAVED + 3))
    robot.status("recording", "2 attempts were not saved")
    disk.set()
