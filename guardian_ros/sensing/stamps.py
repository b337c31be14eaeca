"""Frames and the two clocks. ROS time orders frames; steady time runs deadlines."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

import numpy as np
from numpy.typing import NDArray

from guardian_ros.core.question import Pixels

NS: Final = 1_000_000_000
MAX_AHEAD_S: Final = 0.25
MAX_BEHIND_S: Final = 10.0
_STREAK: Final = 3  # Frames in a row that it takes to lose or regain trust in a camera's stamps.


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


@dataclass(frozen=True, eq=False)
class Frame:
    """An image and when it was taken.

    Attributes:
        received: The steady time of receipt, if `stamp` is the ROS time of receipt. It orders
            frames and events while the ROS clock stands still.
    """

    image: Encoded
    stamp: int
    received: float | None = None

    def at_or_before(self, moment: Moment) -> bool:
        if self.stamp == moment.ros and self.received is not None:
            return self.received <= moment.steady
        return self.stamp <= moment.ros

    def at_or_after(self, moment: Moment) -> bool:
        if self.stamp == moment.ros and self.received is not None:
            return self.received >= moment.steady
        return self.stamp >= moment.ros


def doubt(stamp: int, now: Moment) -> str:
    """Why `stamp` cannot be from our clock, or "" if it can."""
    behind_s = (now.ros - stamp) / NS
    if stamp == 0:
        return "zero"
    if behind_s < -MAX_AHEAD_S:
        return f"{-behind_s:.1f} s ahead"
    return f"{behind_s:.0f} s old" if behind_s > MAX_BEHIND_S else ""


class StampTrust:
    """Decides whether one camera's frames are timed by their headers or by their receipt.

    Attributes:
        distrust: What is wrong with the stamps while receipt time is used; otherwise empty.
    """

    def __init__(self) -> None:
        self.distrust = ""
        self._last: int | None = None
        self._streak = 0

    def frame(self, image: Encoded, stamp: int, now: Moment) -> Frame:
        wrong = "constant" if stamp and stamp == self._last else doubt(stamp, now)
        self._streak = self._streak + 1 if bool(wrong) != bool(self.distrust) else 0
        if self._last is None or self._streak >= _STREAK:
            self.distrust, self._streak = wrong, 0
        self._last = stamp
        # One late frame must stay old. But one from the future would pass for a later end frame.
        if self.distrust or stamp == 0 or stamp > now.ros + MAX_AHEAD_S * NS:
            return Frame(image, now.ros, now.steady)
        return Frame(image, stamp)
