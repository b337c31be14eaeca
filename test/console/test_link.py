"""The console beside a real node, without a browser."""

import contextlib
import json
import subprocess
import sys
import time

import httpx
import pytest
from ros_rig import Robot, until

from sensor_msgs.msg import Image, JointState  # isort: skip

from guardian_ros import GuardianError
from guardian_ros.console.console import Console
from guardian_ros.core.progress import Progress
from guardian_ros.episodes import read_folder
from guardian_ros.ros.console_link import RosLink
from guardian_ros.verifier.events import Progressed


@pytest.fixture
def robot():
    with contextlib.closing(Robot()) as robot:
        yield robot


@pytest.fixture
def console(robot, tmp_path):
    def joints(index, now):
        return JointState(name=["elbow", "finger"], position=[index / 1000, 0.04])

    robot.driver = robot.camera()
    robot.camera("joints", joints, JointState)
    finger = {"topic": "joints", "joint": "finger", "required": False}
    signal = {f"signal.finger.{key}": value for key, value in finger.items()}
    robot.verifier(record_dir=str(tmp_path / "recording"), signals=["finger"], **signal)
    with contextlib.closing(RosLink(f"{robot.namespace}/guardian")) as link:
        until(link.status)
        yield Console(link)


def test_it_shows_signals_and_progress_and_lets_go_of_a_camera(robot, console):
    link, publisher = console.link, robot.driver.publisher
    assert until(lambda: link.readings().get("finger")) == {"finger.position": 0.04}
    receipt = robot.client.begin("lift it")
    assert until(lambda: (status := link.status()) and status.attempt).subtask == "lift it"

    overlays = []
    robot.node.create_subscription(Image, "guardian/overlay", overlays.append, 1)

    def progress_shows():
        robot.guardian._events.emit(
            Progressed(Progress(attempt_id=receipt.attempt_id, share=0.5), 0)
        )
        return (status := link.status()) and status.attempt.share == 0.5 and overlays

    until(progress_shows)
    assert until(lambda: console.picture("front")).startswith(b"\xff\xd8")
    assert console.picture("absent") is None
    until(lambda: publisher.get_subscription_count() == 2)
    until(lambda: publisher.get_subscription_count() == 1)


def test_a_demonstration_is_kept_past_the_quota_and_one_that_is_lost_is_said_to_be(robot, console):
    shown, recording = console.demonstrations, robot.guardian._recorder.recording
    shown.start("lift it")
    with pytest.raises(GuardianError, match="already open"):
        shown.start("lift it")
    shown.end(False, "Day shift")
    recording.quota_bytes = 1
    shown.start("lift it")
    shown.end(True, "")
    until(lambda: "record_quota_mb" in " ".join(console.state()["notices"]))
    shown.start("lift it")
    assert robot.transition("deactivate")
    with pytest.raises(GuardianError, match="node stopped"):
        shown.end(True, "")
    assert [episode.success for episode in read_folder(recording.folder)] == [False, True]


def test_the_demo_works_under_the_console_and_shows_its_step(tmp_path):
    words = ("demo", "--console", "--port=0", "--json", f"--record-dir={tmp_path}/recording")
    command = [sys.executable, "-m", "guardian_ros", *words, "--threads=1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as demo:
        try:
            address = json.loads(demo.stdout.readline())["address"]
            deadline = time.monotonic() + 600
            with httpx.Client(base_url=f"{address}api/", timeout=600, trust_env=False) as site:
                while not (state := site.get("state").json())["newest"]:
                    time.sleep(0.5)
                    assert time.monotonic() < deadline
                task, second, *_ = state["demonstration"]["tasks"]
                refused = site.post("demonstration/start", json={"task": "fly"}).json()
                assert second in refused["error"]
                site.post("demonstration/start", json={"task": second}).raise_for_status()
                site.post("demonstration/end", json={"success": True}).raise_for_status()
                site.post("demonstration/start", json={"task": task, "failing": True})
                site.post("demonstration/end", json={"success": False}).raise_for_status()
        finally:
            demo.terminate()
    worked, *_, shown, failed = read_folder(tmp_path / "recording")
    assert (demo.returncode, worked.instruction, worked.success) == (0, task, None)
    assert (shown.instruction, shown.success, failed.success) == (second, True, False)
    assert shown.extra["verdict"]["outcome"] == "pass"
