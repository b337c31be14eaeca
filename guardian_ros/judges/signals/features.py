"""A signal as curves on an even grid, and as a fixed list of numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Final

import numpy as np

from guardian_ros.core.errors import Undecided
from guardian_ros.core.timeline import Samples
from guardian_ros.core.timeline.signal import Numbers
from guardian_ros.core.verdict import Fault

MOST_HZ: Final = 100.0

_PARTS: Final = 7
_LEAST_POINTS, _MOST_POINTS = 28, 2000
_FULL_RATE: Final = 0.95
_EDGE_S: Final = 0.05


@dataclass(frozen=True)
class Layout:
    """How one signal was taught. A live one is brought to this rate, whatever its own."""

    name: str
    channels: Sequence[str]
    rate_hz: float

    @property
    def vectors(self) -> dict[str, list[int]]:
        """Each three channels that end in x, y and z, by the name of their magnitude."""
        places = {_plain(channel): n for n, channel in enumerate(self.channels)}
        stems = [
            c[:-1] for c in places if c.endswith("x") and {f"{c[:-1]}y", f"{c[:-1]}z"} <= {*places}
        ]
        return {
            f"|{stem.rstrip('_.') or 'xyz'}|": [places[stem + a] for a in "xyz"] for stem in stems
        }

    @property
    def curve_names(self) -> list[str]:
        return [*self.channels, *self.vectors]

    def points(self, duration_s: float) -> int:
        """How many samples are looked at, of an attempt that lasts so long."""
        return min(round(duration_s * self.rate_hz) + 1, _MOST_POINTS)

    def thinned(self, table: Samples) -> Samples:
        """A faster signal, at about the rate of teaching."""
        points = max(self.points(table.times[-1]), _LEAST_POINTS)
        if len(table.times) < 1.5 * points:
            return table
        grid = np.linspace(0, table.times[-1], points)
        return table.rows(np.unique(np.searchsorted(table.times, grid)))

    def stepped(self, table: Samples) -> Samples:
        """A slower signal at the rate of teaching, with each reading held until the next."""
        points = self.points(table.times[-1])
        if len(table.times) > _FULL_RATE * points:
            return table
        grid = np.linspace(0, table.times[-1], points)
        return replace(table.rows(np.searchsorted(table.times, grid, "right") - 1), times=grid)

    def curves(self, table: Samples) -> Numbers:
        """Shape (points, curves). Each is less its first value, so a sensor's offset is gone."""
        times = table.times
        grid = np.linspace(0, times[-1], max(self.points(times[-1]), _LEAST_POINTS))
        places = np.interp(grid, times, numbers := np.arange(len(times)))
        if len(times) > _FULL_RATE * len(grid):  # Between two samples, a jump would be halved.
            places = places.round()
        curves = np.column_stack([np.interp(places, numbers, own) for own in table.values.T])
        curves -= np.median(curves[grid <= min(_EDGE_S, grid[-1] / 20)], axis=0)
        sizes = [np.linalg.norm(curves[:, axes], axis=1) for axes in self.vectors.values()]
        return np.column_stack([curves, *sizes])

    def table(self, samples: Samples) -> Samples:
        """The taught channels in their order, with times from 0.

        Raises:
            Undecided: A taught channel is missing or not finite.
        """
        have, wanted = [*map(_plain, samples.channels)], [*map(_plain, self.channels)]
        # A data set says "elbow" or "elbow.pos" where a JointState says "elbow.position".
        have = [
            c
            if c in wanted
            else next((w for w in wanted if c == f"{w.removesuffix('.pos')}.position"), c)
            for c in have
        ]
        # A wrench's order is the same under any names. That of joints is not.
        in_order = len(have) == 1 or not any(c.endswith(".position") for c in have + wanted)
        if in_order and len(have) == len(wanted) and not {*have} & {*wanted}:
            have = wanted
        if not samples.channels or len(samples.times) < 2 or not np.ptp(samples.times):
            raise Undecided(
                Fault.STALE_SIGNAL, f"Signal '{self.name}' has no samples for this attempt."
            )
        if missing := [c for c in self.channels if _plain(c) not in have]:
            raise Undecided(
                Fault.BAD_SIGNAL,
                f"Signal '{self.name}' lacks {', '.join(missing[:4])}, which the judge was taught. "
                f"It has: {', '.join(samples.channels)}.",
            )
        values = samples.values[:, [have.index(c) for c in wanted]]
        if not np.isfinite(values).all():
            raise Undecided(
                Fault.BAD_SIGNAL, f"Signal '{self.name}' has values that are not finite."
            )
        times = samples.times - samples.times[0]
        return replace(samples, channels=tuple(self.channels), times=times, values=values)


def _plain(channel: str) -> str:
    return "_".join(channel.lower().split())


def extremes_of(curves: Numbers) -> Numbers:
    """Shape (4, curves): how far each rose and fell from its start, and how far in one step."""
    steps = np.diff(curves, axis=0)
    return np.array(
        [curves.max(axis=0), -curves.min(axis=0), steps.max(axis=0), -steps.min(axis=0)]
    )


def features_of(curves: Numbers) -> Numbers:
    """Shape (curves, features): each part's mean and spread, the extremes, steps and the end."""
    parts, count = np.array_split(curves, _PARTS), len(curves)
    reach = max(2, count // 20)
    steps, slopes = np.diff(curves, axis=0), curves[reach:] - curves[:-reach]
    high, low, end = curves.max(axis=0), curves.min(axis=0), curves[-reach:].mean(axis=0)
    return np.column_stack(
        [
            *(part.mean(axis=0) for part in parts),
            *(part.std(axis=0) for part in parts),
            *(high, low, end, high - end, end - low, np.abs(end) / (np.maximum(high, -low) + 1e-9)),
            *(steps.max(axis=0), steps.min(axis=0), slopes.max(axis=0), slopes.min(axis=0)),
            *(np.abs(values).argmax(axis=0) / count for values in (curves, steps)),
        ]
    )
