"""Each story is played to the node's verifier and to the Python API, which must agree."""

import dataclasses
import time

import numpy as np
import pytest
from damage import scene
from fakes import ALREADY_DONE, FAIL, PASS, ScriptedJudge
from rig import Rig
from watchers import GOING, watching

from guardian_ros import Guardian
from guardian_ros.core.pixels import unchanged
from guardian_ros.core.request import Request
from guardian_ros.core.verdict import Fault, undecided, untaught
from guardian_ros.episodes import read_folder
from guardian_ros.outputs.recorder import Recording
from guardian_ros.verifier import given
from guardian_ros.verifier.ledger import IDLE_S, RETRY_WITHIN_S

EMPTY, HALF, MOVED, FULL = (np.minimum(scene(0, 15 * n), 250) for n in range(4))
WRONG_OBJECT = dataclasses.replace(FAIL, category="wrong_object")
UNSURE = undecided(Fault.UNSURE, "It cannot tell.")


class Node:
    def __init__(self, monkeypatch):
        self.rig, self.tries = Rig(checked=True), 0

    def pause(self, seconds):
        self.rig.steady += seconds

    def attempt(self, start, end, answer, subtask="place", **about):
        """Its verdict, and the start that the judge saw."""
        rig, self.tries = self.rig, self.tries + 1
        rig.scene = start
        rig.run(0.3)
        rig.start(str(self.tries), subtask, **about)
        rig.scene = end
        rig.run(0.1)
        return self.look(answer)

    def look(self, answer):
        replies = self.rig.ask(str(self.tries))
        self.rig.run(0.1)
        seen = None if replies else self.rig.say(answer).question.views[0].start
        return replies.final, seen

    def plan(self, episode_id):
        request = Request("plan", task="tidy", episode_id=episode_id, plan=("place",))
        self.rig.do("verify_plan", request, 0.0, lambda _: None)
        self.rig.run(0.1)
        self.rig.say(PASS)

    def frozen(self):
        """An attempt through which the camera repeats its last frame."""
        rig, last = self.rig, self.rig.verifier.cameras["front"].newest.value
        rig.silent = {"front"}
        rig.start("frozen", "place")
        replies = rig.ask("frozen")
        for _ in range(30):
            rig.frame(image=last)
            rig.run(0.1)
        return replies.final


class Api:
    def __init__(self, monkeypatch):
        self.judge = ScriptedJudge(lambda *_: self.answer)
        self.guardian, self.paused_s = Guardian(judge=self.judge, cameras=["front"]), 0.0
        self.random = np.random.default_rng(0)
        self.buffers = np.zeros((2, *EMPTY.shape), np.uint8)  # The camera uses them again.
        monkeypatch.setattr(given, "time", self)

    def monotonic(self):
        return time.monotonic() + self.paused_s

    def pause(self, seconds):
        self.paused_s += seconds

    def attempt(self, start, end, answer, subtask="place", **about):
        noise = self.random.integers(0, 3, self.buffers.shape, np.uint8)
        self.buffers[:] = np.stack([start, end]) + noise
        self.subtask, self.about = subtask, about
        return self.look(answer)

    def look(self, answer):
        self.answer, self.judge.asked = answer, []
        verdict = self.guardian.verify(self.subtask, *self.buffers, **self.about)
        return verdict, self.judge.asked[0].views[0].start if self.judge.asked else None

    def plan(self, episode_id):
        self.answer = PASS
        self.guardian.verify_plan("tidy", ["place"], episode_id=episode_id)

    def frozen(self):
        return self.guardian.verify("place", self.buffers[1], self.buffers[1])


@pytest.fixture(params=[Node, Api])
def robot(request, monkeypatch):
    return request.param(monkeypatch)


