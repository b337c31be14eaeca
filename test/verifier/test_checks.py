"""Questions about the scene, put to the live verifier and to the Python API, which must agree."""

import dataclasses
import queue
import time

import numpy as np
import pytest
from damage import scene
from fakes import ALREADY_DONE, FAIL, PASS, ScriptedJudge

from guardian_ros import Guardian
from guardian_ros.core.pixels import unchanged
from guardian_ros.core.question import Question
from guardian_ros.core.request import Request
from guardian_ros.core.settings import Settings
from guardian_ros.core.timeline import Frame, View
from guardian_ros.core.verdict import Fault, undecided, untaught
from guardian_ros.sensing.stamps import NS, Encoded
from guardian_ros.verifier import passed
from guardian_ros.verifier.checks import JobCheck, StepCheck
from guardian_ros.verifier.threads import LiveVerifier

EMPTY, ONE, TWO, HAND = (np.minimum(scene(0, 15 * n), 250) for n in range(4))
COVERED = undecided(Fault.COVERED, "A hand is in the way.")
TAKEN = dataclasses.replace(undecided(Fault.PLACE_TAKEN, "It is full."), seen_instead="red")
OPTIONS = {"cameras": ["front"], "camera.front.detect_frozen": False, "max_frame_age_s": 20.0}


class Checker(ScriptedJudge):
    """`ahead` and `later` hold its answers by subtask. An exception among them is raised."""

    rechecks = True

    def __init__(self):
        super().__init__()
        self.ahead, self.later, self.rechecked = {}, {}, []

    def before(self, question):
        assert question.views[0].end is None
        if isinstance(answer := self.ahead.get(question.subtask), Exception):
            raise answer
        return answer

    def still_holds(self, question):
        self.rechecked.append(question.views[0])
        return self.later.get(question.subtask, PASS)


class Node:
    """Its ROS time moves only with its frames, so a slow machine changes none that are chosen."""

    def __init__(self, judge):
        settings = Settings.from_parameters(OPTIONS | {"judge_ahead": "never"})
        self.scene, self.ros, self.replies, self.tries = EMPTY, 100 * NS, queue.Queue(), 0
        self.live = LiveVerifier(settings, judge, clock=lambda: self.ros)

    def show(self, pixels, frames=10):
        self.scene = pixels
        for _ in range(frames):
            self.ros += NS // 10
            self.live.add_frame("front", Encoded.of(pixels))

    def reply(self):
        deadline = time.monotonic() + 60
        while self.replies.empty():
            assert time.monotonic() < deadline
            self.show(self.scene, frames=1)
            time.sleep(0.02)
        return self.replies.get()

    def attempt(self, subtask, *frames, episode_id="job"):
        self.tries += 1
        self.show(frames[0])
        self.live.begin(Request(str(self.tries), subtask, "", episode_id), self.replies.put)
        assert self.reply()
        for frame in frames[1:]:
            self.show(frame)
        self.live.verify(str(self.tries), self.replies.put)
        while not (verdict := self.reply().verdict).complete:
            pass
        return verdict

    def ask(self, check, pixels):
        self.show(pixels)
        self.live.check(check, self.replies.put)
        return self.reply()

    def check(self, subtask, pixels):
        return self.ask(StepCheck(subtask), pixels)

    def verify_job(self, episode_id, pixels, subtasks=()):
        return self.ask(JobCheck(episode_id, subtasks), pixels)

    def close(self):
        self.live.close()


class Api(Guardian):
    def __init__(self, judge):
        super().__init__(judge=judge, **OPTIONS)

    def attempt(self, subtask, *frames, episode_id="job"):
        view = View("front", frames=[Frame.of(n, frame) for n, frame in enumerate(frames)])
        return self.ask(Question("", subtask, (view,)), episode_id)


@pytest.fixture
def judge():
    return Checker()


@pytest.fixture(params=[Node, Api])
def robot(request, judge):
    robot = request.param(judge)
    yield robot
    robot.close()


