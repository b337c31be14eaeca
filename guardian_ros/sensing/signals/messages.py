"""ROS messages as named numbers. It reads their fields, so messages from a bag work too."""

import functools
import math
from collections.abc import Sequence
from typing import Any, Final

from guardian_ros.core.errors import Undecided
from guardian_ros.core.timeline.signal import MAX_CHANNELS
from guardian_ros.core.verdict import Fault
from guardian_ros.sensing.stamps import NS

Reading = tuple[tuple[str, ...], Sequence[float], int, str]
"""A message's channels, their values, its stamp in nanoseconds or 0, and the frame of its axes."""

_NUMBERS: Final = (
    "Float32",
    "Float64",
    *(f"{u}Int{n}" for u in ("", "U") for n in (8, 16, 32, 64)),
)
ROBOT_TYPES: Final = (
    "sensor_msgs/msg/JointState",
    "geometry_msgs/msg/WrenchStamped",
    "sensor_msgs/msg/Imu",
)
TYPES: Final = (
    *ROBOT_TYPES,
    "sensor_msgs/msg/FluidPressure",
    "std_msgs/msg/Bool",
    *(f"std_msgs/msg/{number}{many}" for number in _NUMBERS for many in ("", "MultiArray")),
)
JOINT_FIELDS: Final = ("position", "velocity", "effort")

_WRENCH: Final = tuple(f"{part}_{axis}" for part in ("force", "torque") for axis in "xyz")
_IMU: Final = tuple(f"{p}_{a}" for p in ("linear_acceleration", "angular_velocity") for a in "xyz")


def read_signal(message: Any) -> Reading:
    """A joint's channels are `<joint>.position`, `<joint>.velocity` and `<joint>.effort`.

    Raises:
        Undecided: It is empty, or has too many channels.
    """
    channels: tuple[str, ...]
    values: Sequence[float]
    if hasattr(message, "wrench"):
        a, b = message.wrench.force, message.wrench.torque
        channels, values = _WRENCH, (a.x, a.y, a.z, b.x, b.y, b.z)
    elif hasattr(message, "position"):
        names = tuple(message.name)
        fields = (message.position, message.velocity, message.effort)
        absent = [math.nan] * len(names)
        channels = _joint_channels(names)
        values = [v for field in fields for v in (field if len(field) == len(names) else absent)]
    elif hasattr(message, "linear_acceleration"):
        a, b = message.linear_acceleration, message.angular_velocity
        channels, values = _IMU, (a.x, a.y, a.z, b.x, b.y, b.z)
    elif hasattr(message, "fluid_pressure"):
        channels, values = ("pressure",), (message.fluid_pressure,)
    elif hasattr(message, "layout"):
        values, dimensions = message.data, message.layout.dim
        channels = _array_channels(dimensions[0].label if dimensions else "", len(values))
    else:
        channels, values = ("data",), (float(message.data),)
    if not 0 < len(values) <= MAX_CHANNELS:
        raise Undecided(
            Fault.BAD_SIGNAL, f"A message has {len(values)} values; it needs 1 to {MAX_CHANNELS}."
        )
    stamp = message.header.stamp if hasattr(message, "header") else None
    frame_id = message.header.frame_id.lstrip("/") if channels in (_WRENCH, _IMU) and stamp else ""
    return channels, values, int(stamp.sec) * NS + int(stamp.nanosec) if stamp else 0, frame_id


@functools.lru_cache(64)
def _joint_channels(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"{name}.{field}" for field in JOINT_FIELDS for name in names)


@functools.lru_cache(64)
def _array_channels(label: str, count: int) -> tuple[str, ...]:
    names = tuple(label.split(","))
    one_each = label and len({*names}) == len(names) == count
    return names if one_each else tuple(map(str, range(count)))
