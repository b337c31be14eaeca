import itertools
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guardian_ros.core.checks import OBSTACLES, Clearance
from guardian_ros.core.errors import InputError
from guardian_ros.core.feed import Feed
from guardian_ros.core.progress import Progress
from guardian_ros.core.request import Receipt
from guardian_ros.core.verdict import Advice, Fault, Outcome, Verdict
from guardian_ros.plans.executor import Executor

PLAN = ['cup = grasp(object="cup")', 'move_grasped_object(target="bin")', "release()"]
PASS = Verdict(outcome=Outcome.PASS, advice=Advice.CONTINUE)
RETRY = Verdict(
    outcome=Outcome.FAIL, advice=Advice.RETRY, category="no_progress", reasoning="Still."
)
REPLAN = Verdict(outcome=Outcome.FAIL, advice=Advice.REPLAN, category="wrong_object")
BLIND = Verdict(outcome=Outcome.UNKNOWN, advice=Advice.LOOK_AGAIN, fault=Fault.STALE_CAMERA)
GONE = Verdict(outcome=Outcome.UNKNOWN, advice=Advice.LOOK_AGAIN, fault=Fault.UNAVAILABLE)


class Robot:
    """A planner, a skill and a verifier with scripted answers, which log all that happens."""

    def __init__(self, *answers, then=(PASS,), plans=(), refusals=()):
        self.receipts = itertools.chain(refusals, itertools.repeat(Receipt("attempt")))
        self.answers = itertools.chain(answers, itertools.cycle(then))
        self.plans = itertools.chain(plans, itertools.repeat(PLAN))
        self.log = []

    def seen(self, kind):
        return [value for what, value in self.log if what == kind]

    def run(self, skill=None, cancel=None, **limits):
        executor = Executor(self.plan, skill or self.move, self, look_wait_s=0, **limits)
        return executor.run("bin the cup", cancel=cancel)

    def plan(self, task, failure):
        self.log.append(("plan", failure))
        return next(self.plans)

    def move(self, step):
        self.log.append(("move", step.line))

    def begin(self, subtask, *, task, episode_id):
        self.log.append(("begin", subtask))
        return next(self.receipts)

    def abort(self, attempt):
        self.log.append(("abort", attempt))

    def verify_plan(self, task, plan, *, episode_id):
        return self.verify("")

    def verify(self, attempt):
        answer = next(self.answers)
        self.log.append(("answer", answer))
        if isinstance(answer, Exception):
            raise answer
        return answer


def test_each_step_runs_once_and_is_named_in_words():
    robot = Robot()
    assert robot.run().verdicts == (PASS,) * 4
    assert robot.seen("begin") == ["grasp cup", "move grasped object to bin", "release"]


def test_three_retries_then_the_planner_hears_why():
    robot = Robot(PASS, PASS, *[RETRY] * 4)
    assert robot.run()
    assert robot.seen("move") == [1, 2, 2, 2, 2, 1, 2, 3]
    assert robot.seen("plan") == [None, RETRY]


def test_unknown_is_looked_at_again_without_moving():
    robot = Robot(PASS, BLIND, BLIND, BLIND)
    assert robot.run()
    assert robot.seen("move") == [1, 2, 3]
    assert "4 looks" in Robot(PASS, then=[BLIND]).run().reason


@pytest.mark.parametrize("death", [GONE, ConnectionError("unavailable")])
def test_a_dead_verifier_stops_the_robot(death):
    robot = Robot(PASS, PASS, death)
    result = robot.run()
    assert not result
    assert "verifier" in result.reason
    assert "unavailable" in result.reason
    assert robot.seen("move") == [1, 2]


def test_nothing_moves_until_the_start_frames_are_held():
    stale = Receipt("", Fault.STALE_CAMERA, "No frame from left.")
    assert Robot(refusals=[stale] * 3).run()
    for refusals in ([stale] * 4, [Receipt("", Fault.UNAVAILABLE, "It is not running.")]):
        robot = Robot(refusals=refusals)
        assert refusals[0].message in robot.run().reason
        assert robot.seen("move") == []


def test_an_unreadable_or_empty_plan_goes_back_to_the_planner():
    robot = Robot(plans=["release()\ngrasp(", []])
    assert robot.run()
    _, unreadable, empty = robot.seen("plan")
    assert "line 2" in unreadable.reasoning
    assert "no steps" in empty.reasoning


def test_the_planner_may_find_the_task_done():
    robot = Robot(PASS, REPLAN, plans=[PLAN, None])
    assert robot.run()
    assert robot.seen("move") == [1]


def test_a_skill_that_raises_aborts_its_attempt():
    robot = Robot()
    assert "'grasp cup' failed: ZeroDivisionError" in robot.run(lambda step: 1 / 0).reason
    assert robot.log[-1] == ("abort", Receipt("attempt"))


def test_no_step_starts_after_a_cancel():
    robot, cancel = Robot(), threading.Event()
    assert "cancelled" in robot.run(lambda step: cancel.set(), cancel).reason
    assert robot.seen("begin") == ["grasp cup"]


def test_negative_limits_are_refused():
    with pytest.raises(InputError, match="max_retries"):
        Robot().run(max_retries=-1)


# Any outcome with any advice, so that a verifier that contradicts itself is covered too.
ANY = st.builds(Verdict, outcome=st.sampled_from(Outcome), advice=st.sampled_from(Advice))
ANSWERS = st.lists(st.sampled_from([PASS, RETRY, REPLAN, BLIND]) | st.just(PASS) | ANY, min_size=1)
LIMIT = st.integers(0, 3)


