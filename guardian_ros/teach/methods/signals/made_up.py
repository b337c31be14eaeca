"""Failures that are made from successes, so that a forest has something to tell them from."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Final

import numpy as np
from scipy import ndimage

from guardian_ros.core.timeline import Samples
from guardian_ros.core.timeline.signal import Numbers
from guardian_ros.judges.signals import symptoms
from guardian_ros.judges.signals.felt import Felt
from guardian_ros.judges.signals.sensor import Sensor

_MOST: Final = 10  # Successes that they are made from.
_WEAK: Final = 0.4
_BLURS: Final = (1 / 20, 1 / 40)  # Of the attempt's length.


def made_up_failures(successes: Sequence[Felt], sensors: Sequence[Sensor]) -> list[Felt]:
    """It hardly began; it was much weaker; what was sudden in the successes came gradually."""
    chosen, rng = successes[-_MOST:], np.random.default_rng(0)

    def changed(change: Callable[[Samples], Samples]) -> list[Felt]:
        return [Felt.of_tables([*map(change, felt.tables)], sensors) for felt in chosen]

    def with_noise(table: Samples, values: Numbers) -> Samples:
        """Without its noise, a forest would tell it by that."""
        lost = np.maximum(_noise(table) ** 2 - _noise(replace(table, values=values)) ** 2, 0)
        return replace(table, values=values + np.sqrt(lost) * rng.normal(size=values.shape))

    def blurred(share: float) -> list[Felt]:
        def blur(table: Samples) -> Samples:
            width = max(2, round(share * len(table.times)))
            return with_noise(table, ndimage.uniform_filter1d(table.values, width, axis=0))

        return changed(blur)

    found = changed(lambda table: table.rows(slice(2 + len(table.times) // 8)))
    found += changed(lambda table: with_noise(table, table.values * _WEAK))
    for gradual in map(blurred, _BLURS):
        if (_jumps(gradual) < _jumps(chosen) / 2).any():  # Otherwise nothing was sudden.
            found += gradual
    return found


def _noise(table: Samples) -> Numbers:
    """The deviation of the white noise that is as rough."""
    return symptoms.noise(table) / np.sqrt(12 / np.pi)


def _jumps(attempts: Sequence[Felt]) -> Numbers:
    return np.median([felt.extremes[2:].max(axis=0) for felt in attempts], axis=0)
