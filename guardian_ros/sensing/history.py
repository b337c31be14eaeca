"""A bounded, evenly spaced sample of an attempt's frames, however long the attempt lasts."""

from collections.abc import Mapping, Sequence
from typing import Final

from guardian_ros.sensing.buffer import CameraBuffer
from guardian_ros.sensing.stamps import Frame, Moment

MAX_MOMENTS: Final = 16
MAX_BYTES: Final = 32 * 2**20
MAX_TRAILS: Final = 4
"""How many open attempts keep one: the newest."""

_FIRST_GAP_S: Final = 0.25


class Trail:
    """When it is full, every other moment goes and the gap between them doubles.

    Attributes:
        moments: Each camera's frame, undecoded, oldest first.
    """

    def __init__(self) -> None:
        self.moments: tuple[Mapping[str, Frame], ...] = ()
        self._gap_s = _FIRST_GAP_S
        self._taken = -float("inf")

    def offer(self, feeds: Sequence[CameraBuffer], now: Moment) -> None:
        if now.steady - self._taken < self._gap_s:
            return
        self._taken = now.steady
        self.moments += ({feed.camera.name: feed.newest for feed in feeds if feed.newest},)
        while len(self.moments) > MAX_MOMENTS or self._bytes() > MAX_BYTES:
            self.moments = self.moments[::-2][::-1] if len(self.moments) > 1 else ()
            self._gap_s *= 2

    def clear(self) -> None:
        self.moments = ()

    def _bytes(self) -> int:
        return sum(frame.image.data.nbytes for frames in self.moments for frame in frames.values())
