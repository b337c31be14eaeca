"""One camera's frames. They stay where they are stored until they are read."""

from __future__ import annotations

import bisect
import functools
import json
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Final

from guardian_ros.core.pixels import Pixels, unchanged
from guardian_ros.core.timeline.stream import Stream

_KEEP: Final[Any] = object()
_SLACK_S: Final = 1e-3  # Times are rounded when they are stored.


@dataclass(frozen=True, eq=False)
class Frame:
    """A picture and its time.

    Attributes:
        read: Gives the pixels, or raises `GuardianError`.
        file: Its image file, if it has one.
        damaged: Whether a video's decoder had to guess, or lost the frame before.
    """

    time_s: float
    read: Callable[[], Pixels]
    file: Path | None = None
    damaged: bool = False

    @classmethod
    def of(cls, time_s: float, pixels: Pixels) -> Frame:
        return cls(time_s, functools.partial(_itself, pixels))  # Unlike a lambda, it pickles.


def _itself(pixels: Pixels) -> Pixels:
    return pixels


class StoredFrames(Sequence[Frame]):
    """Frames in a video or a bag, whose first and last are found without listing the rest."""

    @abstractmethod
    def first_and_last(self) -> tuple[Pixels, Pixels]:
        """Raises `InputError` unless both are whole."""

    @abstractmethod
    def listed(self) -> Sequence[Frame]:
        """Every frame, unread. It is called once."""

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, index: Any) -> Any:
        return self._frames[index]

    @functools.cached_property
    def _frames(self) -> Sequence[Frame]:
        return self.listed()


@dataclass(frozen=True, eq=False, init=False)
class View(Stream):
    """Give it its `frames`, or only the pixels of its `start` and `end`.

    Attributes:
        moving: Whether the camera rides on the robot.
        frames: In time order. To read many, iterate: a video is then decoded in one pass.
    """

    name: str
    moving: bool
    frames: Sequence[Frame]

    def __init__(
        self,
        name: str,
        start: Pixels = _KEEP,
        end: Pixels | None = _KEEP,
        moving: bool = False,
        frames: Sequence[Frame] = (),
    ) -> None:
        if start is not _KEEP:
            frames = (Frame.of(0.0, start), *frames[1:])
        if end is not _KEEP:
            frames = frames[:1] if end is None else (frames[0], Frame.of(1.0, end))
        vars(self).update(name=name, moving=moving, frames=frames)

    @property
    def start(self) -> Pixels:
        return self._first_and_last()[0].read()

    @property
    def end(self) -> Pixels | None:
        """None while the robot still moves, and for a plan, which needs only the scene."""
        _, *last = self._first_and_last()
        return last[0].read() if last else None

    @property
    def files(self) -> tuple[Path, ...]:
        """Each frame's file, when the frames are image files."""
        return tuple(frame.file for frame in self.frames[:] if frame.file)

    def at(self, time_s: float) -> Pixels:
        """The frame that shows at that time."""
        return self.frames[self._index(time_s)].read()

    def sampled(self, times_s: Sequence[float]) -> View:
        """The frames that show at these rising times, which become theirs. It takes one pass."""
        chosen: list[Frame] = []
        shown = None
        for frame in self.frames:
            while len(chosen) < len(times_s) and frame.time_s > times_s[len(chosen)] + _SLACK_S:
                chosen.append(shown or frame)
            shown = frame
        assert shown is not None
        chosen += [shown] * (len(times_s) - len(chosen))
        timed = zip(chosen, times_s, strict=True)
        return replace(self, frames=[replace(frame, time_s=time_s) for frame, time_s in timed])

    def content(self) -> Iterator[bytes]:
        for frame in self.frames:
            pixels = frame.read()
            yield json.dumps([self.name, self.moving, pixels.shape]).encode() + pixels.tobytes()

    def same_as(self, other: View) -> bool:
        return len(self.frames) == len(other.frames) and all(
            unchanged(a.read(), b.read()) for a, b in zip(self.frames, other.frames, strict=True)
        )

    def cut(self, start_s: float, end_s: float) -> View:
        first, last = self._index(start_s), self._index(end_s)
        between = self.frames[first + 1 : last]
        return replace(self, frames=(self.frames[first], *between, self.frames[last]))

    def reversed(self) -> View:
        total_s = self.frames[0].time_s + self.frames[-1].time_s
        backwards = [replace(frame, time_s=total_s - frame.time_s) for frame in self.frames[::-1]]
        return replace(self, frames=backwards)

    def frozen(self) -> View:
        firsts = [replace(self.frames[0], time_s=frame.time_s) for frame in self.frames[:]]
        return replace(self, frames=firsts)

    def at_start(self) -> View:
        return replace(self, frames=self._first_and_last()[:1])

    def ending_as(self, other: View) -> View:
        start = replace(self.frames[0], time_s=other.frames[0].time_s)
        return replace(self, frames=(start, *other.frames[1:]))

    def judged(self, *, read: bool) -> View:
        if read and isinstance(self.frames, StoredFrames):
            return View(self.name, *self.frames.first_and_last(), self.moving)
        if read:
            return View(self.name, self.start, self.end, self.moving)
        return replace(self, frames=self._first_and_last())

    def _first_and_last(self) -> Sequence[Frame]:
        frames = self.frames
        if isinstance(frames, StoredFrames):
            return (
                Frame(0.0, lambda: frames.first_and_last()[0]),
                Frame(1.0, lambda: frames.first_and_last()[1]),
            )
        return (frames[0], frames[-1])[: len(frames)]

    def _index(self, time_s: float) -> int:
        return max(0, bisect.bisect(self.frames, time_s + _SLACK_S, key=lambda f: f.time_s) - 1)
