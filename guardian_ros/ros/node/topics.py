"""Subscribing to a camera's or a signal's topic, and finding out why one is silent."""

from collections.abc import Callable, Sequence
from typing import Any, Final

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.validate_topic_name import validate_topic_name

from guardian_ros.core.errors import InputError, Undecided
from guardian_ros.core.settings import Camera, SignalSource
from guardian_ros.core.verdict import Fault
from guardian_ros.ros.taps import IMAGE_TYPES, message_class
from guardian_ros.sensing.signals.messages import TYPES

Source = Camera | SignalSource

_DEPTHS: Final = {"camera": 5, "signal": 500}  # Half a second at 1 kHz, for a busy machine.
_COMPRESSED: Final = ("/compressed", "/compressedDepth")  # The second is then refused by name.


def image_type(camera: Camera) -> str:
    raw, compressed = IMAGE_TYPES
    return compressed if camera.topic.endswith(_COMPRESSED) else raw


def signal_type(publishers: Sequence[Any]) -> str:
    """That of the first publisher that can be read, or else empty."""
    return next((p.topic_type for p in publishers if p.topic_type in TYPES), "")


def topic_of(node: Node, source: Source) -> str:
    """Its full name. Raises `InputError` if the name is not valid."""
    try:
        validate_topic_name(source.topic)  # Its error points at the character.
        return str(node.resolve_topic_name(source.topic))
    except (InvalidTopicNameException, RuntimeError) as error:
        raise InputError(f"'{source.kind}.{source.name}.topic': {error}") from error


def subscribe(
    node: Node, source: Source, kind: str, callback: Callable[[Any], None], group: Any = None
) -> Any:
    """Raises `InputError` if the topic's name is not valid, or has two types here."""
    policy = ReliabilityPolicy[source.reliability.upper()]
    qos = QoSProfile(depth=_DEPTHS[source.kind], reliability=policy)
    try:
        return node.create_subscription(
            message_class(kind), source.topic, callback, qos, callback_group=group
        )
    except (InvalidTopicNameException, RuntimeError) as error:
        raise InputError(f"'{source.kind}.{source.name}.topic': {error}") from error


def mismatch(source: Source, publishers: Sequence[Any]) -> Undecided | None:
    """Why none of the topic's `publishers` can reach our subscription, if that is so."""
    wanted = (image_type(source),) if isinstance(source, Camera) else TYPES
    offered = {reliability_of(p) for p in publishers if p.topic_type in wanted}
    if publishers and not offered:
        carries = f"The topic carries {publishers[0].topic_type}"
        if isinstance(source, Camera):
            hint = "A topic is read as CompressedImage when its name ends in /compressed."
            return Undecided(Fault.BAD_IMAGE, f"{carries}, not {wanted[0]}. {hint}")
        return Undecided(
            Fault.BAD_SIGNAL,
            f"{carries}. A signal is a JointState, a WrenchStamped, an Imu, a FluidPressure, or a "
            "number, array or Bool of std_msgs.",
        )
    if source.reliability == "reliable" and offered and "reliable" not in offered:
        return Undecided(
            Fault.QOS_MISMATCH,
            "Its publisher's reliability policy is best_effort, but ours is reliable. Set "
            f"{source.kind}.{source.name}.reliability to best_effort.",
        )
    return None


def reliability_of(publisher: Any) -> str:
    return str(publisher.qos_profile.reliability.name).lower()
