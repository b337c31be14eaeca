"""One attempt's signals, as a model reads them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from guardian_ros.core.errors import Undecided
from guardian_ros.core.timeline import Samples, Signal
from guardian_ros.core.timeline.signal import NO_SAMPLES, Numbers
from guardian_ros.judges.signals.band import phases_of
from guardian_ros.judges.signals.features import extremes_of, features_of
from guardian_ros.judges.signals.sensor import Sensor


@dataclass(frozen=True, eq=False)
class Felt:
    """The arrays hold the curves of all the signals side by side.

    Attributes:
        tables: Each signal, without repeated readings and unusual spikes.
        with_spikes: The same attempt with those spikes left in, if it had any.
        stepped: If samples were missing, the same attempt with a jump in place of each slope.
        doubt: Why it cannot be judged, if a signal is unlike what was taught.
    """

    tables: Sequence[Samples]
    phases: Numbers
    features: Numbers
    extremes: Numbers
    with_spikes: Felt | None = None
    stepped: Felt | None = None
    doubt: Undecided | None = None

    @classmethod
    def of(cls, signals: Sequence[Signal], sensors: Sequence[Sensor]) -> Felt:
        """Raises `Undecided` if a signal or a channel is missing or not finite."""
        have = {signal.name: signal for signal in signals}
        fresh, clean, doubt = [], [], None
        for sensor in sensors:
            signal = have.get(sensor.layout.name)
            table = sensor.trimmed(sensor.layout.table(signal.read() if signal else NO_SAMPLES))
            fresh.append(sensor.fresh(table))
            clean.append(sensor.without_spikes(fresh[-1]))
            doubt = doubt or sensor.doubt(table, clean[-1])
        stepped = [s.layout.stepped(table) for s, table in zip(sensors, clean, strict=True)]
        return replace(
            cls.of_tables(clean, sensors),
            with_spikes=None if fresh == clean else cls.of_tables(fresh, sensors),
            stepped=None if stepped == clean else cls.of_tables(stepped, sensors),
            doubt=doubt,
        )

    @classmethod
    def of_tables(cls, tables: Sequence[Samples], sensors: Sequence[Sensor]) -> Felt:
        curves = [s.layout.curves(table) for s, table in zip(sensors, tables, strict=True)]
        return cls(
            tables,
            np.hstack([*map(phases_of, curves)]),
            np.vstack([*map(features_of, curves)]),
            np.hstack([*map(extremes_of, curves)]),
        )

    @property
    def duration_s(self) -> float:
        return max(float(table.times[-1]) for table in self.tables)


def reach_of(successes: Sequence[Felt], sensors: Sequence[Sensor]) -> Numbers:
    """The `extremes` past which an attempt is unlike them. Few examples get a wider margin."""
    most = np.max([felt.extremes for felt in successes], axis=0)
    scale, first = most.max(axis=0), 0
    for layout in (sensor.layout for sensor in sensors):
        for axes in layout.vectors.values():  # Any axis may take a share of a force.
            scale[np.add(axes, first)] = scale[np.add(axes, first)].max()
        first += len(layout.curve_names)
    return np.maximum(most, scale / 8) * (2 + 10 / len(successes)) + 1e-9
