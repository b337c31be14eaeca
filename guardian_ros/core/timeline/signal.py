"""Numbers over time, from a gripper, the joints or a force sensor."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from guardian_ros.core.errors import InputError
from guardian_ros.core.timeline.stream import Stream

Numbers = NDArray[np.float64]

MAX_SIGNALS: Final = 16
MAX_CHANNELS: Final = 256
MAX_SAMPLES: Final = 2_000_000
"""In one signal from a file or the Python API: over half an hour at 1 kHz."""


@dataclass(frozen=True, eq=False)
class Samples:
    """A table with a row for each time.

    Attributes:
        times: Seconds, in order.
        values: Shape (times, channels). A channel that was not measured is NaN.
        frame_id: The frame that a wrench or an IMU was measured in, if that is known.
    """

    channels: tuple[str, ...]
    times: Numbers
    values: Numbers
    frame_id: str = ""

    def rows(self, chosen: slice | NDArray[np.intp]) -> Samples:
        return replace(self, times=self.times[chosen], values=self.values[chosen])


NO_SAMPLES: Final = Samples((), np.empty(0), np.empty((0, 0)))


@dataclass(frozen=True, eq=False)
class Signal(Stream):
    """One topic's or one file's samples, which stay where they are stored until they are read.

    Attributes:
        has_moved: Whether it is known to have changed before this attempt.
    """

    name: str
    read: Callable[[], Samples]
    has_moved: bool = False

    @classmethod
    def of(cls, name: str, times: ArrayLike, values: ArrayLike | Mapping[str, ArrayLike]) -> Signal:
        """From a value or a row for each time, or from a column for each named channel.

        Raises:
            InputError: They are not numbers, are past a limit, or the times are not in order.
        """
        try:
            table = np.transpose(list(values.values())) if isinstance(values, Mapping) else values
            seconds, rows = np.array(times, np.float64), np.array(table, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"Signal '{name}' must hold only numbers: {error}") from error
        rows = rows[:, None] if rows.ndim == 1 else rows
        if rows.ndim != 2 or seconds.shape != rows.shape[:1] or not rows.size:
            raise InputError(
                f"Signal '{name}' needs a value or a row for each time, not values of shape "
                f"{rows.shape} for times of shape {seconds.shape}."
            )
        if len(rows) > MAX_SAMPLES or rows.shape[1] > MAX_CHANNELS:
            raise InputError(
                f"Signal '{name}' has {len(rows)} samples of {rows.shape[1]} channels; the limits "
                f"are {MAX_SAMPLES} and {MAX_CHANNELS}."
            )
        if not np.isfinite(seconds).all() or (np.diff(seconds) < 0).any():
            raise InputError(f"The times of signal '{name}' must be finite, and in order.")
        channels = values if isinstance(values, Mapping) else range(rows.shape[1])
        samples = Samples(tuple(map(str, channels)), seconds, rows)
        return cls(name, lambda: samples)

    def holding(self, samples: Samples) -> Signal:
        return replace(self, read=lambda: samples)

    def content(self) -> Iterator[bytes]:
        samples = self.read()
        yield json.dumps([self.name, self.has_moved, samples.channels]).encode()
        yield samples.frame_id.encode()
        yield (samples.times - samples.times[:1]).tobytes() + samples.values.tobytes()

    def same_as(self, other: Signal) -> bool:
        return list(self.content()) == list(other.content())

    def cut(self, start_s: float, end_s: float) -> Signal:
        def change(samples: Samples) -> Samples:
            first, last = np.searchsorted(samples.times, (start_s, end_s), "right")
            return samples.rows(slice(max(0, first - 1), max(1, last)))

        return self._changed(change)

    def reversed(self) -> Signal:
        return self._changed(
            lambda s: replace(
                s, times=s.times[:1] + s.times[-1:] - s.times[::-1], values=s.values[::-1]
            )
        )

    def frozen(self) -> Signal:
        return self._changed(lambda s: replace(s, values=s.values[:1].repeat(len(s.times), axis=0)))

    def at_start(self) -> Signal:
        return self._changed(lambda samples: samples.rows(slice(1)))

    def ending_as(self, other: Signal) -> Signal:
        own, theirs = self.read(), other.read()
        if own.channels != theirs.channels or not own.channels:
            return self.frozen()
        shifted = theirs.values - theirs.values[0] + own.values[0]
        return self.holding(replace(theirs, values=shifted))

    def judged(self, *, read: bool) -> Signal:
        return self.holding(self.read()) if read else self

    def _changed(self, change: Callable[[Samples], Samples]) -> Signal:
        return replace(self, read=lambda: change(self.read()))
