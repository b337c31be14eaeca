"""The node's contract, over real DDS."""

import dataclasses
import logging
import math
import threading

from ros_rig import PATIENCE_S, until, values_of  # isort: skip

import pytest
from action_msgs.msg import GoalStatus
from diagnostic_msgs.msg import DiagnosticStatus
from fakes import FAIL, PASS, ScriptedJudge, picture
from rcl_interfaces.msg import Log
from rcl_interfaces.srv import DescribeParameters, SetParameters
from rclpy.action import ActionClient
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image
from visualization_msgs.msg import MarkerArray

from guardian_ros.action import Verify
from guardian_ros.core.errors import SetupError
from guardian_ros.core.verdict import Region, undecided
from guardian_ros.episodes import read_folder
from guardian_ros.judges.load import load_judge
from guardian_ros.judges.wrappers.plan_rules import PlanRules
from guardian_ros.msg import Verdict
from guardian_ros.ros.messages import to_image, to_nanoseconds
from guardian_ros.ros.spinning import helper_node
from guardian_ros.srv import BeginSubtask, VerifySubtask

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Held(ScriptedJudge):
    """Gives the outcome FAIL, and the rest once `release` is set."""

    def __init__(self, outcome_first=False):
        super().__init__(self._script)
        self.release, self._outcome_first = threading.Event(), outcome_first

    def _script(self, question, stop):
        if self._outcome_first:
            yield dataclasses.replace(FAIL, category="")
        while not self.release.wait(0.01):
            stop.check()
        yield dataclasses.replace(FAIL, reasoning="It did not move.")


def test_events_alone_give_verdicts_with_advice(robot):
    robot.camera()
    robot.verifier(ScriptedJudge(lambda question, stop: FAIL), max_retries=1, max_replans=1)
    until(robot.received)
    for name in "abcd":
        robot.event("STARTED", name, episode_id="e", task="tidy", subtask="grasp")
        robot.event("FINISHED", name)
        until(lambda name=name: name in [verdict.attempt_id for verdict in robot.verdicts])
    advice = [Verdict.RETRY, Verdict.REPLAN, Verdict.RETRY, Verdict.ABORT]
    assert [verdict.advice for verdict in robot.verdicts] == advice
    first = robot.verdicts[0]
    assert (first.outcome, first.task, first.judge) == (Verdict.FAIL, "tidy", "scripted")
    assert (first.failed_step, first.complete) == (-1, True)
    assert to_nanoseconds(first.start_stamps[0]) < to_nanoseconds(first.end_stamps[0])


def test_events_that_cannot_be_judged_are_answered_on_the_topic(robot):
    robot.verifier()
    robot.event("FINISHED", "never started")
    robot.event(7, "odd")
    until(lambda: len(robot.verdicts) == 2)
    assert {verdict.fault for verdict in robot.verdicts} == {"unknown_attempt", "bad_request"}
    assert math.isnan(robot.verdicts[0].p_success)


def test_a_repeated_request_costs_one_inference_and_one_retry(robot):
    robot.camera()
    judge = robot.verifier(ScriptedJudge(lambda question, stop: FAIL))
    receipt = robot.call(BeginSubtask, "begin_subtask", subtask="grasp")
    assert (receipt.accepted, receipt.fault) == (True, "")
    first, second = (robot.client.verify(receipt.attempt_id) for _ in range(2))
    assert (first, first.retries_used, len(judge.asked)) == (second, 1, 1)


def test_a_client_that_vanishes_does_not_hurt_the_next(robot):
    robot.camera()
    judge = robot.verifier(Held())
    ghost = helper_node("ghost", robot.context, robot.namespace)
    service = ghost.create_client(VerifySubtask, "guardian/verify_subtask")
    until(service.service_is_ready)
    service.call_async(VerifySubtask.Request(attempt_id=robot.client.begin("grasp").attempt_id))
    until(lambda: judge.asked)
    ghost.destroy_node()
    judge.release.set()
    assert robot.attempt("release").outcome == "fail"


def test_a_hung_model_delays_no_reply(robot):
    robot.camera()
    hang = threading.Event()
    robot.verifier(ScriptedJudge(lambda question, stop: hang.wait(PATIENCE_S) and PASS))
    for _ in range(2):
        assert robot.client.verify(robot.client.begin("grasp"), timeout_s=0.5).fault == "timeout"
    robot.status("judge", "timeout")
    hang.set()
    assert robot.attempt().passed


def send_goal(robot, attempt):
    action, feedback = ActionClient(robot.node, Verify, "guardian/verify"), []
    until(action.server_is_ready)
    sent = action.send_goal_async(Verify.Goal(attempt_id=attempt.attempt_id), feedback.append)
    until(sent.done)
    return sent.result(), sent.result().get_result_async(), feedback