def test_a_check_names_what_is_against_a_step_and_the_step_is_still_judged(robot, judge):
    judge.ahead = {"new": untaught("Never shown."), "full": TAKEN, "done": ALREADY_DONE}
    found = [robot.check(step, EMPTY) for step in ("free", "new", "full", "done")]
    assert [each.fault for each in found] == ["", "untaught", "place_taken", "already_done"]
    assert [(bool(each), each.blocked) for each in found] == [(True, False)] + [(False, True)] * 3
    assert found[2].seen_instead == "red"
    verdict = robot.attempt("full", EMPTY, ONE)
    assert (verdict.passed, verdict.replans_used) == (True, 0)


def test_a_check_that_could_not_look_is_neither_clear_nor_blocked(robot, judge):
    judge.ahead = {"broken": RuntimeError("Out of memory."), "full": TAKEN}
    found = [robot.check("broken", EMPTY), robot.check("full", EMPTY * 0)]
    assert [each.fault for each in found] == ["model_error", "unusable_frame"]
    assert not any(each or each.blocked for each in found)


def test_a_job_is_checked_against_the_end_of_each_step_that_passed(robot, judge):
    robot.attempt("first", EMPTY, ONE)
    robot.attempt("other job", EMPTY, HAND, episode_id="other")
    robot.attempt("second", ONE, TWO)
    judge.script = lambda *_: FAIL
    robot.attempt("failed", TWO, TWO)
    assert robot.verify_job("job", HAND).advice == "continue"
    assert len(judge.rechecked) == 2
    for view, then in zip(judge.rechecked, (ONE, TWO), strict=True):
        assert (unchanged(view.start, then), unchanged(view.end, HAND)) == (True, True)

    judge.later = {"first": COVERED}
    found = robot.verify_job("job", HAND)
    assert (found.outcome, found.advice, found.unchecked) == ("unknown", "look_again", ("first",))
    judge.later["second"] = FAIL
    found = robot.verify_job("job", HAND)
    assert (found.advice, found.subtask, found.undone) == ("replan", "second", ("second",))
    judge.later = {"first": FAIL}
    assert robot.verify_job("job", HAND, subtasks=["Second."]).passed


def test_a_step_without_frames_holds_only_if_it_is_seen_to_be_done(robot, judge, monkeypatch):
    monkeypatch.setattr(passed, "MAX_BYTES", ONE.nbytes)
    robot.attempt("first", EMPTY, ONE)
    robot.attempt("second", ONE, TWO)
    assert robot.verify_job("job", TWO).undone == ("first",)
    judge.ahead = {"first": ALREADY_DONE, "never run": TAKEN}
    assert robot.verify_job("job", TWO).passed
    assert robot.verify_job("job", TWO, subtasks=["never run"]).undone == ("never run",)


def test_a_job_that_cannot_be_checked_never_passes(robot, judge):
    robot.attempt("first", EMPTY, ONE)
    found = [robot.verify_job(name, ONE) for name in ("", "mistyped")]
    judge.rechecks = False
    found.append(robot.verify_job("job", ONE))
    assert [each.fault for each in found] == ["bad_request", "unknown_attempt", "no_judge"]
    assert {(each.outcome, each.advice) for each in found} == {("unknown", "abort")}


def test_a_covered_result_is_judged_again_with_the_frames_before_the_end(robot, judge):
    def script(question, stop):
        (view,) = question.views
        assert (unchanged(view.start, EMPTY), unchanged(view.end, HAND)) == (True, True)
        return PASS if any(unchanged(frame.read(), ONE) for frame in view.frames) else COVERED

    judge.script = script
    assert robot.attempt("first", EMPTY, ONE, HAND).passed
    assert len(judge.asked[0].views[0].frames) == 2
    verdict = robot.attempt("second", EMPTY, HAND)
    assert (verdict.fault, verdict.advice, verdict.retries_used) == ("covered", "look_again", 0)
