import dataclasses
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from ros_rig import until  # isort: skip

import pytest
from fakes import FAIL, PASS, ScriptedJudge

from guardian_ros.core.verdict import Region, undecided
from guardian_ros.ros import client as client_module
from guardian_ros.ros.client import Clearance, Client
from guardian_ros.ros.spinning import Spinner, helper_node


def test_it_can_be_called_twice_from_a_timer_callback(robot):
    robot.camera()
    robot.verifier()
    planner, verdicts = helper_node("planner", robot.context), []

    def step():
        timer.cancel()
        verdicts.extend(robot.attempt() for _ in range(2))

    timer = planner.create_timer(0.01, step)
    robot.spinners.append(Spinner(planner))
    until(lambda: len(verdicts) == 2)
    assert all(verdicts)


def test_every_field_arrives_through_a_client_with_its_own_context(robot):
    robot.camera()
    found = dataclasses.replace(
        FAIL,
        p_success=0.25,
        calibrated=True,
        reasoning="Die Tasse → fiel",
        failed_step=0,
        evidence=(Region("front", 0, 0.25, 0.5, 1, "cup"),),
        details={"crop": "none"},
    )
    robot.verifier(ScriptedJudge(lambda question, stop: found))
    with Client(f"{robot.namespace}/guardian", connect_s=60) as client:
        verdict = client.verify(client.begin("grasp", task="tidy", episode_id="e"))
    assert {name: getattr(verdict, name) for name in vars(found)} == vars(found)
    assert (verdict.subtask, verdict.task, verdict.episode_id) == ("grasp", "tidy", "e")


@pytest.mark.parametrize("first_resend_s", [0.2, 600], ids=["in time", "at the deadline"])
def test_a_lost_reply_is_asked_for_again(robot, monkeypatch, first_resend_s):
    monkeypatch.setattr(client_module, "_RESEND_S", first_resend_s)
    robot.camera()
    judge, lost = robot.verifier(ScriptedJudge(lambda question, stop: FAIL), timeout_s=3), set()
    robot.messages_pass(0)  # So that the short deadline need not cover the camera's discovery.
    for service in robot.guardian.services:
        if service.srv_name.endswith("_subtask"):

            def lose_the_first(*reply, send=service.send_response, name=service.srv_name):
                if name in lost:
                    send(*reply)
                lost.add(name)

            service.send_response = lose_the_first
    assert (robot.attempt().retries_used, len(judge.asked), len(lost)) == (1, 1, 2)


def test_a_begin_that_was_sent_again_returns_only_once_the_repeat_is_answered(robot, monkeypatch):
    monkeypatch.setattr(client_module, "_RESEND_S", 0.2)
    robot.camera()
    robot.verifier()
    (service,) = [s for s in robot.guardian.services if s.srv_name.endswith("begin_subtask")]
    send, replies = service.send_response, []

    def cross_the_first_with_the_repeat(response, header):
        response.message = "repeat" if replies else "first"
        replies.append((response, header))
        for reply in replies if len(replies) > 1 else ():
            send(*reply)

    service.send_response = cross_the_first_with_the_repeat
    assert robot.client.begin("grasp").message == "repeat"


def test_other_planners_replies_do_not_push_out_a_slow_clients_own(robot, monkeypatch):
    monkeypatch.setattr(client_module, "_RESEND_S", 600)
    robot.camera()
    robot.verifier()
    receipt, released = robot.client.begin("grasp"), threading.Event()
    with (
        Client(namespace=robot.namespace, context=robot.context) as slow,
        ThreadPoolExecutor() as pool,
    ):
        assert slow.wait_until_active(60)
        slow._spinner.node.executor.create_task(released.wait, 60)
        waiting = pool.submit(slow.verify, receipt, timeout_s=60)
        until(lambda: robot.verdicts)
        assert all(robot.client.verify(receipt) for _ in range(40))
        released.set()
        assert waiting.result(30)


def test_abort_uses_no_retry(robot):
    robot.camera()
    robot.verifier()
    until(robot.client._events.get_subscription_count)
    robot.client.abort(robot.client.begin("grasp"))
    assert until(lambda: robot.verdicts)[0].fault == "aborted"


def test_a_verifier_that_is_absent_is_unavailable(robot):
    with Client(namespace=robot.namespace, context=robot.context, connect_s=0.1) as client:
        receipt = client.begin("grasp")
        assert (bool(receipt), receipt.fault) == (False, "unavailable")
        assert f"{robot.namespace}/guardian" in receipt.message
        assert client.verify(receipt).fault == client.verify("a").fault == "unavailable"
        assert client.verify_plan("tidy", ["release"]).advice == "look_again"
        assert not client.wait_until_active(0.1)
    assert client.verify("a").fault == "unavailable"


def test_a_script_that_never_closes_it_exits_cleanly():
    script = "from guardian_ros.ros.client import Client; c = Client(connect_s=0.1); c.verify('a')"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert (result.returncode, b"Traceback" in result.stderr) == (0, False)


def test_a_step_and_a_job_are_checked_through_the_node(robot):
    judge = ScriptedJudge()
    taken = dataclasses.replace(undecided("place_taken", "It is full."), seen_instead="red")
    judge.rechecks = True
    judge.before = lambda question: taken if question.subtask == "full" else None
    judge.still_holds = lambda question: FAIL if question.subtask == "full" else PASS
    robot.camera()
    robot.verifier(judge)
    client = robot.client
    assert client.check("free")
    assert client.check("full") == Clearance("place_taken", "It is full.", "red")
    assert client.check(" ").fault == "bad_request"
    assert all(robot.attempt(step, episode_id="kit") for step in ("free", "full"))
    job = client.verify_job("kit")
    assert (job.advice, job.undone, job.episode_id) == ("replan", ("full",), "kit")
    assert client.verify_job("kit", subtasks=["free"])
    assert robot.transition("deactivate")
    assert (client.check("free").fault, client.verify_job("kit").fault) == ("inactive",) * 2