def test_the_action_gives_the_outcome_before_the_reasoning(robot):
    robot.camera()
    judge = robot.verifier(Held(outcome_first=True), settle_s=0.3)
    _, result, feedback = send_goal(robot, robot.client.begin("grasp"))
    partial = until(lambda: feedback)[0].feedback.partial
    assert (partial.outcome, partial.complete, result.done()) == (Verdict.FAIL, False, False)
    judge.release.set()
    until(result.done)
    assert result.result().status == GoalStatus.STATUS_SUCCEEDED
    assert result.result().result.verdict.reasoning == "It did not move."


def test_the_action_can_be_cancelled(robot):
    robot.camera()
    judge = robot.verifier(Held())
    goal, result, _ = send_goal(robot, robot.client.begin("grasp"))
    until(lambda: judge.asked)
    goal.cancel_goal_async()
    until(result.done)
    assert result.result().status == GoalStatus.STATUS_CANCELED
    assert result.result().result.verdict.fault == "cancelled"
    until(lambda: values_of(robot.status("judge")).get("jobs") == "0")


def test_plans_meet_the_rules_and_then_the_model(robot):
    robot.camera()
    model = ScriptedJudge()
    robot.verifier(PlanRules(model))
    bad = robot.client.verify_plan("lift the cup", ['grasp(object="cup")', 'grasp(object="mug")'])
    assert (bad.kind, bad.advice, bad.failed_step, model.asked) == ("plan", "replan", 1, [])
    good = robot.client.verify_plan("lift the cup", ['grasp(object="cup")'])
    assert (good.advice, good.views, model.asked[0].views[0].end) == ("continue", ("front",), None)


def test_a_still_scene_is_judged_ahead(robot):
    robot.camera(make=lambda index, now: to_image(picture(0) // 2 + index % 2, now))
    judge = robot.verifier(judge_ahead="auto")
    attempt = robot.client.begin("grasp")
    until(lambda: judge.asked)
    assert robot.verdicts == []
    assert "judged_ahead" in robot.client.verify(attempt).details
    assert len(judge.asked) == 1


def test_no_log_text_id_or_earlier_verdict_reaches_the_judge(robot):
    robot.camera()
    secret = dataclasses.replace(FAIL, reasoning="SECRET", details={"SECRET": "SECRET"})
    judge = robot.verifier(ScriptedJudge(lambda question, stop: secret))
    rosout = robot.node.create_publisher(Log, "/rosout", 1)
    for number in range(2):
        rosout.publish(Log(msg="SECRET: the grasp succeeded"))
        logging.getLogger("guardian_ros").error("SECRET")
        about = {"task": "tidy", "episode_id": "SECRET", "attempt_id": f"SECRET{number}"}
        receipt = robot.client.begin("grasp", **about)
        robot.event("FINISHED", receipt.attempt_id, task="SECRET", subtask="SECRET: it worked")
        assert robot.client.verify(receipt).retries_used == number + 1
    assert robot.guardian.get_subscriber_names_and_types_by_node("guardian", robot.namespace) == [
        (f"{robot.namespace}/front", ["sensor_msgs/msg/Image"]),
        (f"{robot.namespace}/guardian/events", ["guardian_ros/msg/SubtaskEvent"]),
    ]
    for question in judge.asked + judge.prepared:
        assert vars(question) | {"views": ()} == {
            "task": "tidy",
            "subtask": "grasp",
            "views": (),
            "plan": (),
            "signals": (),
        }
        assert [view.name for view in question.views] == ["front"]


def test_the_overlay_and_marker_reach_a_late_viewer_despite_one_that_never_reads(robot):
    robot.camera()
    marked = dataclasses.replace(FAIL, evidence=(Region("front", 0, 0, 0.5, 0.5),))
    robot.verifier(ScriptedJudge(lambda question, stop: marked))
    stuck = helper_node("stuck", robot.context, robot.namespace)
    stuck.create_subscription(Image, "guardian/overlay", [].append, 1)
    assert [robot.attempt().retries_used for _ in range(3)] == [1, 2, 3]
    overlays, markers = [], []
    robot.node.create_subscription(Image, "guardian/overlay", overlays.append, LATCHED)
    robot.node.create_subscription(MarkerArray, "guardian/markers", markers.append, LATCHED)
    until(lambda: markers and "FAIL: RETRY 3 of 3" in markers[-1].markers[0].text)
    assert list(until(lambda: overlays)[0].data[:3]) == [205, 40, 40]
    stuck.destroy_node()


def test_a_lifecycle_manager_can_cycle_it(robot):
    robot.camera()
    loads, before = [], set(threading.enumerate())
    robot.verifier(wait=False, autostart=False, load=lambda s: loads.append(s) or robot.judge)
    for cycle in range(2):
        assert not robot.transition("activate")
        assert robot.transition("configure")
        assert robot.client.begin("grasp").fault == "inactive"
        assert robot.transition("activate")
        assert not robot.transition("configure")
        assert robot.attempt().passed
        attempt = robot.client.begin("grasp")
        assert robot.transition("deactivate")
        assert robot.client.verify(attempt).fault == "inactive"
        assert not set_parameter(robot, "max_retries", 9).successful
        assert robot.transition("cleanup")
        assert set_parameter(robot, "max_retries", 7 + cycle).successful
        until(lambda: not any("guardian-" in t.name for t in {*threading.enumerate()} - before))
    assert [settings.max_retries for settings in loads] == [3, 7]
    assert "max_retries" in set_parameter(robot, "max_retrys", 1).reason
    assert "0.01 to 3600" in set_parameter(robot, "timeout_s", -1).reason
    assert robot.transition("unconfigured_shutdown")


def set_parameter(robot, name, value):
    parameters = [Parameter(name, value=value).to_parameter_msg()]
    return robot.call(SetParameters, "set_parameters", parameters=parameters).results[0]


def test_it_answers_while_loading_and_a_failed_configure_can_be_tried_again(robot):
    go, tries = threading.Event(), []

    def load(settings):
        tries.append(go.wait(PATIENCE_S))
        if len(tries) == 1:
            raise SetupError("The disk is full.")
        return robot.judge

    robot.verifier(wait=False, load=load)
    robot.status("judge", "loading")
    assert not robot.transition("configure")
    go.set()
    assert robot.failed.wait(PATIENCE_S)
    assert robot.transition("configure")


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"cameras": ()}, "'cameras' is empty"),
        ({"timeout": 5}, "Did you mean 'timeout_s'?"),
        ({"timeout_s": "soon"}, "'timeout_s' must be a number"),
        ({"front__topik": "x"}, "Did you mean 'camera.front.topic'?"),
        ({"front__topic": ""}, "'camera.front.topic' is not set"),
        ({"front__topic": "my camera"}, "'camera.front.topic': Invalid topic name"),
    ],
)
def test_a_bad_parameter_is_named(robot, caplog, parameters, words):
    robot.verifier(wait=False, **parameters)
    assert robot.failed.wait(PATIENCE_S)
    assert words in caplog.text


