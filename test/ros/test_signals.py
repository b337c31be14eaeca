import itertools
import math

from ros_rig import until  # isort: skip

import pytest
from geometry_msgs.msg import WrenchStamped
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import FluidPressure, Imu, JointState
from std_msgs.msg import Bool, Float32MultiArray, Float64, String

from guardian_ros.core.settings import Settings, SignalSource
from guardian_ros.episodes import read_folder
from guardian_ros.ros.tools.signal_check import check_signals


def publish(robot, topic, make):
    publisher, count = (
        robot.node.create_publisher(type(make(0)), topic, qos_profile_sensor_data),
        itertools.count(),
    )
    robot.node.create_timer(0.02, lambda: publisher.publish(make(next(count))))


def start(**blocks):
    values = {
        f"signal.{n}.{k}": v
        for n, block in blocks.items()
        for k, v in ({"topic": n} | block).items()
    }
    return {"cameras": [], "signals": list(blocks), **values}


def wrench(n):
    message = WrenchStamped()
    message.header.frame_id = "tool0"
    message.wrench.force.z = float(n)
    return message


def imu(n):
    message = Imu()
    message.angular_velocity.x = float(n)
    return message


def test_every_type_reaches_the_judge_and_the_recording_with_no_camera(robot, tmp_path):
    makers = {
        "joints": lambda n: JointState(
            name=["a", "b"], position=[1.0, float(n)], effort=[math.nan] * 2
        ),
        "force": wrench,
        "imu": imu,
        "air": lambda n: FluidPressure(fluid_pressure=float(n)),
        "level": lambda n: Float64(data=float(n)),
        "skin": lambda n: Float32MultiArray(data=[0.0, float(n)]),
        "switch": lambda n: Bool(data=bool(n % 2)),
    }
    for name, make in makers.items():
        publish(robot, name, make)
    judge = robot.verifier(record_dir=str(tmp_path), **start(**{name: {} for name in makers}))
    attempt = until(lambda: robot.client.begin("push the box"))
    robot.messages_pass(25, "force")
    assert robot.client.verify(attempt).passed
    channels = {signal.name: signal.read().channels for signal in judge.asked[0].signals}
    assert [len(names) for names in channels.values()] == [2, 6, 6, 1, 1, 2, 1]
    assert channels["joints"] == ("a.position", "b.position")
    (episode,) = until(lambda: (tmp_path / "episodes.jsonl").exists() and [*read_folder(tmp_path)])
    assert {s.name: s.read().channels for s in episode.signals} == channels
    assert episode.extra["signal_frames"] == {"force": "tool0"}


def test_a_gripper_overrules_the_camera(robot):
    finger = [0.04]
    robot.camera()
    publish(robot, "hand", lambda n: JointState(name=["finger"], position=finger))
    block = {"joint": "finger", "role": "gripper", "open": 0.04, "closed": 0}
    judge = robot.verifier(**start(hand=block) | {"cameras": ["front"]})
    attempt = until(lambda: robot.client.begin("grasp the cup"))
    finger[0] = 0.0
    robot.messages_pass(25, "hand")
    verdict = robot.client.verify(attempt)
    assert (verdict.category, verdict.advice, judge.asked) == (
        "imprecise_grasp_or_push",
        "retry",
        [],
    )


@pytest.mark.parametrize(
    ("make", "block", "words"),
    [
        (lambda n: String(), {}, "carries std_msgs/msg/String"),
        (wrench, {"reliability": "reliable"}, "signal.hand.reliability"),
        (lambda n: JointState(name=["elbow"], position=[0.0]), {"joint": "claw"}, "there: elbow"),
    ],
)
def test_diagnostics_name_what_is_wrong(robot, make, block, words):
    publish(robot, "hand", make)
    robot.verifier(**start(hand=block))
    assert robot.status("signal hand", words).level == robot.status("signal hand").ERROR


def test_doctor_finds_a_gripper_that_never_moves(robot):
    publish(robot, "hand", lambda n: JointState(name=["finger"], position=[0.0]))
    hand = SignalSource("hand", f"{robot.namespace}/hand", role="gripper", open=0.04)
    sources = (hand, *(SignalSource(n, f"{robot.namespace}/{n}") for n in ("force", "absent")))
    with robot.late(lambda: publish(robot, "force", wrench)):
        found = check_signals(Settings(signals=sources, max_frame_age_s=20), 2, robot.context)
    assert [finding.status for finding in found] == ["ok", "problem", "ok", "problem"]
    assert "never moves" in found[1].message
