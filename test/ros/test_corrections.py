"""`~/label` and `~/load_judge`, on a real node."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from fakes import FAIL, PASS, ScriptedJudge
from ros_rig import PATIENCE_S, until, values_of

from guardian_ros.episodes import read_folder
from guardian_ros.srv import Label, LoadJudge

SUCCESS, FAILURE, WITHDRAW = Label.Request.SUCCESS, Label.Request.FAILURE, Label.Request.WITHDRAW


def truths(folder):
    return [(episode.success, episode.category) for episode in read_folder(folder)]


def test_a_label_finds_the_latest_attempt_with_its_id(robot, tmp_path):
    robot.camera()
    robot.verifier(record_dir=str(tmp_path))
    for _ in range(2):
        robot.attempt(attempt_id="again")
    reply = robot.call(Label, "label", attempt_id="again", outcome=FAILURE, category="No_Progress")
    assert reply.accepted
    assert truths(tmp_path) == [(None, ""), (False, "no_progress")]
    robot.call(Label, "label", attempt_id="again", outcome=FAILURE, category="Part on rim")
    assert truths(tmp_path)[1] == (False, "part_on_rim")
    first, second = read_folder(tmp_path)
    assert reply.id == second.id
    assert robot.call(Label, "label", attempt_id=first.id, outcome=SUCCESS).accepted
    assert robot.call(Label, "label", attempt_id="again", outcome=WITHDRAW).accepted
    for words, fields in {
        "no frames or signals": {"attempt_id": "never", "outcome": SUCCESS},
        "is empty": {"outcome": SUCCESS},
        "must be WITHDRAW": {"attempt_id": "again", "outcome": 9},
        "'wrong_object'?": {"attempt_id": "again", "outcome": FAILURE, "category": "wrong objct"},
    }.items():
        reply = robot.call(Label, "label", **fields)
        assert (reply.accepted, words in reply.message) == (False, True), reply.message
    assert truths(tmp_path) == [(True, ""), (None, "")]


def test_an_attempt_that_was_not_saved_gives_its_label_to_no_other(robot, tmp_path):
    robot.camera()
    robot.verifier(record_dir=str(tmp_path))
    robot.attempt(attempt_id="again")
    recording = robot.guardian._recorder.recording
    until(lambda: recording.saved)
    recording.quota_bytes = 1
    robot.attempt(attempt_id="again")
    reply = robot.call(Label, "label", attempt_id="again", outcome=SUCCESS)
    assert "record_quota_mb" in reply.message
    assert truths(tmp_path) == [(None, "")]


def test_a_node_that_does_not_record_says_so(robot):
    robot.verifier()
    assert "record_dir" in robot.call(Label, "label", attempt_id="a", outcome=SUCCESS).message


class Named(ScriptedJudge):
    closed = False

    def __init__(self, name, script):
        super().__init__(lambda *asked: replace(script(*asked), judge=name))
        self.name = name

    def close(self):
        self.closed = True


@pytest.mark.parametrize("diagnose", [False, True])
def test_a_change_of_judge_loses_no_request_and_no_retry(robot, diagnose):
    asked, go = threading.Event(), threading.Event()

    def slowly(question, stop):
        asked.set()
        go.wait(PATIENCE_S)
        return FAIL

    old, new = Named("old", slowly), Named("new", lambda question, stop: FAIL)
    robot.camera()
    robot.verifier(load=lambda settings: new if settings.judge else old, diagnose=diagnose)
    still_open = robot.client.begin("lift the cup")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(robot.attempt, episode_id="run")
        assert asked.wait(PATIENCE_S)
        change = pool.submit(robot.call, LoadJudge, "load_judge", judge="cell")
        until(lambda: robot.guardian._live.judge is new)
        assert "Another judge" in robot.call(LoadJudge, "load_judge", judge="cell").message
        assert not old.closed
        go.set()
    reply, first, second = change.result(), waiting.result(), robot.attempt(episode_id="run")
    assert (reply.accepted, reply.name, reply.previous) == (True, "new", "")
    assert [(v.judge, v.retries_used) for v in (first, second)] == [("old", 1), ("new", 2)]
    assert robot.client.verify(still_open).judge == "new"
    until(lambda: old.closed)
    until(lambda: values_of(robot.status("judge"))["judge_folder"] == "cell")
    assert robot.guardian.get_parameter("judge").value == "cell"
    assert not new.closed


def test_a_bad_judge_leaves_the_old_one_running(robot, tmp_path):
    old, broken = Named("old", lambda question, stop: PASS), Named("new", lambda *_: 1 / 0)
    robot.camera()
    robot.verifier(load=lambda settings: broken if settings.judge else old)
    (tmp_path / "guardian_judge.json").write_text("{")
    faults = {tmp_path / "none": "There is no", tmp_path: "damaged", "cell": "trial"}
    for judge, words in faults.items():
        reply = robot.call(LoadJudge, "load_judge", judge=str(judge))
        assert (reply.accepted, reply.name, words in reply.message) == (False, "old", True)
    assert (robot.attempt().judge, old.closed, broken.closed) == ("old", False, True)
    assert robot.guardian.get_parameter("judge").value == ""
    assert robot.transition("deactivate")
    assert robot.transition("cleanup")
    assert "unconfigured" in robot.call(LoadJudge, "load_judge", judge="cell").message