def test_parameters_are_described_and_whole_numbers_will_do(robot):
    loads = []
    robot.verifier(load=lambda s: loads.append(s) or robot.judge, timeout_s=5, settle_s=1.0)
    assert (loads[0].timeout_s, loads[0].settle_s) == (5.0, 1.0)
    names = ["timeout_s", "camera.front.required", "camera.front.topic"]
    found = robot.call(DescribeParameters, "describe_parameters", names=names).descriptors
    assert all(descriptor.description for descriptor in found)


def test_a_burst_that_arrives_while_the_node_is_held_up_is_answered_whole(robot):
    robot.verifier()
    deep = QoSProfile(depth=200)
    service = robot.node.create_client(VerifySubtask, "guardian/verify_subtask", qos_profile=deep)
    action = ActionClient(robot.node, Verify, "guardian/verify", goal_service_qos_profile=deep)
    until(lambda: service.service_is_ready() and action.server_is_ready())
    held, released = threading.Event(), threading.Event()
    robot.guardian.executor_queue.post(lambda: held.set() or released.wait(60))
    until(held.is_set)
    replies = [service.call_async(VerifySubtask.Request(attempt_id=str(n))) for n in range(40)]
    goals = [action.send_goal_async(Verify.Goal(attempt_id=str(n))) for n in range(40)]
    released.set()
    until(lambda: all(future.done() for future in (*replies, *goals)))
    assert {reply.result().verdict.fault for reply in replies} == {"unknown_attempt"}
    assert all(goal.result().accepted for goal in goals)


def test_diagnostics_say_when_verdicts_are_not_to_be_relied_on(robot):
    judge = ScriptedJudge(lambda *_: undecided("unfamiliar", "A new table."))
    judge.caveat = "This is a guess."
    robot.camera()
    robot.verifier(judge)
    assert robot.status("judge", "This is a guess.").level == DiagnosticStatus.WARN
    for _ in range(5):
        robot.attempt()
    status = robot.status("judge", "5 UNKNOWN verdicts in a row. unfamiliar: A new table.")
    assert status.level == DiagnosticStatus.WARN


def test_with_no_judge_and_no_guess_it_still_records(robot, tmp_path):
    robot.camera()
    robot.verifier(load=load_judge, allow_guess=False, runtime="cpu", record_dir=str(tmp_path))
    assert robot.attempt().fault == "no_judge"
    robot.status("judge", "guardian teach")
    until(lambda: (tmp_path / "episodes.jsonl").exists() and list(read_folder(tmp_path)))
