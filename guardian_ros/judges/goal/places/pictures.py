"""Pictures as tones, in which a change of light is only an offset.

A point is (row, column), in pixels. A transform is a 3 x 3 matrix that takes a point of the picture
that is wanted to the same point in the picture that there is.
"""

from collections.abc import Sequence
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from guardian_ros.core.pixels import Pixels
from guardian_ros.judges.goal.seeing.appearance import Mask, nearby

Array = NDArray[Any]

FAINT: Final = 0.09
"""The difference of tones that noise and compression stay under."""

_BLACK = 16  # Near black, a ratio is mostly noise.
_DIM, _SAME_HUE, _DEEPEST_SHADOW = 4, 0.09, 1.2
_BLUR = 0.6
_LIGHT_SAMPLES = 48  # Along the picture.


def resized(frame: Pixels, shape: Sequence[int]) -> Array:
    small = Image.fromarray(frame).resize((shape[1], shape[0]), Image.Resampling.BILINEAR)
    return ndimage.gaussian_filter(np.asarray(small, np.float32), (_BLUR, _BLUR, 0))


def tones(picture: Array, like: Array | None = None) -> Array:
    """The logarithm of each colour, in the light of the tones `like`.

    The light may differ in colour, and from one side of the picture to the other.
    """
    if like is None:
        return np.log(picture + _BLACK)
    step = max(1, max(picture.shape) // _LIGHT_SAMPLES)
    rows, columns = (np.linspace(-1, 1, n, dtype=np.float32) for n in picture.shape[:2])
    down, across = np.meshgrid(rows[::step], columns[::step], indexing="ij")
    terms = np.stack([np.ones_like(down), down, across], axis=2).reshape(-1, 3)
    then = colours(like[::step, ::step])
    ratios = np.log((then + 1) / (picture[::step, ::step] + 1)).reshape(-1, 3)
    plane = np.vstack([np.median(ratios, axis=0), np.zeros((2, 3))])
    for spread in (0.2, 0.1, 0.05, 0.03):
        weighted = terms.T / (1 + np.square((ratios - terms @ plane) / spread).sum(axis=1)) ** 2
        plane = np.linalg.solve(weighted @ terms + 1e-6 * np.eye(3), weighted @ ratios)
    level, per_row, per_column = plane.astype(np.float32)
    gain = np.exp(level + rows[:, None, None] * per_row) * np.exp(columns[:, None] * per_column)
    return np.log(picture * gain + _BLACK)


def colours(toned: Array) -> Array:
    return (np.exp(toned.astype(np.float32)) - _BLACK).clip(0)


def length(differences: Array) -> Array:
    """Of each pixel's difference of tones."""
    return np.sqrt(np.einsum("...c,...c->...", differences, differences) / 3)


def difference(one: Array, other: Array) -> Array:
    """How much each pixel differs. An edge that has moved by a pixel does not."""
    return np.maximum(length(excess(one, other)), length(excess(other, one)))


def excess(seen: Array, expected: Array, slack: float = 1.0) -> Array:
    """What is left of `seen - expected` if each pixel may be `slack` pixels out of place."""
    bounds = []
    for extreme in (np.minimum, np.maximum):
        bound = expected
        for done in range(int(np.ceil(slack))):
            near = nearby(extreme, bound, 1)
            bound = near if slack - done >= 1 else bound + (slack - done) * (near - bound)
        bounds.append(bound)
    return seen - np.minimum(np.maximum(seen, bounds[0]), bounds[1])


def shaded(one: Array, other: Array) -> Mask:
    """The pixels that have kept their hue, as under a shadow."""
    start, end = colours(one) + _DIM, colours(other) + _DIM
    ratios = length(end) / length(start)
    turned = length(end / ratios[..., None] - start) / length(start)
    return (turned < _SAME_HUE) & (np.abs(np.log(ratios)) < _DEEPEST_SHADOW)


def warped(picture: Array, transform: Array, shape: Sequence[int] | Array) -> Array:
    """Past the picture, its edge is repeated."""
    if picture.shape[:2] == tuple(shape) and np.allclose(transform, np.eye(3)):
        return picture.astype(np.float32)
    if picture.ndim == 3:
        return np.stack([warped(own, transform, shape) for own in picture.transpose(2, 0, 1)], 2)
    return ndimage.affine_transform(
        picture.astype(np.float32), transform, output_shape=tuple(shape), order=1, mode="nearest"
    )


def shifted(by: Array | Sequence[float], scale: float = 1.0) -> Array:
    return np.array([[scale, 0, by[0]], [0, scale, by[1]], [0, 0, 1]])


def moved(points: Array, transform: Array) -> Array:
    return points @ transform[:2, :2].T + transform[:2, 2]


def grown(mask: Mask, pixels: float) -> Mask:
    return ndimage.maximum_filter(mask, 2 * round(pixels) + 1)


def middle(mask: Mask) -> Array:
    return np.argwhere(mask).mean(axis=0)


def within(boxes: Sequence[Sequence[float]], shape: Sequence[int]) -> Mask:
    """Each box is left, top, right and bottom, in fractions of the picture."""
    mask = np.zeros(tuple(shape), bool)
    for box in boxes:
        left, top, right, bottom = np.rint(np.multiply(box, [*shape[::-1]] * 2)).astype(int)
        mask[top:bottom, left:right] = True
    return mask
