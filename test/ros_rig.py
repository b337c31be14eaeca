"""A real node on real DDS, with cameras and a planner. Importing this skips without ROS."""

import array
import contextlib
import gc
import itertools
import os
import sys
import threading
import time
import uuid
from pathlib import Path

import pytest

pytest.importorskip("rclpy")
pytest.importorskip("guardian_ros.msg")

from diagnostic_msgs.msg import DiagnosticArray
from fakes import ScriptedJudge, picture
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image

from guardian_ros.msg import SubtaskEvent, Verdict
from guardian_ros.ros.client import Client
from guardian_ros.ros.messages import to_image
from guardian_ros.ros.node.node import VerifierNode
from guardian_ros.ros.spinning import Spinner, helper_node, new_context

# Tests must never reach a robot on the same network, or another run on this machine.
os.environ["ROS_DOMAIN_ID"] = str(20 + os.getpid() % 80)
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"

PATIENCE_S = 60.0
SCRIPTED_NODE = (sys.executable, str(Path(__file__).with_name("scripted_node.py")))


def until(condition):
    """Wait for `condition()` to be true, and return it."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.01)
    return value


def as_bytes(data):
    return array.array("B", data)


class Camera:
    """Publishes `make(index, now in ns)` at 20 Hz, unless that gives None."""

    def __init__(self, node, topic, make=None, kind=Image, reliability="best_effort"):
        self.make = make or (lambda index, now: to_image(picture(index), now))
        qos = QoSProfile(depth=5, reliability=ReliabilityPolicy[reliability.upper()])
        self.publisher = node.create_publisher(kind, topic, qos)
        counter = itertools.count()

        def publish():
            message = self.make(next(counter), time.time_ns())
            if message is not None:
                self.publisher.publish(message)

        node.create_timer(0.05, publish)

    def stop(self):
        self.make = lambda index, now: None


class Robot:
    """Everything around the verifier, in a namespace of its own."""

    def __init__(self):
        gc.collect()  # Closed nodes hold DDS participants, and only 32 can meet on localhost.
        self.context, self._its_context = new_context(), new_context()
        self.namespace = f"/test_{uuid.uuid4().hex[:8]}"
        self.node = helper_node("robot", self.context, self.namespace)
        self.verdicts, self.statuses = [], {}
        self._verdicts = self.node.create_subscription(
            Verdict, "guardian/verdicts", self.verdicts.append, 100
        )
        self.node.create_subscription(DiagnosticArray, "diagnostics", self._diagnosed, 10)
        self._events = self.node.create_publisher(SubtaskEvent, "guardian/events", 10)
        self.client = Client(namespace=self.namespace, context=self.context, connect_s=PATIENCE_S)
        self.spinners = [Spinner(self.node)]

    def camera(self, topic="front", *args, **kwargs):
        return Camera(self.node, topic, *args, **kwargs)

    @contextlib.contextmanager
    def late(self, driver):
        """Call `driver` after DDS would have repeated an announcement that was lost."""
        (timer := threading.Timer(4.5, driver)).start()
        try:
            yield
        finally:
            timer.join()

    def verifier(self, judge=None, cameras=("front",), wait=True, load=None, **parameters):
        """Start the node. `front__required` stands for `camera.front.required`."""
        self.judge = judge or ScriptedJudge()
        values = {
            "cameras": list(cameras) or [""],
            "judge_ahead": "never",
            "max_frame_age_s": 20,  # A loaded machine must not make frames stale.
            "timeout_s": PATIENCE_S,
            **{f"camera.{name}.topic": name for name in cameras},
            **{f"camera.{name}.check_quality": False for name in cameras},  # `picture` is noise.
        }
        for key, value in parameters.items():
            values["camera." + key.replace("__", ".") if "__" in key else key] = value
        self.guardian = VerifierNode(
            load or (lambda settings: self.judge),
            context=self._its_context,
            namespace=self.namespace,
            cli_args=["--ros-args", "-r", "/diagnostics:=diagnostics"],
            parameter_overrides=[Parameter(name, value=value) for name, value in values.items()],
        )
        self.spinners.append(Spinner(self.guardian))
        self.failed = threading.Event()
        self.guardian.start(self.failed.set)
        if wait:
            assert self.client.wait_until_active(PATIENCE_S)
            until(lambda: self._events.get_subscription_count())
            until(lambda: self.guardian._verdicts.get_subscription_count())
        return self.judge

    def event(self, kind, attempt_id, **fields):
        kind = getattr(SubtaskEvent, kind) if isinstance(kind, str) else kind
        self._events.publish(SubtaskEvent(kind=kind, attempt_id=attempt_id, **fields))

    def attempt(self, subtask="grasp the cup", **about):
        return self.client.verify(self.client.begin(subtask, **about))

    def call(self, kind, name, **fields):
        client = self.node.create_client(kind, f"guardian/{name}")
        until(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        until(future.done)
        return future.result()

    def transition(self, name):
        transition = Transition(id=getattr(Transition, f"TRANSITION_{name.upper()}"))
        return self.call(ChangeState, "change_state", transition=transition).success

    def status(self, name, words=""):
        """The diagnostic status `name`, once its message holds `words`."""
        return until(lambda: (s := self.statuses.get(name)) and words in s.message and s)

    def received(self, camera="front"):
        return int(values_of(self.status(f"camera {camera}"))["received"])

    def messages_pass(self, count, name="front"):
        """Wait until the node has taken in more of an input. Its diagnostics would be stale."""

        def received():
            _, inputs = self.guardian._live.health()
            return next(health.received for health in inputs if health.source.name == name)

        before = received()
        until(lambda: received() > before + count)

    def close(self):
        self.client.close()
        for spinner in reversed(self.spinners):
            spinner.close()
        self.context.try_shutdown()
        self._its_context.try_shutdown()

    def _diagnosed(self, message):
        self.statuses.update({s.name.partition(": ")[2]: s for s in message.status})


def values_of(status):
    return {pair.key: pair.value for pair in status.values}
