"""The signals of one attempt, in bounded memory however long it lasts."""

import array
import math
from collections.abc import Sequence
from typing import Final

import numpy as np

from guardian_ros.core.errors import Undecided
from guardian_ros.core.timeline import Samples, Signal
from guardian_ros.core.verdict import Fault
from guardian_ros.sensing.selection import EndSelector, StartSelector
from guardian_ros.sensing.signals.buffer import DOUBLED, Row, SignalBuffer
from guardian_ros.sensing.stamps import NS, Moment, Stamped

MAX_KEPT: Final = 8192
"""Samples of one signal. Past this, every other one goes, and so do half of those to come."""

_LAST_S: Final = 0.5  # The end is always kept at the full rate.


class _Kept:
    def __init__(self, buffer: SignalBuffer, start: Stamped[Row]) -> None:
        self.buffer, self.samples = buffer, [start]
        self.gap: tuple[int, int] | None = None
        self._stride, self._latest = 1, start.taken
        self._count = buffer.count - sum(s.taken > start.taken for s in buffer.samples)

    def collect(self, max_gap_s: float) -> None:
        buffer = self.buffer
        new = buffer.samples[self._count - buffer.count :] if buffer.count > self._count else ()
        for number, sample in enumerate(new, buffer.count - len(new)):
            if sample.taken - self._latest > max_gap_s * NS and not self.gap:
                self.gap = (self._latest, sample.taken)
            self._latest = sample.taken
            if number % self._stride == 0:
                self.samples.append(sample)
        self._count = buffer.count
        if len(self.samples) > MAX_KEPT:
            self.samples, self._stride = self.samples[::2], 2 * self._stride

    def fault(self, end: Stamped[Row]) -> Undecided | None:
        name = self.buffer.source.name
        if self.buffer.doubled >= self.samples[0].arrived.steady - _LAST_S:
            return Undecided(Fault.BAD_SIGNAL, f"Signal '{name}': {DOUBLED}")
        if self.gap and self.gap[1] <= end.taken:
            silent = f"was silent for {(self.gap[1] - self.gap[0]) / NS:.1f} s during the attempt"
            return Undecided(Fault.STALE_SIGNAL, f"Signal '{name}' {silent}.")
        return None

    def until(self, end: Stamped[Row]) -> list[Stamped[Row]]:
        since = max(self.samples[0].taken, end.taken - _LAST_S * NS)
        last = [s for s in self.buffer.samples if since < s.taken < end.taken]
        before = last[0].taken if last else end.taken
        return [self.samples[0], *(s for s in self.samples[1:] if s.taken < before), *last, end]


class SignalCollector:
    """Call `update` often, and at least once in `MAX_BUFFERED` samples."""

    def __init__(
        self, buffers: Sequence[SignalBuffer], start: StartSelector, max_gap_s: float
    ) -> None:
        self.start = start
        self._buffers, self._max_gap_s = buffers, max_gap_s
        self._kept: dict[str, _Kept] = {}

    def update(self, now: Moment) -> None:
        self.start.update(now)
        if self.start.settled and not self._kept:
            chosen = self.start.chosen
            self._kept = {
                b.source.name: _Kept(b, chosen[b.source.name])
                for b in self._buffers
                if b.source.name in chosen
            }
        for kept in self._kept.values():
            kept.collect(self._max_gap_s)

    def lost(self, now: Moment) -> bool:
        """Whether a required signal has a gap, or lacks its start though it now works."""
        if any(kept.gap and kept.buffer.source.required for kept in self._kept.values()):
            return True
        faults = [buffer.health(now, self._max_gap_s).fault for buffer in self.start.lacking]
        return bool(faults) and not any(faults)

    def signals(self, end: EndSelector, origin: int) -> tuple[Signal, ...]:
        """Each from its start to its end, in seconds from the stamp `origin`.

        Raises:
            Undecided: A required signal fell silent on the way, or has two publishers.
        """
        found = []
        for name, kept in self._kept.items():
            if (last := end.chosen.get(name)) is None:
                continue
            fault = kept.fault(last)
            if fault is None:
                found.append(signal_of(kept.buffer, kept.until(last), origin))
            elif kept.buffer.source.required:
                raise fault
        return tuple(found)


def signal_of(buffer: SignalBuffer, rows: list[Stamped[Row]], origin: int) -> Signal:
    """The table is made when it is read, off the verifier's lock."""
    channels, frame_id = tuple(buffer.channels), buffer.frame_id

    def read() -> Samples:
        width, gap = len(channels), array.array("d", [math.nan])
        data = b"".join(
            row.value if len(row.value) == width else row.value + gap * (width - len(row.value))
            for row in rows
        )
        times = np.array([row.taken - origin for row in rows]) / NS
        return Samples(channels, times, np.frombuffer(data).reshape(len(rows), -1), frame_id)

    return Signal(buffer.source.name, read, buffer.has_moved)
