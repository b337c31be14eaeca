"""First frames that are left over from the episode before, as a simulator's reset may give."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Final

import numpy as np

from guardian_ros.core.errors import InputError
from guardian_ros.core.notices import warn_once
from guardian_ros.core.pixels import THRESHOLD, Pixels
from guardian_ros.core.timeline import Frame, StoredFrames, View
from guardian_ros.episodes.episode import Episode, Skipped
from guardian_ros.sensing.change import changed_cells

_MOST: Final = 3  # Frames.
_ALIKE: Final = 0.02  # Of the picture.
_SUDDEN: Final = 3  # Times the change from one frame to the next.


def without_leftovers(items: Iterable[Episode | Skipped]) -> Iterator[Episode | Skipped]:
    """Such a frame shows the episode's own first one. That is found out when it is read."""
    before: Episode | None = None
    for item in items:
        # The node chose its frames by their stamps.
        if isinstance(item, Skipped) or item.plan or "verdict" in item.extra:
            yield item
            continue
        earlier = {view.name: view for view in before.views} if before else {}
        # A retry, or the next step, rightly begins where the last attempt ended.
        reset = before and before.instruction == item.instruction and before.success is not False
        views = tuple(
            _Start(view, earlier[view.name], item.source, bool(reset)).mended()
            if view.name in earlier
            else view
            for view in item.views
        )
        yield replace(item, views=views)
        before = item


@dataclass
class _Start:
    """The first frames of `view`. With `reset`, the scene should have changed since `before`."""

    view: View
    before: View
    source: str
    reset: bool

    def mended(self) -> View:
        frames = self.view.frames
        if isinstance(frames, StoredFrames):
            return replace(self.view, frames=_Mended(frames, self))
        return replace(self.view, frames=list(self.mend(frames)))

    def mend(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for n, frame in enumerate(frames):
            read = functools.partial(self._read, n, frame)
            yield replace(frame, read=read) if n < _MOST else frame

    @functools.cached_property
    def leftovers(self) -> int:
        try:
            return self._count()
        except InputError:  # Whoever needs that frame will say so.
            return 0

    def _read(self, n: int, frame: Frame) -> Pixels:
        return (self.view.frames[self.leftovers] if n < self.leftovers else frame).read()

    def _count(self) -> int:
        """They look like the end before, and then the scene jumps, but not to its own end."""
        frames = (frame.read() for frame in itertools.islice(self.view.frames, _MOST + 2))
        ended, first = self.before.end, next(frames, None)
        if ended is None or first is None or _change(first, ended) > _ALIKE:
            return 0
        shown, end = [first, *frames], self.view.end
        for n in range(1, len(shown) - 1):
            jump, around = _change(*shown[n - 1 : n + 1]), _change(*shown[n : n + 2])
            sudden = jump > _SUDDEN * max(around, _change(shown[n - 1], ended))
            if sudden and end is not None and _change(shown[n], end) > jump / 2:
                warn_once(
                    f"{self.source}: some episodes begin with a frame that is left over from the "
                    "one before. It is skipped."
                )
                return n
        if self.reset and np.array_equal(first, ended):
            warn_once(
                f"{self.source}: some episodes' first frame is the last frame of the one before. "
                "If the scene was reset between them, it is left over: remove it."
            )
        return 0


@dataclass
class _Mended(StoredFrames):
    frames: StoredFrames
    start: _Start

    def first_and_last(self) -> tuple[Pixels, Pixels]:
        first, last = self.frames.first_and_last()
        return self.frames[n].read() if (n := self.start.leftovers) else first, last

    def listed(self) -> Sequence[Frame]:
        return list(self.start.mend(self.frames[:]))

    def __iter__(self) -> Iterator[Frame]:
        return self.start.mend(self.frames)


def _change(a: Pixels, b: Pixels) -> float:
    return float(changed_cells(a, b, 2 * THRESHOLD).mean())
