"""Measures of a signal that tell of its sensor and its driver, and not of how the attempt went.

Each takes a table whose times run from 0, and gives a value for each channel unless it says not.
"""

import re
from typing import Final

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from guardian_ros.core.timeline import Samples
from guardian_ros.core.timeline.signal import Numbers
from guardian_ros.judges.signals.band import phases_of
from guardian_ros.judges.signals.features import Layout

_NEIGHBOURS, _DEVIATIONS = 5, 5  # Of a Hampel filter, on each side.
_PARTS: Final = 7
_TURNS_OF_A_MOVEMENT: Final = 6
_FORCE: Final = re.compile(r"force|accel|^\|f\|$")


def jitter(table: Samples) -> Numbers:
    """The share of samples at which it turns round, beyond the few turns of a movement.

    White noise gives 0.67, and a filtered force sensor about 0.2.
    """
    steps = np.sign(np.diff(table.values, axis=0))
    turns = np.array([np.count_nonzero(np.diff(own[own != 0])) for own in steps.T])
    return (turns - _TURNS_OF_A_MOVEMENT) / len(steps)


def noise(table: Samples) -> Numbers:
    """Its roughness in the quietest part of the attempt."""
    bends = np.abs(np.diff(table.values, 2, axis=0))
    if not len(bends):
        return np.zeros(len(table.channels))
    parts = np.array_split(bends, np.clip(len(bends) // 20, 1, _PARTS))
    return np.min([part.mean(axis=0) for part in parts], axis=0)


def longest_hold_s(table: Samples) -> Numbers:
    """The longest time for which it kept exactly one value."""
    changed = np.diff(table.values, axis=0) != 0
    times = table.times
    return np.array([np.diff([0, *times[1:][own], times[-1]]).max() for own in changed.T])


def longest_gap_s(table: Samples) -> float:
    """Between two samples."""
    return float(np.diff(table.times).max())


def spikes(table: Samples) -> Numbers:
    """For each value, how far it stands out from those around it; 0 if it is in line with them."""
    padded = np.pad(table.values, ((_NEIGHBOURS, _NEIGHBOURS), (0, 0)), "reflect")
    windows = sliding_window_view(padded, 2 * _NEIGHBOURS + 1, axis=0)
    middle = np.median(windows, axis=-1)
    spread = np.median(np.abs(windows - middle[..., None]), axis=-1)
    return np.where(np.abs(table.values - middle) > _DEVIATIONS * spread, table.values - middle, 0)


def zeroed_at_s(table: Samples, floor: Numbers) -> float | None:
    """When all channels at once jumped to zero from an offset. `floor` is their usual noise."""
    noisy = floor > 0
    if noisy.sum() < 3:
        return None
    sizes = np.linalg.norm(table.values[:, noisy] / floor[noisy], axis=1) / np.sqrt(noisy.sum())
    before = np.minimum(sizes[:-1], sizes[0])
    jumps = np.flatnonzero((before > 10) & (sizes[1:] < before / 5))
    return float(table.times[jumps[0] + 1]) if len(jumps) else None


def peak_force(layout: Layout, table: Samples) -> Numbers:
    """The x, y and z of its largest change of force or acceleration; zeros if it has none."""
    axes = next((axes for name, axes in layout.vectors.items() if _FORCE.search(name)), None)
    if axes is None:
        return np.zeros(3)
    forces = phases_of(layout.curves(table))[:, axes]
    return forces[np.linalg.norm(forces, axis=1).argmax()]
