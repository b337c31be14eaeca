"""The demonstrations' frames over time, and where among them an attempt is now."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np
from numpy.typing import NDArray

from guardian_ros.runtimes.export.checkpoint import Floats
from guardian_ros.runtimes.patch_encoder import GRID

SCALE: Final = 127
"""What patches, which have unit length, are multiplied by to be stored in 8 bits."""

_CELLS = 4
_NEIGHBOURS = 4
_FASTEST = 3.0  # Times a demonstration's speed.
_MEMORY_S = 0.9  # Older frames count for less and less in finding the place.
_JUMP = 1.0  # What it costs to go back or skip ahead, as a retry does.
_HASTE = 0.1  # What each second costs that is gained on a demonstration, or lost.
_FEW, _MANY = 8, 48


@dataclass(frozen=True, eq=False)
class Lens:
    """Reduces one camera's features to patches, and the patches to an outline of the frame."""

    mean: Floats
    axes: Floats
    outline_axes: Floats

    def patches(self, features: Floats) -> Floats:
        reduced = (features - self.mean) @ self.axes
        return reduced / (np.linalg.norm(reduced, axis=-1, keepdims=True) + 1e-6)

    def outline(self, patches: Floats) -> Floats:
        return pooled(patches) @ self.outline_axes


def pooled(patches: Floats) -> Floats:
    """The means of a few large cells, in one row."""
    side = GRID // _CELLS
    return patches.reshape(_CELLS, side, _CELLS, side, -1).mean(axis=(1, 3)).ravel()


@dataclass(frozen=True, eq=False)
class Route:
    """One demonstration.

    Attributes:
        times: Evenly spaced, from 0.
        outlines: Shape (times, components), of all cameras together.
        patches: Shape (cameras, times, patches, components).
    """

    times: Floats
    outlines: Floats
    patches: NDArray[np.int8]


class Follower:
    """Lays an attempt over each route, by dynamic time warping that sees only the past.

    Args:
        start: Each camera's patches at the attempt's start.
    """

    def __init__(self, routes: Sequence[Route], start: Sequence[Floats]) -> None:
        self._routes, self._start = routes, start
        self._costs = [np.minimum(np.arange(len(route.times)), _JUMP) for route in routes]
        self._last: tuple[object, object, list[float]] = (None, None, [])

    def step(
        self, patches: Sequence[Floats], outline: Floats, passed_s: float, shown: NDArray[np.bool_]
    ) -> tuple[float, list[float]]:
        """The share of the way that is done, and three measures of oddness for each camera.

        Args:
            shown: For each camera and patch, whether a camera that was nudged still sees it.
        """
        kept = np.exp(-passed_s / _MEMORY_S)
        for number, (route, cost) in enumerate(zip(self._routes, self._costs, strict=True)):
            before = np.full_like(cost, cost.min() + _JUMP)
            for ahead, ahead_s in enumerate(route.times):
                if ahead > 1 and ahead_s > _FASTEST * passed_s + 0.01:
                    break
                moved = cost[: len(cost) - ahead] + _HASTE * abs(ahead_s - passed_s)
                np.minimum(before[ahead:], moved, out=before[ahead:])
            now = np.linalg.norm(route.outlines - outline, axis=1)
            self._costs[number] = now + kept * before
        best = np.argsort([cost.min() for cost in self._costs])[:_NEIGHBOURS]
        places = [(self._routes[n], int(self._costs[n].argmin())) for n in best]
        share = float(np.mean([route.times[at] / route.times[-1] for route, at in places]))
        if patches is not self._last[0] or places != self._last[1]:  # Or else nothing has moved.
            each = (self._oddness(n, own, places, shown[n]) for n, own in enumerate(patches))
            self._last = patches, places, [measure for three in each for measure in three]
        return share, self._last[2]

    def _oddness(
        self, camera: int, own: Floats, places: list[tuple[Route, int]], shown: NDArray[np.bool_]
    ) -> tuple[float, float, float]:
        """A small thing that is new, a large one, and one that is missing.

        What was there from the start, such as a stray object, is neither.
        """
        near = [route.patches[camera, max(0, at - 1) : at + 2] for route, at in places]
        memory = _floats(np.concatenate(near).reshape(-1, own.shape[1]))
        new = np.minimum(_distances(own, memory), _distances(own, self._start[camera]))
        missing = []
        for route, at in places:
            theirs, their_start = (_floats(route.patches[camera, n]) for n in (at, 0))
            lacking = np.minimum(_distances(theirs, own), _distances(theirs, their_start))
            missing.append(_worst(lacking * shown, _FEW))
        return _worst(new * shown, _FEW), _worst(new * shown, _MANY), min(missing)


def _distances(wanted: Floats, patches: Floats) -> Floats:
    """To the nearest of `patches`. All have unit length, which makes it quick."""
    return np.sqrt((2 - 2 * (wanted @ patches.T).max(axis=1)).clip(0))


def _floats(stored: NDArray[np.int8]) -> Floats:
    return np.divide(stored, SCALE, dtype=np.float32)


def _worst(values: Floats, count: int) -> float:
    return float(np.sort(values)[-count:].mean())