def test_every_retry_is_judged_against_the_first_start(robot):
    first, _ = robot.attempt(EMPTY, HALF, FAIL, episode_id="a")
    assert "retry_of" not in first.details
    for answer in (FAIL, UNSURE, PASS):
        verdict, seen = robot.attempt(MOVED, FULL, answer, " Place.", episode_id="a")
        assert unchanged(seen, EMPTY)
        assert verdict.details["retry_of"] == (first.attempt_id or "the first try")
    assert unchanged(robot.attempt(FULL, FULL, ALREADY_DONE, episode_id="a")[1], FULL)


BETWEEN = {
    "a long pause": lambda robot: robot.pause(RETRY_WITHIN_S + 1),
    "a passed step": lambda robot: robot.attempt(HALF, FULL, PASS, "push", episode_id="a"),
    "an undecided step": lambda robot: robot.attempt(HALF, FULL, UNSURE, "push", episode_id="a"),
    "a replan": lambda robot: robot.attempt(HALF, FULL, WRONG_OBJECT, episode_id="a"),
    "a new plan": lambda robot: robot.plan("a"),
    "another job": lambda robot: robot.attempt(HALF, FULL, PASS, episode_id="b"),
}


@pytest.mark.parametrize("between", BETWEEN)
def test_a_stale_start_is_never_used(robot, between):
    robot.attempt(EMPTY, HALF, FAIL, episode_id="a")
    BETWEEN[between](robot)
    verdict, seen = robot.attempt(FULL, FULL, ALREADY_DONE, episode_id="a")
    assert unchanged(seen, FULL)
    assert "retry_of" not in verdict.details


@pytest.mark.parametrize("other", [{"episode_id": "b"}, {}, {"episode_id": "a", "task": "new"}])
def test_another_job_has_its_own_start(robot, other):
    robot.attempt(EMPTY, HALF, FAIL, episode_id="a")
    assert unchanged(robot.attempt(HALF, FULL, PASS, **other)[1], HALF)


@pytest.mark.parametrize(("found", "expected"), [(HALF, EMPTY), (FULL, FULL)], ids=["same", "new"])
@pytest.mark.parametrize("episode_id", ["", "interrupted"])
def test_a_doubtful_retry_must_find_the_scene_as_it_was_left(robot, episode_id, found, expected):
    robot.attempt(EMPTY, HALF, FAIL, episode_id=episode_id)
    robot.attempt(HALF, HALF, FAIL, episode_id="b")
    assert unchanged(robot.attempt(found, FULL, PASS, episode_id=episode_id)[1], expected)


def test_a_camera_whose_size_has_changed_has_its_own_start(robot):
    robot.attempt(EMPTY, HALF, FAIL, episode_id="a")
    if isinstance(robot, Api):
        robot.buffers = robot.buffers[:, 8:]
    assert unchanged(robot.attempt(HALF[8:], FULL[8:], PASS, episode_id="a")[1], HALF[8:])


def test_unnamed_counts_end_after_an_idle_hour(robot):
    assert [robot.attempt(EMPTY, HALF, FAIL)[0].retries_used for _ in range(2)] == [1, 2]
    robot.pause(IDLE_S + 1)
    assert robot.attempt(EMPTY, HALF, FAIL)[0].retries_used == 1


def test_a_camera_that_froze_on_the_last_end_is_unknown(robot):
    assert robot.attempt(EMPTY, FULL, PASS)[0].passed
    assert (robot.frozen().fault, robot.frozen().outcome) == ("frozen_camera", "unknown")


@pytest.mark.parametrize(
    ("start", "end", "advice"),
    [(EMPTY * 0, FULL, "abort"), (EMPTY, FULL * 0, "look_again")],
    ids=[0, 1],
)
def test_only_a_spoilt_end_can_be_looked_at_again(robot, start, end, advice):
    verdict, _ = robot.attempt(start, end, PASS)
    assert (verdict.fault, verdict.advice) == ("unusable_frame", advice)


def test_a_pass_at_the_second_look_is_not_calibrated(robot):
    calibrated = dataclasses.replace(PASS, calibrated=True)
    robot.attempt(EMPTY, FULL, UNSURE)
    assert not robot.look(calibrated)[0].calibrated
    assert robot.attempt(EMPTY, FULL, calibrated)[0].calibrated


