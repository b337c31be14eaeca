"""One signal of a watched attempt, in bounded memory however long it lasts."""

import collections
import itertools
import threading
from collections.abc import Iterable
from typing import Final

import numpy as np

from guardian_ros.core.errors import InputError
from guardian_ros.core.timeline import Samples
from guardian_ros.core.timeline.signal import Numbers
from guardian_ros.sensing.signals.collector import MAX_KEPT

_LAST_S: Final = 0.5  # The end is always kept at the full rate.

_Row = tuple[float, Numbers]


class SignalLog:
    """It is thinned as the node thins a signal. One thread may add while another reads."""

    def __init__(self, name: str, channels: tuple[str, ...]) -> None:
        self._name, self._channels = name, channels
        self._lock = threading.Lock()
        self._recent: collections.deque[_Row] = collections.deque(maxlen=MAX_KEPT)
        self._thinned: list[_Row] = []
        self._count, self._stride = 0, 1

    def add(self, samples: Samples) -> None:
        """Samples that are no newer than those it holds are left out, so windows may overlap.

        Raises:
            InputError: The channels have changed.
        """
        if sorted(samples.channels) != sorted(self._channels):
            raise InputError(
                f"Signal '{self._name}' had the channels {list(self._channels)}, and now has "
                f"{list(samples.channels)}."
            )
        values = samples.values[:, [samples.channels.index(name) for name in self._channels]]
        with self._lock:
            new = samples.times > (self._recent[-1][0] if self._recent else -np.inf)
            for time_s, row in zip(samples.times[new].tolist(), values[new], strict=True):
                self._recent.append((time_s, row.copy()))
                if self._count % self._stride == 0:
                    self._thinned.append(self._recent[-1])
                self._count += 1
                if len(self._thinned) > MAX_KEPT:
                    self._thinned, self._stride = self._thinned[::2], 2 * self._stride

    def since(self, time_s: float) -> Samples:
        """From the sample that held at `time_s`, at the full rate."""
        with self._lock:
            rows = self._after(time_s)
            if len(rows) < len(self._recent):
                rows.insert(0, self._recent[-len(rows) - 1])
        return self._table(rows)

    def whole(self) -> Samples:
        with self._lock:
            last = self._after(self._recent[-1][0] - _LAST_S)
            rows = [row for row in self._thinned if row[0] < last[0][0]] + last
        return self._table(rows)

    def _after(self, time_s: float) -> list[_Row]:
        return list(itertools.takewhile(lambda row: row[0] > time_s, reversed(self._recent)))[::-1]

    def _table(self, rows: Iterable[_Row]) -> Samples:
        times, values = zip(*rows, strict=True)
        return Samples(self._channels, np.array(times), np.array(values))
