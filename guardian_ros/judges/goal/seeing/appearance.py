"""What is seen of one frame: its shapes, from the encoder, and its colours, from the pixels.

The encoder tells shapes apart well and colours poorly, and misses a thing of a few pixels. So
colours are kept apart, on a finer grid.
"""

import functools
from dataclasses import dataclass
from typing import Any, Final, Literal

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

    @functools.cached_property
    def patches(self) -> dict[Aspect, Floats]:
        """Each aspect's values, row by row."""
        return {"shape": _shape_patches(self), "colour": _colour_patches(self.colours)}

    def shows(self, places: Floats) -> Mask:
        return np.all((places >= self.visible[0]) & (places <= self.visible[1]), axis=-1)


@functools.cache
def grid(count: int) -> Floats:
    """The centres of the patches of a square grid, each (x, y) in fractions, row by row."""
    side = round(count**0.5)
    places = ((np.indices((side, side))[::-1].reshape(2, -1).T + 0.5) / side).astype(np.float32)
    places.flags.writeable = False
    return places


def colour_map(picture: Pixels, gain: Floats) -> Floats:
    """Red against green, yellow against blue, and lightness, which shadows change and counts less.

    Args:
        gain: What red, green and blue are multiplied by, to undo a change of lighting.

    Returns:
        Shape (MAP_SIDE, MAP_SIDE, 3).
    """
    small = Image.fromarray(picture).resize((MAP_SIDE, MAP_SIDE), Image.Resampling.BOX)
    red, green, blue = (np.asarray(small)[..., n] * np.float32(gain[n]) for n in range(3))
    total = red + green + blue + 60  # Near black, a colour is mostly noise.
    axes = ((red - green) / total, 0.58 * (red + green - 2 * blue) / total, np.log(total) / 4)
    return np.stack(axes, axis=2, dtype=np.float32)


def _shape_patches(frame: Appearance) -> Floats:
    """Each with its mean colour, or a blue block that stays would be like the red one that goes."""
    side = round(len(frame.shape) ** 0.5)
    rows = frame.colours.reshape(side, MAP_SIDE // side, -1).mean(axis=1)
    return np.hstack([frame.shape, rows.reshape(side**2, -1, 3).mean(axis=1)])


def _colour_patches(colours: Floats) -> Floats:
    """Each colour with those around it, which tell a block in a bowl from one beside it.

    Of each four neighbours, the one that stands out most is kept, so a small thing is not lost.
    """
    blurs, side = _blurs(), MAP_SIDE // 4
    blurred = blurs @ np.ascontiguousarray(colours.transpose(2, 0, 1)) @ blurs.swapaxes(2, 3)
    fours = blurred.reshape(-1, 3, side, 2, side, 2).transpose(0, 1, 3, 5, 2, 4)
    fours = fours.reshape(-1, 3, 4, side**2)
    vivid = np.square(fours[0] - fours[1]).sum(axis=0).argmax(axis=0)
    weights = np.array(_SURROUNDINGS, np.float32)[:, 1:, None]
    values = (weights * fours[:, :, vivid, np.arange(side**2)]).reshape(-1, side**2).T
    return np.hstack([values, _PLACE * grid(len(values))])


@functools.cache
def _blurs() -> Floats:
    """For each of the surroundings, the matrix that halves a column of the map and blurs it."""
    halving = np.repeat(np.eye(MAP_SIDE // 2), 2, axis=1) / 2
    found = [ndimage.gaussian_filter1d(halving, r / 2, 0, truncate=2.5) for r, _ in _SURROUNDINGS]
    return np.array(found, np.float32)[:, None]


def changed_pixels(start: Floats, end: Floats) -> Mask:
    """Where two colour maps differ.

    A camera that trembles by a pixel changes every edge, but leaves each colour close by.
    """

    def gained(before: Floats, after: Floats) -> Floats:
        low, high = (nearby(extreme, before, 1) for extreme in (np.minimum, np.maximum))
        return np.square(after - np.minimum(np.maximum(after, low), high)) @ np.ones(3, np.float32)

    return np.maximum(gained(start, end), gained(end, start)) > _CHANGED**2


def nearby(extreme: np.ufunc, picture: NDArray[Any], reach: int) -> NDArray[Any]:
    """Each pixel's `extreme` within `reach`, as SciPy's filters give it, but five times as fast."""
    for _ in range(2):
        given, picture = picture, picture.copy("K")
        for step in range(1, reach + 1):
            extreme(picture[step:], given[:-step], out=picture[step:])
            extreme(picture[:-step], given[step:], out=picture[:-step])
        picture = picture.swapaxes(0, 1)
    return picture
