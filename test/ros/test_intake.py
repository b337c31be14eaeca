"""Cameras as they are in the field, over real DDS."""

import io
import threading
import time

from ros_rig import as_bytes, until, values_of  # isort: skip

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from fakes import PASS, ScriptedJudge, number_of, numbered, picture
from PIL import Image as Picture
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage, Image

from guardian_ros.core.settings import Settings
from guardian_ros.msg import SubtaskEvent
from guardian_ros.ros.messages import to_image, to_time
from guardian_ros.sensing import decode
from guardian_ros.sensing.stamps import NS


def altered(**fields):
    def make(index, now):
        message = to_image(picture(index), now)
        for name, value in fields.items():
            setattr(message, name, value)
        return message

    return make


def jpeg(index, now, cut=None):
    Picture.fromarray(picture(index)).save(file := io.BytesIO(), "JPEG")
    message = CompressedImage(format="jpeg", data=as_bytes(file.getvalue()[:cut]))
    message.header.stamp = to_time(now)
    return message


def test_defaults_receive_every_kind_of_publisher_in_the_configured_order(robot):
    robot.camera("reliable", reliability="reliable")
    robot.camera("lossy", lambda i, now: None if i % 5 else to_image(picture(i), now))
    robot.camera("small/compressed", jpeg, CompressedImage)
    names = ("small", "reliable", "lossy")
    judge = robot.verifier(cameras=names, small__topic="small/compressed", lossy__moving=True)
    verdict = robot.attempt()
    assert (verdict.passed, verdict.views) == (True, names)
    views = judge.asked[0].views
    assert [(v.end.shape, v.moving) for v in views] == [((48, 64, 3), n == "lossy") for n in names]


@pytest.mark.parametrize(
    ("camera", "parameters", "fault", "words"),
    [
        ({}, {"front__reliability": "reliable"}, "qos_mismatch", "reliability policy"),
        ({"make": jpeg, "kind": CompressedImage}, {}, "bad_image", "/compressed"),
        ({"make": altered(encoding="16UC1")}, {}, "bad_image", "colour topic"),
        ({"make": lambda _, now: to_image(picture(0), now)}, {}, "frozen_camera", "detect_frozen"),
    ],
)
def test_an_unusable_camera_is_named(robot, camera, parameters, fault, words):
    robot.camera(**camera)
    judge = robot.verifier(max_frame_age_s=0.5, timeout_s=1, **parameters)
    assert robot.status("camera front", fault).level == DiagnosticStatus.ERROR
    verdict = robot.attempt()
    assert (verdict.outcome, verdict.fault, judge.asked) == ("unknown", fault, [])
    assert words in verdict.reasoning
    assert "(front)" in verdict.reasoning


def test_bad_frames_are_counted_and_the_next_one_works(robot):
    raw = robot.camera("raw", altered(step=0))
    cut = robot.camera("cut/compressed", lambda i, now: jpeg(i, now, -9), CompressedImage)
    robot.verifier(cameras=("raw", "cut"), cut__topic="cut/compressed")
    assert int(values_of(robot.status("camera raw", "step"))["rejected"]) > 0
    robot.status("camera cut", "cut short")
    raw.make, cut.make = altered(), jpeg
    assert robot.attempt().passed


def test_8uc3_is_bgr_with_one_warning_unless_overridden(robot, capfd):
    make = altered(encoding="8UC3", data=as_bytes([1, 2, 3] * 48 * 64))
    robot.camera("a", make)
    robot.camera("b", make)
    still = {"a__detect_frozen": False, "b__detect_frozen": False}
    judge = robot.verifier(cameras="ab", b__encoding="rgb8", **still)
    assert robot.attempt().passed
    assert [view.end[0, 0].tolist() for view in judge.asked[0].views] == [[3, 2, 1], [1, 2, 3]]
    assert capfd.readouterr().err.count("read as BGR") == 1


def test_bad_stamps_give_way_to_receipt_time(robot):
    stamps = {
        "zero": lambda now: 0,
        "old": lambda now: now - 3 * 3600 * NS,
        "ahead": lambda now: now + 37 * NS,
        "constant": lambda now, first=[]: (first or first.append(now) or first)[0],
    }
    for name, stamp in stamps.items():
        robot.camera(name, lambda index, now, stamp=stamp: to_image(picture(index), stamp(now)))
    robot.verifier(cameras=list(stamps))
    for name in stamps:
        status = robot.status(f"camera {name}", "receipt time")
        assert (status.level, name in status.message) == (DiagnosticStatus.WARN, True)
    assert robot.attempt().passed


