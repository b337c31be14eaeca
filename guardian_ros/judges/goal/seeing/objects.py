"""Tells an object's changes from the robot's, by the pixels of a fixed camera.

An arm reaches in from the edge of the picture, so its changes are joined to that edge.
"""

import numpy as np
from scipy import ndimage

from guardian_ros.judges.goal.seeing.appearance import Mask
from guardian_ros.runtimes.export.checkpoint import Floats

_AROUND = np.ones((3, 3))
_RING = 7


def apart_from_edge(changed: Mask) -> Mask:
    labels = ndimage.label(changed, _AROUND)[0]
    return changed & ~np.isin(labels, [labels[0], labels[-1], labels[:, 0], labels[:, -1]])


def arrived(changed: Mask, start: Floats, end: Floats) -> Mask:
    """The changed areas that stand out more at the end than at the start. Others were vacated.

    Args:
        start, end: Colour maps.
    """
    labels, count = ndimage.label(changed, _AROUND)
    rings = np.where(changed, 0, ndimage.maximum_filter(labels, _RING))
    found = np.zeros_like(changed)
    for number in np.intersect1d(rings, range(1, count + 1)):
        area, around = labels == number, np.median(end[rings == number], axis=0)
        before, after = (np.abs(frame[area] - around).sum() for frame in (start, end))
        found[area] = after > before
    return found


def at(pixels: Mask, places: Floats) -> Mask:
    columns, rows = (places * len(pixels)).astype(int).T
    return pixels[rows, columns]
