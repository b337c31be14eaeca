"""What is seen of one frame: its shapes, from the encoder, and its colours, from the pixels.

The encoder tells shapes apart well and colours poorly, and misses a thing of a few pixels. So
colours are kept apart, on a finer grid.
"""

from dataclasses import dataclass
from typing import Final, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from guardian_ros.core.pixels import Pixels
from guardian_ros.runtimes.export.checkpoint import Floats

Aspect = Literal["shape", "colour"]
ASPECTS: Final[tuple[Aspect, ...]] = ("shape", "colour")
Mask = NDArray[np.bool_]

MAP_SIDE: Final = 112

_SURROUNDINGS = ((0.6, 2.0), (3.5, 3.0), (7.0, 3.0))  # Each blur's radius, and its weight.
_PLACE = 0.3  # What it counts for that a colour is a whole picture away.
_CHANGED = 0.06  # The distance between two colours that noise and soft shadows stay under.


@dataclass(frozen=True, eq=False)
class Appearance:
    """Attributes:
    shape: Each patch's features, of unit length, row by row: shape (patches, components).
    colours: See `colour_map`.
    visible: The corners, each (x, y), of the part that a moved camera still sees.
    """

    shape: Floats
    colours: Floats
    visible: Floats

    def shows(self, places: Floats) -> Mask:
        return np.all((places >= self.visible[0]) & (places <= self.visible[1]), axis=-1)


def grid(count: int) -> Floats:
    """The centres of the patches of a square grid, each (x, y) in fractions, row by row."""
    side = round(count**0.5)
    return ((np.indices((side, side))[::-1].reshape(2, -1).T + 0.5) / side).astype(np.float32)


def colour_map(picture: Pixels, gain: Floats) -> Floats:
    """Red against green, yellow against blue, and lightness, which shadows change and counts less.

    Args:
        gain: What red, green and blue are multiplied by, to undo a change of lighting.

    Returns:
        Shape (MAP_SIDE, MAP_SIDE, 3).
    """
    small = Image.fromarray(picture).resize((MAP_SIDE, MAP_SIDE), Image.Resampling.BOX)
    red, green, blue = (np.asarray(small, np.float32) * gain).transpose(2, 0, 1)
    total = red + green + blue + 60  # Near black, a colour is mostly noise.
    axes = ((red - green) / total, 0.58 * (red + green - 2 * blue) / total, np.log(total) / 4)
    return np.stack(axes, axis=2, dtype=np.float32)


def shape_patches(frame: Appearance) -> Floats:
    """Each with its mean colour, or a blue block that stays would be like the red one that goes."""
    side = round(len(frame.shape) ** 0.5)
    cells = frame.colours.reshape(side, MAP_SIDE // side, side, MAP_SIDE // side, 3)
    return np.hstack([frame.shape, cells.mean(axis=(1, 3)).reshape(-1, 3)])


def colour_patches(colours: Floats) -> Floats:
    """Each colour with those around it, which tell a block in a bowl from one beside it.

    Of each four neighbours, the one that stands out most is kept, so a small thing is not lost.
    """
    half = (colours[::2, ::2] + colours[1::2, ::2] + colours[::2, 1::2] + colours[1::2, 1::2]) / 4
    blurs = [
        weight * ndimage.gaussian_filter(half, (radius / 2, radius / 2, 0), truncate=2.5)
        for radius, weight in _SURROUNDINGS
    ]
    side = len(half) // 2
    fours = np.concatenate(blurs, axis=2).reshape(side, 2, side, 2, -1).swapaxes(1, 2)
    fours = fours.reshape(side**2, 4, -1)
    own, around = (fours[..., 3 * n : 3 * n + 3] / _SURROUNDINGS[n][1] for n in (0, 1))
    values = fours[np.arange(side**2), np.square(own - around).sum(axis=2).argmax(axis=1)]
    return np.hstack([values, _PLACE * grid(len(values))])


def changed_pixels(start: Floats, end: Floats) -> Mask:
    """Where two colour maps differ.

    A camera that trembles by a pixel changes every edge, but leaves each colour close by.
    """

    def gained(before: Floats, after: Floats) -> Floats:
        low, high = (f(before, (3, 3, 1)) for f in (ndimage.minimum_filter, ndimage.maximum_filter))
        return np.square(after - after.clip(low, high)).sum(axis=2)

    return np.maximum(gained(start, end), gained(end, start)) > _CHANGED**2
