"""What is being published now that a verifier could use."""

import contextlib
import math
import re
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Final

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from guardian_ros.core.errors import Undecided
from guardian_ros.ros.node.topics import reliability_of
from guardian_ros.ros.spinning import DISCOVERY_S, spinning, wait_until
from guardian_ros.ros.taps import IMAGE_TYPES, message_class
from guardian_ros.sensing.decode import read_message
from guardian_ros.sensing.signals.messages import read_signal

JOINTS: Final = "sensor_msgs/msg/JointState"
WRENCH: Final = "geometry_msgs/msg/WrenchStamped"

_NO_CAMERA: Final = re.compile(r"depth|disparity|infra|/ir(/|$)|mask|/overlay(/|$)", re.I)


@dataclass
class Span:
    """One channel's values so far."""

    low: float
    high: float
    last: float


@dataclass
class Topic:
    """What was heard on one topic.

    Attributes:
        problem: Why the node could not read it.
        size: Of a picture, in bytes.
        changes: Whether any two messages differed.
    """

    name: str
    kind: str
    reliable: bool
    count: int = 0
    problem: str = ""
    encoding: str = ""
    size: int = 0
    changes: bool = False
    spans: dict[str, Span] = field(default_factory=dict)
    _first: float = 0.0
    _last: float = 0.0
    _digest: int | None = None

    @property
    def rate_hz(self) -> float:
        return (self.count - 1) / (self._last - self._first) if self.count > 1 else 0.0

    def take(self, message: Any) -> None:
        self._last = time.monotonic()
        self.count, self._first = self.count + 1, self._first or self._last
        try:
            (self._take_picture if self.kind in IMAGE_TYPES else self._take_reading)(message)
        except Undecided as error:
            self.problem = str(error)

    def _take_picture(self, message: Any) -> None:
        read_message(message)
        self.encoding, self.size = getattr(message, "encoding", ""), len(message.data)
        if not self.changes:
            digest = zlib.crc32(message.data)
            self.changes, self._digest = self._digest not in (None, digest), digest

    def _take_reading(self, message: Any) -> None:
        channels, values, *_ = read_signal(message)
        for channel, value in zip(channels, values, strict=True):
            if math.isfinite(value):
                span = self.spans.setdefault(channel, Span(value, value, value))
                span.low, span.high, span.last = min(span.low, value), max(span.high, value), value
                self.changes |= span.low < span.high


@contextlib.contextmanager
def listening(discovery_s: float) -> Iterator[list[Topic]]:
    """The cameras, joints and force sensors. They are listened to until the block ends."""
    with spinning("guardian_survey") as spinner:
        time.sleep(max(discovery_s, DISCOVERY_S))  # Nothing says that the last driver is known.
        topics = list(_subscribed(spinner.node))
        # A driver has to discover the subscription in its turn.
        wait_until(lambda: all(topic.count for topic in topics), DISCOVERY_S)
        yield topics


def _subscribed(node: Node) -> Iterator[Topic]:
    for name, _ in sorted(node.get_topic_names_and_types()):
        publishers = node.get_publishers_info_by_topic(name)
        kind = publishers[0].topic_type if publishers else ""
        if kind in (JOINTS, WRENCH) or (kind in IMAGE_TYPES and not _NO_CAMERA.search(name)):
            topic = Topic(name, kind, all(reliability_of(p) == "reliable" for p in publishers))
            policy = "RELIABLE" if topic.reliable and kind in IMAGE_TYPES else "BEST_EFFORT"
            qos = QoSProfile(depth=5, reliability=ReliabilityPolicy[policy])
            node.create_subscription(message_class(kind), name, topic.take, qos)
            yield topic
