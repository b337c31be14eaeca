"""A bounded, evenly spaced sample of an attempt's frames, however long the attempt lasts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Final

from guardian_ros.core.timeline import Frame, Timeline
from guardian_ros.sensing.buffer import CameraBuffer
from guardian_ros.sensing.stamps import NS, Encoded, Moment, Stamped

MAX_MOMENTS: Final = 16
MAX_BYTES: Final = 32 * 2**20
MAX_HISTORIES: Final = 4
"""How many open attempts keep one: the newest."""

_FIRST_GAP_S: Final = 0.25


class SampledHistory:
    """When it is full, every other moment goes and the gap between them doubles.

    Attributes:
        moments: Each camera's frame, undecoded, oldest first.
    """

    def __init__(self) -> None:
        self.moments: tuple[Mapping[str, Stamped[Encoded]], ...] = ()
        self._gap_s = _FIRST_GAP_S
        self._taken = -float("inf")

    def offer(self, buffers: Sequence[CameraBuffer], now: Moment) -> None:
        if now.steady - self._taken < self._gap_s:
            return
        self._taken = now.steady
        self.moments += (
            {buffer.source.name: buffer.newest for buffer in buffers if buffer.newest},
        )
        while len(self.moments) > MAX_MOMENTS or self._bytes() > MAX_BYTES:
            self.moments = self.moments[::-2][::-1] if len(self.moments) > 1 else ()
            self._gap_s *= 2

    def filling(self, judged: Timeline, start: int, end: int) -> Timeline:
        """`judged` with the frames in between, and its seconds from the stamp `start` to `end`."""
        views = []
        for view in judged.views:
            seen = {m[view.name].stamp: m[view.name] for m in self.moments if view.name in m}
            between = (
                Frame((stamp - start) / NS, frame.value.decode)
                for stamp, frame in seen.items()
                if start < stamp < end
            )
            last = replace(view.frames[-1], time_s=max(1e-2, (end - start) / NS))
            views.append(replace(view, frames=(view.frames[0], *between, last)))
        return replace(judged, views=tuple(views))

    def clear(self) -> None:
        self.moments = ()

    def _bytes(self) -> int:
        return sum(frame.value.data.nbytes for frames in self.moments for frame in frames.values())
