"""Subscribing to a camera, and finding out why one is silent."""

from collections.abc import Callable
from typing import Any, Final

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

from guardian_ros.core.errors import InputError, Undecided
from guardian_ros.core.settings import Camera, SignalSource
from guardian_ros.core.verdict import Fault

_DEPTH: Final = 5
_COMPRESSED: Final = ("/compressed", "/compressedDepth")  # The second is then refused by name.


def message_type(camera: Camera) -> Any:
    return CompressedImage if camera.topic.endswith(_COMPRESSED) else Image


def subscribe(
    node: Node, camera: Camera, callback: Callable[[Any], None], group: Any = None
) -> Any:
    """Raises `InputError` if the topic's name is not valid, or has two types here."""
    qos = QoSProfile(depth=_DEPTH, reliability=ReliabilityPolicy[camera.reliability.upper()])
    try:
        return node.create_subscription(
            message_type(camera), camera.topic, callback, qos, callback_group=group
        )
    except (InvalidTopicNameException, RuntimeError) as error:
        raise InputError(f"'camera.{camera.name}.topic': {error}") from error


def mismatch(camera: Camera, publishers: list[Any]) -> Undecided | None:
    """Why none of the topic's `publishers` can reach our subscription, if that is so."""
    if not publishers:
        return None
    wanted = f"sensor_msgs/msg/{message_type(camera).__name__}"
    typed = [publisher for publisher in publishers if publisher.topic_type == wanted]
    if not typed:
        return Undecided(
            Fault.BAD_IMAGE,
            f"The topic carries {publishers[0].topic_type}, not {wanted}. A topic is read as "
            "CompressedImage when its name ends in /compressed.",
        )
    return qos_mismatch(camera, typed)


def qos_mismatch(source: Camera | SignalSource, publishers: list[Any]) -> Undecided | None:
    offered = set(map(reliability_of, publishers))
    if source.reliability == "reliable" and offered and "reliable" not in offered:
        return Undecided(
            Fault.QOS_MISMATCH,
            "Its publisher's reliability policy is best_effort, but ours is reliable. Set "
            f"{source.kind}.{source.name}.reliability to best_effort.",
        )
    return None


def reliability_of(publisher: Any) -> str:
    return str(publisher.qos_profile.reliability.name).lower()