@given(ANSWERS, LIMIT, LIMIT, LIMIT)
def test_it_always_ends_and_never_continues_past_a_failure(answers, retries, replans, looks):
    robot = Robot(then=answers)
    result = robot.run(max_retries=retries, max_replans=replans, max_looks=looks)

    assert len(robot.seen("plan")) <= replans + 1
    assert len(result.verdicts) <= (replans + 1) * (1 + len(PLAN) * (retries + 1)) * (looks + 1)
    line, answer = 0, None
    for what, value in robot.log:
        if what == "plan":
            assert value is answer
            assert value is None or value.outcome is Outcome.FAIL
            line, answer = 0, None
        elif what == "answer":
            answer = value
        elif what == "move":
            assert answer.outcome is not Outcome.UNKNOWN
            assert answer.advice is not Advice.ABORT
            assert value == (line + 1 if answer.passed else line)
            line, answer = value, None
    done = line == len(PLAN) and answer.passed and answer.advice is not Advice.ABORT
    assert result.completed == done == (not result.reason)


class WatchedRobot(Robot):
    def watch(self, attempt, *, stop_on):
        self.feed = Feed(Progress())
        self.feed.stop_on = stop_on
        return self.feed


def test_a_skill_is_asked_to_stop_and_each_try_is_verified_as_usual():
    robot = WatchedRobot(PASS, RETRY, plans=[["wipe the table"]])
    stalled, dropped = Progress(warning="stalled"), Progress(warning="dropped")
    causes = iter([dropped, done := Progress(done=True)])

    def skill(step, stop):
        robot.feed.put(stalled)
        assert not stop.wait(0.02)
        robot.feed.put(cause := next(causes))
        assert (stop.wait(60), stop.progress) == (True, cause)

    result = robot.run(skill, stop_early=True, stop_on=["done", "dropped"])
    assert (result.verdicts, result.stops) == ((PASS, RETRY, PASS), (dropped, done))


def test_cancelling_asks_a_running_skill_to_stop():
    cancel, asked = threading.Event(), []

    def skill(step, stop):
        cancel.set()
        asked.append(stop.is_set())

    result = WatchedRobot().run(skill, cancel, stop_early=True)
    assert (asked, result.reason) == ([True], "The task was cancelled.")


def test_a_second_parameter_is_left_alone_unless_stopping_is_asked_for():
    speeds = []
    assert WatchedRobot().run(lambda step, speed=1: speeds.append(speed))
    assert speeds == [1, 1, 1]


def test_what_cannot_stop_early_is_refused_before_anything_moves():
    with pytest.raises(InputError, match="two arguments"):
        WatchedRobot().run(stop_early=True)
    with pytest.raises(InputError, match="`watch` method"):
        Robot().run(lambda step, stop: None, stop_early=True)


def test_a_step_that_was_already_done_goes_to_the_planner_with_no_second_look():
    done = Verdict(outcome=Outcome.UNKNOWN, advice=Advice.REPLAN, fault=Fault.ALREADY_DONE)
    robot = Robot(PASS, done, plans=[PLAN, None])
    assert robot.run().verdicts == (PASS, done)
    assert (robot.seen("move"), robot.seen("plan")) == ([1], [None, done])


class CheckingRobot(Robot):
    def __init__(self, *obstacles, jobs=()):
        super().__init__()
        self.obstacles = itertools.chain(obstacles, itertools.repeat(""))
        self.jobs = itertools.chain(jobs, itertools.repeat(PASS))

    def check(self, subtask, *, task):
        return Clearance(next(self.obstacles))

    def verify_job(self, episode_id, *, subtasks):
        self.log.append(("job", subtasks))
        return next(self.jobs)


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_a_blocked_step_is_replanned_before_anything_moves(obstacle):
    robot = CheckingRobot(obstacle, Fault.TIMEOUT)
    assert robot.run()
    assert (robot.seen("plan")[1].fault, robot.seen("move")) == (obstacle, [1, 2, 3])
    robot = CheckingRobot(obstacle)
    assert robot.run(check_steps=False)
    assert robot.seen("plan") == [None]


def test_a_job_is_complete_only_once_all_that_passed_still_holds():
    robot = CheckingRobot(jobs=[BLIND, REPLAN])
    assert robot.run()
    assert robot.seen("plan")[1] is REPLAN
    assert robot.seen("job") == [["grasp cup", "move grasped object to bin", "release"]] * 3

    robot = CheckingRobot(jobs=itertools.repeat(REPLAN))
    robot.plans = itertools.chain([PLAN], itertools.repeat(None))
    assert "No replans are left" in robot.run().reason


def test_a_step_that_was_already_done_is_part_of_the_job():
    robot = CheckingRobot(Fault.ALREADY_DONE)
    robot.plans = iter([PLAN, None])
    assert robot.run()
    assert robot.seen("job") == [["grasp cup"]]


def test_a_judge_that_cannot_check_a_job_does_not_hold_it_up():
    cannot = Verdict(outcome=Outcome.UNKNOWN, advice=Advice.ABORT, fault=Fault.NO_JUDGE)
    result = CheckingRobot(jobs=[cannot]).run()
    assert (result.completed, result.verdicts) == (True, (PASS,) * 4)
