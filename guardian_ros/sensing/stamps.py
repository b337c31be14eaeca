"""Frames and the two clocks. ROS time orders frames; steady time runs deadlines."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Final, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from guardian_ros.core.pixels import Pixels

T = TypeVar("T")

NS: Final = 1_000_000_000
MAX_AHEAD_S: Final = 0.25
MAX_BEHIND_S: Final = 10.0
_STREAK: Final = 3  # Frames in a row that it takes to lose or regain trust in a camera's stamps.
_SAMPLE_STEP: Final = 997
_DRIFT: Final = 1e-3  # How much slower than ours another clock may run.


@dataclass(frozen=True)
class Moment:
    """A time on both clocks: `ros` in nanoseconds, and `steady` in seconds."""

    ros: int
    steady: float

    def stamped(self, stamp: int) -> "Moment":
        """When an event received at this moment happened, given its own stamp."""
        if doubt(stamp, self):
            return self
        return Moment(stamp, self.steady - max(0, self.ros - stamp) / NS)


@dataclass(frozen=True, eq=False)
class Encoded:
    """An image as it arrived. Only the few that are chosen are ever decoded.

    Attributes:
        data: The bytes, in any shape.
        decode: Gives the pixels, or raises `Undecided`.
    """

    data: NDArray[np.uint8]
    decode: Callable[[], Pixels]

    @classmethod
    def of(cls, pixels: Pixels) -> "Encoded":
        return cls(pixels, lambda: pixels)

    def is_same(self, other: "Encoded") -> bool:
        """Byte for byte. A sensor's noise shows in a sample of them, which is quick to compare."""
        mine, theirs = (image.data.flat[::_SAMPLE_STEP] for image in (self, other))
        return np.array_equal(mine, theirs) and np.array_equal(self.data, other.data)


@dataclass(frozen=True)
class Stamped(Generic[T]):
    """A sample, the `stamp` that it is known by, and when it `arrived`.

    Attributes:
        repeat: Whether it is the frame before once more, which does not prove its camera alive.
    """

    value: T = field(compare=False)
    stamp: int
    arrived: Moment
    repeat: bool = False

    @property
    def taken(self) -> int:
        """Whatever its stamp says, it was not taken after it arrived."""
        return min(self.stamp, self.arrived.ros)

    def since(self, moment: Moment) -> float:
        """Negative if it was taken before `moment`. While ROS time stands still, arrival tells."""
        if self.taken == moment.ros == self.arrived.ros:
            return self.arrived.steady - moment.steady
        return (self.taken - moment.ros) / NS


def doubt(stamp: int, now: Moment) -> str:
    """Why `stamp` cannot be from our clock, or "" if it can."""
    behind_s = (now.ros - stamp) / NS
    if stamp == 0:
        return "zero"
    if behind_s < -MAX_AHEAD_S:
        return f"{-behind_s:.1f} s ahead"
    return f"{behind_s:.0f} s old" if behind_s > MAX_BEHIND_S else ""


class StampTrust:
    """Decides whether one sensor's samples are timed by their headers or by their receipt.

    Only an offset that the sensor always had is an error of its clock. If it falls behind that,
    or behind stamps that were right, its samples are old, and are timed as old.

    Attributes:
        distrust: What is wrong with the stamps while receipt time is used; otherwise empty.
    """

    def __init__(self) -> None:
        self.distrust = ""
        self._last: int | None = None
        self._streak = self._right = 0
        self._offset_s = math.inf

    def time(self, stamp: int, now: Moment) -> int:
        """When the sample that has just arrived with `stamp` was taken."""
        last, self._last = self._last, stamp
        if self._right >= _STREAK and 0 < stamp < now.ros - MAX_AHEAD_S * NS:
            self.distrust, self._streak = "", 0
            return stamp
        wrong = "constant" if stamp and stamp == last else doubt(stamp, now)
        self._right += not wrong
        self._streak = self._streak + 1 if bool(wrong) != bool(self.distrust) else 0
        if last is None or self._streak >= _STREAK:
            self.distrust, self._streak, self._offset_s = wrong, 0, math.inf
        if not self.distrust:  # One from the future would pass for a later end frame.
            return stamp if 0 < stamp <= now.ros + MAX_AHEAD_S * NS else now.ros
        if not stamp or not wrong or self.distrust == wrong == "constant":
            return now.ros
        offset_s = now.steady - stamp / NS
        if (lag_s := offset_s - self._offset_s) > MAX_AHEAD_S:
            return now.ros - round(lag_s * NS)
        passed_s = (stamp - (last or stamp)) / NS
        self._offset_s = min(offset_s, self._offset_s + _DRIFT * abs(passed_s))
        return now.ros
