"""A topic's newest message, for someone who looks a few times a second."""

import importlib
import threading
import time
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Final

from rclpy.context import Context
from rclpy.qos import QoSProfile, ReliabilityPolicy

from guardian_ros.ros.spinning import helper_node
from guardian_ros.sensing.signals.messages import TYPES

IMAGE_TYPES: Final = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")

_QOS: Final = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
_UNUSED_S: Final = 5.0


@dataclass
class _Tap:
    subscription: Any
    asked: float = 0.0
    message: Any = None


class Taps:
    """Its node never spins, so Python sees only the messages that are asked for.

    It is best effort, and so holds up no publisher.
    """

    def __init__(self, context: Context) -> None:
        self._node = helper_node("guardian_taps", context)
        self._taps: dict[str, _Tap] = {}
        self._lock = threading.Lock()

    def newest(self, topic: str) -> Any:
        """None until a picture or a signal has come, which is never at the first call."""
        with self._lock:
            if topic not in self._taps:
                offered = (p.topic_type for p in self._node.get_publishers_info_by_topic(topic))
                if not (kind := next((k for k in offered if k in (*IMAGE_TYPES, *TYPES)), "")):
                    return None
                made = self._node.create_subscription(
                    message_class(kind), topic, lambda _: None, _QOS
                )
                self._taps[topic] = _Tap(made)
            tap = self._taps[topic]
            taken = take_waiting(tap.subscription)
            tap.asked, tap.message = time.monotonic(), taken[0] if taken else tap.message
            return tap.message

    def drop_unused(self) -> None:
        """So that a camera sends us nothing while nobody looks."""
        with self._lock:
            for topic, tap in list(self._taps.items()):
                if time.monotonic() - tap.asked > _UNUSED_S:
                    self._node.destroy_subscription(self._taps.pop(topic).subscription)

    def close(self) -> None:
        with self._lock:
            self._node.destroy_node()


def take_waiting(subscription: Any) -> list[Any]:
    """The messages of a subscription that no executor serves: at most as many as it can hold."""
    with subscription.handle:
        take = partial(subscription.handle.take_message, subscription.msg_type, False)
        return [message for message, _ in islice(iter(take, None), subscription.qos_profile.depth)]


def message_class(kind: str) -> Any:
    """The class of a type such as `sensor_msgs/msg/Image`."""
    package, _, name = kind.split("/")
    return getattr(importlib.import_module(f"{package}.msg"), name)