def test_a_camera_that_stops_is_unknown_unless_it_is_optional(robot):
    front, wrist = robot.camera("front"), robot.camera("wrist")
    robot.verifier(cameras=("front", "wrist"), wrist__required=False, max_frame_age_s=2)
    attempt = until(lambda: robot.client.begin("grasp"))
    wrist.stop()
    robot.status("camera wrist", "stale_camera")
    assert robot.client.verify(attempt).views == ("front",)
    attempt = until(lambda: robot.client.begin("grasp"))
    front.stop()
    robot.status("camera front", "stale_camera")
    assert robot.client.verify(attempt).fault == "stale_camera"


def simulate(robot, period_s):
    """Publish /clock. The returned dict holds the time, and how far each tick moves it."""
    clock = {"now": 100 * NS, "step": round(period_s * NS)}
    publisher = robot.node.create_publisher(Clock, "/clock", 1)

    def tick():
        clock["now"] += clock["step"]
        publisher.publish(Clock(clock=to_time(clock["now"])))

    robot.node.create_timer(period_s, tick)
    return clock


def test_a_looping_bag_and_a_paused_clock(robot):
    clock = simulate(robot, 0.02)
    camera = robot.camera(make=lambda index, _: to_image(picture(index), clock["now"]))
    robot.verifier(use_sim_time=True)
    until(lambda: robot.guardian.get_clock().now().nanoseconds)
    attempt = until(lambda: robot.client.begin("grasp"))
    clock["now"] = 50 * NS  # Before its first tick, however long the node took to start.
    until(lambda: robot.verdicts)
    assert robot.client.verify(attempt).fault == "clock_jump"
    assert robot.attempt().passed

    attempt = robot.client.begin("grasp")
    camera.stop()
    stopped = clock["now"]
    until(lambda: robot.guardian.get_clock().now().nanoseconds > stopped + NS // 2)
    clock["step"] = 0
    assert robot.client.verify(attempt, timeout_s=0.5).fault == "timeout"


def test_intake_goes_on_during_inference_and_decodes_only_chosen_frames(robot, monkeypatch):
    decoded, release, to_rgb = [], threading.Event(), decode._to_rgb
    monkeypatch.setattr(decode, "_to_rgb", lambda *args: decoded.append(1) or to_rgb(*args))
    clock = simulate(robot, 0.002)
    for name in "abc":
        robot.camera(name, lambda index, _: to_image(picture(index), clock["now"]))
    judge = ScriptedJudge(lambda question, stop: release.wait(60) and PASS)
    robot.verifier(judge, cameras="abc", use_sim_time=True)
    until(lambda: robot.guardian.get_clock().now().nanoseconds)
    robot.event("FINISHED", robot.client.begin("grasp").attempt_id)
    until(lambda: judge.asked)
    before = {name: robot.received(name) for name in "abc"}
    until(lambda: all(robot.received(name) > before[name] + 20 for name in "abc"))
    release.set()
    assert until(lambda: robot.verdicts)[0].views == ["a", "b", "c"]
    assert len(decoded) == 6


def test_service_calls_are_recorded_in_a_bag_and_read_back_as_the_node_saw_them(robot, tmp_path):
    rosbag2 = pytest.importorskip("rosbags.rosbag2")
    from rclpy.serialization import serialize_message

    from guardian_ros.episodes.readers import bag, bag_storage

    heard, scene = [], [0]

    def record(kind, topic):
        def take(message):
            heard.append((time.time_ns(), topic, serialize_message(message)))

        return robot.node.create_subscription(kind, topic, take, 100)

    def frames_pass():
        count = len(heard)
        until(lambda: len(heard) > count + 6)

    record(Image, "front"), record(SubtaskEvent, "guardian/service_events")
    robot.camera(
        make=lambda index, now: to_image(numbered(picture(index), scene[0]), now),
        reliability="reliable",
    )
    judge = robot.verifier()
    until(lambda: robot.guardian._requests._calls.get_subscription_count())
    for name in ("a", "b"):
        frames_pass()
        attempt = robot.client.begin(f"step {name}", task="tidy", attempt_id=name)
        frames_pass()
        scene[0] += 1
        frames_pass()
        assert robot.client.verify(attempt).passed
    frames_pass()
    kinds = {"front": "sensor_msgs/msg/Image", "guardian/service_events": bag_storage.EVENT}
    with rosbag2.Writer(tmp_path / "bag", version=9) as writer:
        store = bag_storage._types()
        topics = {t: writer.add_connection(f"/{t}", k, typestore=store) for t, k in kinds.items()}
        for received, topic, data in list(heard):
            writer.write(topics[topic], received, data)

    def told(question):
        (view,) = question.views
        return question.task, question.subtask, number_of(view.start), number_of(view.end)

    episodes = bag.read_bag(tmp_path / "bag", "", Settings(max_frame_age_s=20))
    expected = [("tidy", "step a", 0, 1), ("tidy", "step b", 1, 2)]
    assert [told(e.question()) for e in episodes] == [*map(told, judge.asked)] == expected
