"""Signals into the verifier. A topic's type is learned from its publisher."""

from functools import partial
from typing import Any, Final

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from guardian_ros.core.errors import InputError, Undecided
from guardian_ros.core.settings import Settings, SignalSource
from guardian_ros.core.verdict import Fault
from guardian_ros.ros.node.cameras import qos_mismatch
from guardian_ros.ros.node.subscription_thread import PollingThread, ThreadedGroup
from guardian_ros.ros.taps import message_class
from guardian_ros.sensing.signals.messages import TYPES, read_signal
from guardian_ros.verifier.threads import LiveVerifier

_DEPTH: Final = 500  # Half a second at 1 kHz, for when the machine is busy.


class SignalIntake:
    """Attributes:
        live: Where samples go. They are dropped while it is None.

    Raises:
        InputError: A topic's name is not valid.
    """

    def __init__(self, node: Node, settings: Settings) -> None:
        self.live: LiveVerifier | None = None
        self._node = node
        # The gripper and the arm are often on one topic, which is then read only once.
        self._topics = {s: (topic_of(node, s), s.reliability) for s in settings.signals}
        self._subscriptions: dict[tuple[str, str], Any] = {}
        self._thread = PollingThread(node.context) if settings.signals else None

    def check_publishers(self) -> None:
        """Subscribe to each signal that has a publisher now, or say why that cannot be."""
        for source, shared in self._topics.items():
            publishers = self._node.get_publishers_info_by_topic(shared[0])
            fault = mismatch(source, publishers)
            if publishers and not fault and shared not in self._subscriptions and self._thread:
                made = subscribe(self._node, source, publishers, lambda _: None, ThreadedGroup())
                self._subscriptions[shared] = made
                self._thread.add(
                    made,
                    partial(self._take, [s for s, own in self._topics.items() if own == shared]),
                )
            if self.live:
                self.live.set_mismatch(source, fault)

    def close(self) -> None:
        self.live = None
        if self._thread:
            self._thread.close()
        for subscription in self._subscriptions.values():
            self._node.destroy_subscription(subscription)

    def _take(self, sources: list[SignalSource], messages: list[Any]) -> None:
        if (live := self.live) is None:
            return
        try:
            readings = [read_signal(message) for message in messages]
        except Undecided as error:
            for source in sources:
                live.reject(source, error.with_traceback(None))
            return
        for source in sources:
            live.add_readings(source.name, readings)


def topic_of(node: Node, source: SignalSource) -> str:
    try:
        return str(node.resolve_topic_name(source.topic))
    except (InvalidTopicNameException, RuntimeError) as error:
        raise InputError(f"'signal.{source.name}.topic': {error}") from error


def mismatch(source: SignalSource, publishers: list[Any]) -> Undecided | None:
    """Why none of the topic's `publishers` can be used, if that is so."""
    typed = [publisher for publisher in publishers if publisher.topic_type in TYPES]
    if publishers and not typed:
        return Undecided(
            Fault.BAD_SIGNAL,
            f"The topic carries {publishers[0].topic_type}. A signal is a JointState, a "
            "WrenchStamped, an Imu, a FluidPressure, or a number, array or Bool of std_msgs.",
        )
    return qos_mismatch(source, typed)


def subscribe(
    node: Node, source: SignalSource, publishers: list[Any], callback: Any, group: Any = None
) -> Any:
    kind = message_class(next(p.topic_type for p in publishers if p.topic_type in TYPES))
    qos = QoSProfile(depth=_DEPTH, reliability=ReliabilityPolicy[source.reliability.upper()])
    return node.create_subscription(kind, source.topic, callback, qos, callback_group=group)
