"""A bounded, evenly spaced sample of an attempt's frames, however long the attempt lasts."""

import contextlib
import io
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Final

import numpy as np
from PIL import Image

from guardian_ros.core.errors import Undecided
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.timeline import Frame, Timeline
from guardian_ros.sensing.buffer import CameraBuffer
from guardian_ros.sensing.stamps import NS, Encoded, Moment

MAX_MOMENTS: Final = 64
MAX_BYTES: Final = 32 * 2**20
MAX_HISTORIES: Final = 4
"""How many open attempts keep one: the newest."""

_FIRST_GAP_S: Final = 0.19  # Just under 0.2, so that a camera at 5 Hz loses no frame.
_QUALITY: Final = 90
_SMALL_BYTES: Final = 2**18


class _Kept:
    """A frame, which another thread may swap for a smaller copy."""

    def __init__(self, image: Encoded, stamp: int) -> None:
        self.image, self.stamp = image, stamp

    def compress(self) -> None:
        with contextlib.suppress(Undecided):  # Whoever reads it will meet the same fault.
            file = io.BytesIO()
            Image.fromarray(self.image.decode()).save(file, "JPEG", quality=_QUALITY)
            data = file.getvalue()
            self.image = Encoded(np.frombuffer(data, np.uint8), partial(_decoded, data))


def _decoded(data: bytes) -> Pixels:
    return np.asarray(Image.open(io.BytesIO(data)))


class SampledHistory:
    """When it is full, every other moment goes and the gap between them doubles."""

    def __init__(self) -> None:
        self._moments: tuple[Mapping[str, _Kept], ...] = ()
        self._gap_s = _FIRST_GAP_S
        self._taken = -float("inf")
        self._compressing: Future[None] | None = None

    def offer(
        self,
        buffers: Sequence[CameraBuffer],
        now: Moment,
        offload: Callable[[Callable[[], None]], Future[None]],
    ) -> None:
        """`offload` compresses large frames on another thread, which verdicts also wait for.

        So while that thread is behind, no moment is taken.
        """
        behind = self._compressing and not self._compressing.done()
        if behind or now.steady - self._taken < self._gap_s:
            return
        self._taken = now.steady
        newest = {buffer.source.name: buffer.newest for buffer in buffers if buffer.newest}
        moment = {name: _Kept(frame.value, frame.stamp) for name, frame in newest.items()}
        for kept in moment.values():
            if kept.image.data.nbytes > _SMALL_BYTES:
                self._compressing = offload(kept.compress)
        self._moments += (moment,)
        while len(self._moments) > MAX_MOMENTS or self._bytes() > MAX_BYTES:
            self._moments = self._moments[::-2][::-1] if len(self._moments) > 1 else ()
            self._gap_s *= 2

    def filling(self, judged: Timeline, start: int, end: int) -> Timeline:
        """`judged` with the frames in between, and its seconds from the stamp `start` to `end`."""
        views = []
        for view in judged.views:
            seen = {m[view.name].stamp: m[view.name] for m in self._moments if view.name in m}
            between = (
                Frame((stamp - start) / NS, kept.image.decode)
                for stamp, kept in seen.items()
                if start < stamp < end
            )
            last = replace(view.frames[-1], time_s=max(1e-2, (end - start) / NS))
            views.append(replace(view, frames=(view.frames[0], *between, last)))
        return replace(judged, views=tuple(views))

    def clear(self) -> None:
        self._moments = ()

    def _bytes(self) -> int:
        return sum(kept.image.data.nbytes for frames in self._moments for kept in frames.values())
