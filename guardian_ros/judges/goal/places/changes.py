"""The separate things that changed between two pictures."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from guardian_ros.judges.goal.places.fixture import Pair
from guardian_ros.judges.goal.places.pictures import FAINT, Array, difference, grown, length
from guardian_ros.judges.goal.seeing.appearance import Mask

_GAP = 2  # Pixels. Pieces that are nearer than twice this are one thing.
_RING = 4
_NOISE = 4  # Times the median pixel's change.
_SPECK = 12


@dataclass(frozen=True, eq=False)
class Change:
    """One connected area.

    Attributes:
        points: Its pixels, shape (pixels, 2).
        strengths: How much each changed.
        reaches_in: Whether it is joined to the edge of the picture, as an arm or a hand is.
        arrived: Whether it stands out more at the end than at the start.
        tones: Its usual tone at the start, and at the end.
    """

    points: Array
    strengths: Array
    reaches_in: bool
    arrived: bool
    tones: Array

    @property
    def area(self) -> int:
        return len(self.points)

    @functools.cached_property
    def centre(self) -> Array:
        return self.points.mean(axis=0)

    def share(self, mask: Mask) -> float:
        """Of its pixels, those in `mask`."""
        return float(mask[tuple(self.points.T)].mean())

    def mask(self, shape: tuple[int, ...]) -> Mask:
        mask = np.zeros(shape, bool)
        mask[tuple(self.points.T)] = True
        return mask


def strengths_of(pair: Pair) -> Array:
    """How much each pixel changed. If the fixture slid, neither it nor the table has changed."""
    found = difference(pair.start, pair.end)
    if pair.unshifted is not None:
        found = np.minimum(found, difference(pair.start, pair.unshifted))
    return found * pair.shown


def noticed(strengths: Array) -> Mask:
    return strengths > max(FAINT, _NOISE * float(np.median(strengths[::4, ::4])))


def changes_in(pair: Pair, strengths: Array, changed: Mask) -> Iterator[Change]:
    changed = grown(ndimage.minimum_filter(changed, 2), 1) & changed  # Without lines and specks.
    labels = ndimage.label(grown(changed, _GAP))[0]
    edge = ~ndimage.minimum_filter(pair.shown, 5, mode="constant")
    for number, box in enumerate(ndimage.find_objects(labels), start=1):
        rows, columns = near = tuple(slice(max(0, s.start - _RING), s.stop + _RING) for s in box)
        whole = labels[near] == number
        own = whole & changed[near]
        if own.sum() < _SPECK:
            continue
        ring, arrived = grown(whole, _RING) & ~whole, True
        if ring.any():
            around = np.median(pair.end[near][ring], axis=0)
            before, after = (length(t[near][own] - around).mean() for t in (pair.start, pair.end))
            arrived = bool(after > before)
        points = np.argwhere(own) + np.array([rows.start, columns.start])
        reaches_in = bool((own & edge[near]).sum() > _SPECK)
        usual = np.array([np.median(t[near][own][::4], axis=0) for t in (pair.start, pair.end)])
        yield Change(points, strengths[near][own], reaches_in, arrived, usual)
