import math
from types import SimpleNamespace

import numpy as np
import pytest
from fakes import PASS, ScriptedJudge
from rig import Rig

from guardian_ros.core.request import Request
from guardian_ros.core.settings import SignalSource
from guardian_ros.sensing.signals.buffer import MAX_BUFFERED
from guardian_ros.sensing.signals.collector import MAX_KEPT
from guardian_ros.sensing.signals.messages import read_signal
from guardian_ros.sensing.stamps import NS, Moment

GRIPPER = SignalSource("hand", joint="finger", role="gripper", open=0.04, closed=0.0)


class Robot(Rig):
    """Its arm and its gripper publish on one topic, `rate` times a second each."""

    def __init__(self, cameras=(), signals=(GRIPPER,), rate=100, **settings):
        self.finger, self.rate, self.publishing = 0.04, rate, {"arm", "gripper"}
        super().__init__(cameras, signals=signals, **settings)

    def run(self, seconds, paused=False):
        for _ in range(round(seconds * 10)):
            for n in range(self.rate // 10):
                self.publish(Moment(self.ros + n * NS // self.rate, self.steady + n / self.rate))
            super().run(0.1)

    def publish(self, now):
        header = SimpleNamespace(stamp=SimpleNamespace(sec=now.ros // NS, nanosec=now.ros % NS))
        arm = {"elbow": 1 + now.steady, "wrist": 2.0}
        joints = {"arm": dict(sorted(arm.items(), reverse=now.ros % 3 == 0))}
        joints["gripper"] = {"finger": self.finger + 1e-5 * math.sin(now.ros)}
        for part in sorted(self.publishing):
            name, position = list(joints[part]), list(joints[part].values())
            fields = {"position": position, "velocity": [], "effort": [math.nan] * len(name)}
            for buffer in self.verifier.signals.values():
                buffer.add(read_signal(SimpleNamespace(header=header, name=name, **fields)), now)

    def grasp(self, finger, seconds=0.5):
        self.start()
        self.finger = finger
        self.run(seconds)
        replies = self.ask()
        self.run(0.3)
        return replies


def test_a_cell_with_no_camera_fails_a_miss_and_gives_the_rest_to_its_judge():
    assert Robot().grasp(0.0).final.category == "imprecise_grasp_or_push"
    robot = Robot()
    replies = robot.grasp(0.02)
    (signal,) = robot.say(PASS).question.signals
    samples = signal.read()
    assert (replies.final.passed, samples.channels) == (True, ("finger.position",))
    assert samples.values[[0, -1], 0] == pytest.approx([0.04, 0.02], abs=1e-4)
    assert samples.times[[0, -1]] == pytest.approx([0, 0.6], abs=0.02)


@pytest.mark.parametrize("dead", [set(), {"front"}])
def test_a_miss_waits_for_neither_a_busy_judge_nor_a_dead_camera(dead):
    robot = Robot(None)
    robot.start()
    assert robot.verifier.jobs.take().prepare  # It never finishes.
    robot.silent = dead
    assert robot.grasp(0.0).final.advice == "retry"
    timeline = robot.published[0].timeline
    assert (len(timeline.views), len(timeline.signals)) == (not dead, 1)


def test_joints_are_found_by_name_from_several_publishers():
    robot = Robot(signals=(SignalSource("joints"),))
    robot.grasp(0.02)
    samples = robot.say(PASS).question.signals[0].read()
    last = dict(zip(samples.channels, samples.values[-1].round(2), strict=True))
    assert last == pytest.approx(
        {"elbow.position": 1.9, "wrist.position": 2, "finger.position": 0.02}, abs=0.02
    )


@pytest.mark.parametrize(
    ("source", "fault"), [(GRIPPER, "stale_signal"), (SignalSource("hand"), "bad_signal")]
)
def test_the_gripper_is_stale_if_only_the_arm_still_comes(source, fault):
    robot = Robot(signals=(source,))
    robot.start()
    robot.publishing = {"arm"}
    robot.run(1.5)
    replies = robot.ask()
    robot.run(1.5)
    assert (replies.final.fault, "'hand'" in replies.final.reasoning) == (fault, True)


@pytest.mark.parametrize("required", [True, False])
def test_a_silence_on_the_way_is_a_fault(required):
    robot = Robot(None, (SignalSource("joints", required=required),))
    robot.start()
    for robot.publishing in (set(), {"arm", "gripper"}):
        robot.run(1.5)
    replies = robot.ask()
    robot.run(0.3)
    if required:
        assert "was silent for 1.5 s" in replies.final.reasoning
    else:
        assert robot.take().question.signals == ()


def test_a_missing_joint_refuses_the_start_and_lists_those_that_are_there():
    robot, receipts = Robot(signals=(SignalSource("hand", joint="claw"),)), []
    robot.do("begin", Request("a", "grasp"), receipts.append)
    robot.run(2.2)
    assert receipts[0].fault == "bad_signal"
    assert all(name in receipts[0].message for name in ("'claw'", "elbow", "wrist", "finger"))


@pytest.mark.parametrize("reads", [True, False])
def test_a_judge_that_reads_signals_is_never_answered_from_an_early_scene(reads):
    judge = ScriptedJudge()
    judge.reads_signals = reads
    robot = Robot(None, ahead=True, judge=judge)
    robot.start()
    robot.finger = 0.02
    robot.run(1.5)
    if early := robot.take():
        robot.say(PASS)
    replies = robot.ask()
    robot.run(0.3)
    job = early or robot.say(PASS)
    assert (bool(job.question.signals), "judged_ahead" in replies.final.details) == (
        reads,
        not reads,
    )


def test_a_long_attempt_keeps_a_bounded_sample_from_its_start_to_its_end():
    robot = Robot(rate=1000)
    robot.grasp(0.02, seconds=40)
    times = robot.say(PASS).question.signals[0].read().times
    assert MAX_KEPT / 2 < len(times) < MAX_KEPT + 600
    assert len(robot.verifier.signals["hand"].samples) <= 1.25 * MAX_BUFFERED
    assert (times[0], times[-1]) == pytest.approx((0, 40.1), abs=0.01)
    assert np.diff(times).max() < 0.02


@pytest.mark.parametrize(("zeros", "fault"), [(1, ""), (2, "bad_signal")])
def test_a_second_publishers_zero_is_never_the_end_however_short_the_attempt(zeros, fault):
    robot = Robot()
    robot.finger = 0.02
    robot.run(0.2)
    robot.start()
    replies = robot.ask()
    for position in (0.0, 0.02) * zeros:
        robot.verifier.signals["hand"].add((("finger.position",), [position], 0, ""), robot.now)
    robot.run(0.3)
    if not fault:
        assert robot.say(PASS).question.signals[0].read().values[-1, 0] == 0.02
    assert replies.final.fault == fault
