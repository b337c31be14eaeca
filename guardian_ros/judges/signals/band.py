"""Where the successes' curves run, and how far an attempt strays from there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np
from scipy import ndimage

from guardian_ros.core.timeline.signal import Numbers

PHASES: Final = 64
"""An attempt is cut into this many parts, so that a slow one can be laid over a quick one."""

_SLACK: Final = 5  # Phases by which something may come early or late.


def phases_of(curves: Numbers) -> Numbers:
    """Shape (PHASES, curves)."""
    smooth = ndimage.uniform_filter1d(curves, max(1, len(curves) // PHASES), axis=0)
    return smooth[np.linspace(0, len(curves) - 1, PHASES).round().astype(int)]


@dataclass(frozen=True, eq=False)
class Band:
    """Each array has the shape (PHASES, curves)."""

    middle: Numbers
    spread: Numbers

    @classmethod
    def around(cls, successes: Sequence[Numbers]) -> Band:
        """From each success's `phases_of`."""
        middle, spread = np.mean(successes, axis=0), np.std(successes, axis=0, ddof=1)
        # Few examples agree by chance here and there, and a channel at rest may not vary at all.
        least = np.median(spread, axis=0) + 0.02 * np.ptp(middle, axis=0) + 1e-6
        return cls(middle, np.maximum(ndimage.uniform_filter1d(spread, _SLACK, axis=0), least))

    def straying(self, phases: Numbers) -> Numbers:
        """In spreads: how far it is from the band, or the band from it, whichever is more."""
        apart = np.maximum(_outside(phases, self.middle), _outside(self.middle, phases))
        return apart / self.spread

    def distances(self, phases: Numbers) -> Numbers:
        """How far it strays where every success does something, and how far at worst anywhere."""
        straying = self.straying(phases)
        return np.array([np.sqrt(np.average(straying**2, weights=self.weights)), straying.max()])

    @property
    def weights(self) -> Numbers:
        return (self.middle / self.spread) ** 2 + 1e-9


def _outside(curves: Numbers, around: Numbers) -> Numbers:
    low = ndimage.minimum_filter1d(around, 2 * _SLACK + 1, axis=0)
    high = ndimage.maximum_filter1d(around, 2 * _SLACK + 1, axis=0)
    return np.maximum(np.maximum(low - curves, curves - high), 0)
