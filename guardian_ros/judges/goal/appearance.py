"""What the cues see of one frame: its shapes, from the encoder, and its colours, from the pixels.

The encoder tells shapes apart well and colours poorly, so the two are kept as separate cues.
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

MAP_SIDE: Final = 112

_COLOUR_GRID = 32
_SURROUNDINGS = ((0.6, 1.0), (2.0, 1.5), (4.0, 1.5))  # Each blur's radius, and its weight.


@dataclass(frozen=True, eq=False)
class Appearance:
    """Patches are on a square grid, row by row.

    Attributes:
        shape: Each patch's features, of unit length, shape (patches, components).
        colour: Each patch's colour and those around it, shape (patches, 9). It is what tells a
            red block in a green bowl from one beside it.
        colour_map: Finer than the patches, shape (MAP_SIDE, MAP_SIDE, 3).
        visible: The corners, each (x, y), of the part that a moved camera still sees.
    """

    shape: Floats
    colour: Floats
    colour_map: Floats
    visible: Floats

    def shows(self, places: Floats) -> NDArray[np.bool_]:
        return np.all((places >= self.visible[0]) & (places <= self.visible[1]), axis=-1)

    def patches(self, aspect: Aspect) -> Floats:
        return self.shape if aspect == "shape" else self.colour


def colour_patches(picture: Pixels, gain: Floats) -> Floats:
    fine = colour_map(picture, gain, 2 * _COLOUR_GRID)
    blurs = [
        weight * ndimage.gaussian_filter(fine, (radius, radius, 0))[::2, ::2]
        for radius, weight in _SURROUNDINGS
    ]
    return np.concatenate(blurs, axis=2).reshape(_COLOUR_GRID**2, -1)


def colour_map(picture: Pixels, gain: Floats, side: int = MAP_SIDE) -> Floats:
    """Red against green, yellow against blue, and lightness, which shadows change and counts less.

    Args:
        gain: What red, green and blue are multiplied by, to undo a change of lighting.
    """
    small = Image.fromarray(picture).resize((side, side), Image.Resampling.BOX)
    red, green, blue = (np.asarray(small, np.float32) * gain).transpose(2, 0, 1)
    total = red + green + blue + 60  # Near black, a colour is mostly noise.
    axes = ((red - green) / total, 0.58 * (red + green - 2 * blue) / total, np.log(total) / 4)
    return np.stack(axes, axis=2, dtype=np.float32)


def distances(wanted: Floats, patches: Floats) -> Floats:
    """From each of `wanted`, shape (..., channels), to the nearest of `patches`."""
    return nearest(wanted, patches)[0]


def nearest(
    wanted: Floats, patches: Floats, barred: NDArray[np.bool_] | None = None
) -> tuple[Floats, NDArray[np.int64]]:
    """`distances`, and the index of each nearest patch that is not `barred` for it."""
    flat = wanted.reshape(-1, wanted.shape[-1])
    partial = flat @ (-2 * patches.T)
    partial += np.square(patches).sum(axis=1)
    if barred is not None:
        partial[barred.reshape(partial.shape)] = np.inf
    index = partial.argmin(axis=1)
    squared = partial[np.arange(len(flat)), index] + np.square(flat).sum(axis=1)
    return np.sqrt(squared.clip(0)).reshape(wanted.shape[:-1]), index.reshape(wanted.shape[:-1])
