"""All the streams of one attempt."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

from guardian_ros.core.timeline.signal import Signal
from guardian_ros.core.timeline.stream import Stream
from guardian_ros.core.timeline.view import View

T = TypeVar("T", bound="HasTimeline")


@dataclass(frozen=True, eq=False)
class Timeline:
    """Each field is a tuple of one kind of `Stream`. Times are seconds on one clock.

    No method names a field, so a new kind of evidence reaches the cache key, judging ahead, the
    controls and synthesis as soon as it is a field here.
    """

    views: tuple[View, ...] = ()
    signals: tuple[Signal, ...] = ()

    @property
    def streams(self) -> tuple[Stream, ...]:
        return tuple(stream for kind in vars(self).values() for stream in kind)

    def digest(self, prefix: bytes = b"") -> str:
        """Differs whenever a sample does, wherever the files lie."""
        digest = hashlib.sha256(prefix)
        for stream in self.streams:
            for part in stream.content():
                digest.update(part)
        return digest.hexdigest()[:32]

    def same_as(self, other: Timeline) -> bool:
        """Whether a judgement of one holds for the other: they differ by noise at most."""
        return self._names() == other._names() and all(
            a.same_as(b) for a, b in zip(self.streams, other.streams, strict=True)
        )

    def cut(self, start_s: float, end_s: float) -> Timeline:
        """From the samples that hold at `start_s` to those that hold at `end_s`."""
        return self._map(lambda stream: stream.cut(start_s, end_s))

    def reversed(self) -> Timeline:
        """Played backwards."""
        return self._map(lambda stream: stream.reversed())

    def frozen(self) -> Timeline:
        """As if nothing had happened: every sample is the first."""
        return self._map(lambda stream: stream.frozen())

    def at_start(self) -> Timeline:
        """Only what was known when it began."""
        return self._map(lambda stream: stream.at_start())

    def ending_as(self, other: Timeline) -> Timeline:
        """Its own start, and then what `other` went on to. A stream that `other` lacks freezes."""
        theirs = dict(zip(other._names(), other.streams, strict=True))
        return self._map(lambda s: s.ending_as(theirs.get((type(s), s.name)) or s.frozen()))

    def judged(self, *, read: bool = True) -> Timeline:
        """The part that a judge is shown: of a view, the first and the last frame.

        Args:
            read: Whether to bring it into memory now.

        Raises:
            InputError: A file is missing or damaged.
        """
        return self._map(lambda stream: stream.judged(read=read))

    def _names(self) -> list[tuple[type, str]]:
        return [(type(stream), stream.name) for stream in self.streams]

    def _map(self, change: Callable[[Any], Any]) -> Timeline:
        return Timeline(**{name: tuple(map(change, kind)) for name, kind in vars(self).items()})


class HasTimeline:
    """For a dataclass that has each field of `Timeline` among its own."""

    @property
    def timeline(self) -> Timeline:
        return Timeline(**{field.name: getattr(self, field.name) for field in fields(Timeline)})

    def with_timeline(self: T, timeline: Timeline) -> T:
        return replace(self, **vars(timeline))  # type: ignore[type-var]
