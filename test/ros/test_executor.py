from ros_rig import PATIENCE_S, SCRIPTED_NODE  # isort: skip

import os
import signal

import pytest
from fakes import FAIL, PASS, ScriptedJudge

from guardian_ros.core.errors import SetupError
from guardian_ros.judges.wrappers.plan_rules import PlanRules
from guardian_ros.ros.executor import connect
from guardian_ros.ros.tools.process import node_process

PLAN = 'cup = grasp(object="cup")\nmove_grasped_object(target="bin")\nrelease()'


def test_a_bad_plan_is_replaced_and_a_failed_step_retried(robot):
    answers, plans = (
        iter([PASS, FAIL, PASS, PASS, PASS]),
        iter([f"# query: bin it\n{PLAN}\nrelease()", PLAN]),
    )
    failures, steps = [], []
    robot.camera()
    robot.verifier(PlanRules(ScriptedJudge(lambda question, stop: next(answers))))

    def planner(task, failure):
        failures.append(failure)
        return next(plans)

    with connect(planner, steps.append, namespace=robot.namespace, wait_s=PATIENCE_S) as executor:
        assert executor.run("bin the cup")
    assert (failures[1].advice, failures[1].category) == ("replan", "missing_subtask")
    assert failures[1].failed_step == 3
    assert [step.action for step in steps] == ["grasp", "grasp", "move_grasped_object", "release"]


def test_nothing_more_moves_once_the_verifier_is_killed(robot):
    robot.camera()
    topic = f"{robot.namespace}/front"
    parameters = {"cameras": ["front"], "camera.front.topic": topic, "max_frame_age_s": 20}
    parameters["camera.front.check_quality"] = False  # The pictures are noise.
    steps = []
    with node_process(parameters | {"timeout_s": 10}, robot.context, SCRIPTED_NODE) as node:

        def skill(step):
            steps.append(step)
            os.kill(node.pid, signal.SIGKILL)

        with connect(lambda task, failure: PLAN, skill, namespace=node.namespace) as executor:
            result = executor.run("bin the cup")
    assert len(steps) == 1
    assert not result
    assert "The verifier is gone" in result.reason


def test_a_verifier_that_never_starts_is_named(robot):
    with (
        pytest.raises(SetupError, match="ros2 launch"),
        connect(print, print, namespace=robot.namespace, wait_s=0.1),
    ):
        pass
