"""Real `py_trees` trees, ticked against a real node."""

from ros_rig import PATIENCE_S, until  # isort: skip

import dataclasses
import threading

import pytest
from fakes import ALREADY_DONE, FAIL, PASS, ScriptedJudge
from py_trees.behaviours import Failure, Running, Success
from py_trees.blackboard import Blackboard
from py_trees.common import Status
from watchers import DONE, GOING, STALLED, watching

from guardian_ros.core.errors import Undecided
from guardian_ros.core.verdict import Reference, Region
from guardian_ros.ros.behaviours import RetryIfAdvised, VerifiedStep


class Policy(Running):
    """It never ends by itself."""

    def __init__(self):
        super().__init__("Policy")
        self.halts = 0

    def terminate(self, new_status):
        self.halts += self.status == Status.RUNNING


@pytest.fixture(autouse=True)
def _camera(robot):
    Blackboard.clear()
    robot.camera()


def tick(tree, condition=None):
    until(lambda: tree.tick_once() or (condition() if condition else tree.status != Status.RUNNING))
    return tree.status


def test_a_policy_is_halted_on_a_warning_retried_and_halted_when_done(robot):
    policy, answers = Policy(), iter([FAIL, PASS])

    def verdict(question, stop):
        assert policy.status != Status.RUNNING
        return next(answers)

    judge = watching(lambda *_: DONE if judge.asked else STALLED, verdict)
    robot.verifier(judge)
    step = VerifiedStep(robot.client, "grasp", policy, rest=Success("Rest"), episode_id="e")
    assert tick(RetryIfAdvised(step)) == Status.SUCCESS
    assert (policy.halts, Blackboard.get("/guardian/progress").done) == (2, True)
    assert Blackboard.get("/guardian/verdict").episode_id == "e"


def test_an_unwatched_skill_ends_by_itself_and_unknown_is_asked_again(robot):
    def verdict(question, stop):
        if len(judge.asked) == 1:
            raise Undecided("model_error", "Once.")
        return dataclasses.replace(FAIL, category="wrong_object")

    judge = robot.verifier(ScriptedJudge(verdict))
    tree = RetryIfAdvised(VerifiedStep(robot.client, "grasp", Success("Skill")))
    assert tick(tree) == Status.FAILURE
    assert (Blackboard.get("/guardian/verdict").advice, len(judge.asked)) == ("replan", 2)


def test_a_step_that_was_already_done_ends_with_replan_and_names_its_examples(robot):
    good, bad = (Reference(n, "", Region("front", 0, 0, 1, 1, Reference.START)) for n in "78")
    answer = dataclasses.replace(ALREADY_DONE, reference=good, counterexample=bad)
    judge = robot.verifier(ScriptedJudge(lambda *_: answer))
    assert tick(RetryIfAdvised(VerifiedStep(robot.client, "grasp", Success("S")))) == Status.FAILURE
    verdict = Blackboard.get("/guardian/verdict")
    assert (verdict.fault, verdict.advice, len(judge.asked)) == ("already_done", "replan", 1)
    named = {"reference": "7", "counterexample": "8", "counterexample_is": "before the step"}
    assert named.items() <= verdict.details.items()


def test_a_refusal_runs_no_skill(robot):
    robot.verifier()
    step = VerifiedStep(robot.client, " ", policy := Policy())
    assert (tick(RetryIfAdvised(step)), policy.halts) == (Status.FAILURE, 0)
    assert "empty" in step.begin.feedback_message


@pytest.mark.parametrize("when", ["beginning", "moving", "verifying", "the skill fails"])
def test_a_step_that_is_cut_short_aborts_its_attempt(robot, when):
    free = threading.Event()
    judge = watching(lambda *_: GOING, lambda *_: free.wait(PATIENCE_S) and PASS)
    robot.verifier(judge)
    until(robot.client._events.get_subscription_count)
    skills = {"verifying": Success("Skill"), "the skill fails": Failure("Skill")}
    step = VerifiedStep(robot.client, "grasp", skill := skills.get(when) or Policy())
    reached = {
        "beginning": lambda: True,
        "moving": lambda: skill.status == Status.RUNNING,
        "verifying": lambda: judge.asked,
    }
    tick(step, reached.get(when))
    step.stop(Status.INVALID)
    assert until(lambda: robot.verdicts)[0].fault == "aborted"
    free.set()