@pytest.mark.parametrize("detect", [True, False])
def test_one_picture_given_twice_passes_only_in_a_simulation(detect):
    options = {"cameras": ["front", "side"], "camera.side.detect_frozen": detect}
    verdict = Guardian(judge=ScriptedJudge(), **options).verify("place", [EMPTY] * 2, [FULL, EMPTY])
    assert (verdict.passed, verdict.fault) == ((False, "frozen_camera") if detect else (True, ""))


def test_a_retry_is_recorded_with_the_start_that_was_judged(tmp_path):
    node, recording = Node(None), Recording(tmp_path, 10**8)
    node.attempt(EMPTY, HALF, FAIL, episode_id="a")
    node.attempt(MOVED, FULL, PASS, episode_id="a")
    for number, report in enumerate(node.rig.published):
        recording.save(str(number), report)
    first, retry = read_folder(tmp_path)
    (view,) = retry.question().views
    assert (unchanged(view.start, EMPTY), unchanged(view.end, FULL)) == (True, True)
    assert retry.extra["start_stamps"] == first.extra["start_stamps"]


def test_no_start_outlasts_a_jump_in_time():
    node = Node(None)
    node.attempt(EMPTY, HALF, FAIL, episode_id="a")
    node.rig.ros -= 50 * 10**9
    assert unchanged(node.attempt(FULL, FULL, ALREADY_DONE, episode_id="a")[1], FULL)


def test_a_retry_is_watched_from_the_start_that_it_will_be_judged_against():
    judge, starts = watching(lambda *_: GOING, lambda *_: FAIL), []

    def tracker(begun, *_, retry):
        starts.append((unchanged(begun.views[0].start, EMPTY), retry))
        return judge.watcher

    judge.watcher.tracker = tracker
    guardian = Guardian(judge=judge)
    guardian.verify("place", EMPTY, HALF, episode_id="a")
    guardian.watch("place", MOVED, episode_id="a").step(FULL, time_s=1)
    rig = Rig(judge=judge)
    rig.scene = EMPTY
    rig.run(0.1)
    rig.start("first", episode_id="a")
    rig.ask("first")
    rig.run(0.1)
    rig.say(FAIL)
    rig.scene = MOVED
    rig.run(0.1)
    rig.start("retry", episode_id="a")
    rig.run(0.3)
    look = rig.take()
    look.work(look.stop)
    assert starts == [(True, True)] * 2


def test_damage_is_remembered_through_a_new_plan_until_it_is_mended(robot):
    stray = dataclasses.replace(FAIL, details={"damage": "1"})
    assert robot.attempt(EMPTY, HALF, stray, episode_id="a")[0].advice == "replan"
    robot.plan("a")
    for answer in (stray, PASS):
        assert unchanged(robot.attempt(HALF, FULL, answer, episode_id="a")[1], EMPTY)
    assert unchanged(robot.attempt(FULL, FULL, ALREADY_DONE, episode_id="a")[1], FULL)


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (untaught("It was never shown."), "abort"),
        (undecided(Fault.NO_JUDGE, ""), "abort"),
        (undecided(Fault.BAD_REQUEST, ""), "abort"),
        (undecided(Fault.PLACE_TAKEN, ""), "replan"),
        (undecided(Fault.COVERED, ""), "look_again"),
        (undecided(Fault.UNFAMILIAR, "Something fills the picture."), "look_again"),
    ],
)
def test_another_look_is_advised_only_if_it_could_change_the_answer(robot, answer, advice):
    assert robot.attempt(EMPTY, FULL, answer)[0].advice == advice


def test_an_attempt_that_is_over_is_not_to_be_looked_at_again():
    rig = Rig()
    assert rig.attempt(UNSURE, "overtaken").advice == "look_again"
    rig.start("aborted")
    rig.do("aborted", "aborted")
    asked = [rig.ask(name) for name in ("overtaken", "aborted", "never begun")]
    rig.run(1)
    assert [replies.final.advice for replies in asked] == ["abort"] * 3
