"""What a taught head is shown of a frame: the encoder's features, and each patch's colours.

The encoder tells shapes apart well and colours poorly, so colours are counted from the pixels.
"""

import functools
from typing import Final

import numpy as np
from PIL import Image

from guardian_ros.core.pixels import Pixels
from guardian_ros.runtimes.export.checkpoint import Floats
from guardian_ros.runtimes.patch_encoder import GRID

HUES: Final = 12
GREYS: Final = 5
COMPONENTS: Final = 96
"""How many principal components of the encoder's features are kept."""
CHANNELS: Final = 2 + GREYS + COMPONENTS + 2 * HUES
"""A patch's strong and pale shares, its greys, the components, and its strong and pale hues."""
SHAPE_CHANNELS: Final = 2 + GREYS + 48
"""The first channels, from which what moved is found."""

_SAMPLES = 6  # Along each side of a patch.
_BITS = 5


def channels_of(features: Floats, colours: Floats, projection: Floats) -> Floats:
    """Shape (patches, CHANNELS). What all patches share, such as the lighting, is taken out."""
    hues, greys = colours[:, : 2 * HUES], colours[:, 2 * HUES :]
    tones = np.hstack([hues.reshape(-1, 2, HUES).sum(axis=2), greys])
    components = (features - features.mean(axis=0)) @ projection
    return np.hstack([2 * np.sqrt(tones), components, np.sqrt(hues)], dtype=np.float32)


def colours_of(frame: Pixels) -> Floats:
    """Each patch's shares of the strong hues, the pale hues and the greys from black to white."""
    side = GRID * _SAMPLES
    small = np.asarray(Image.fromarray(frame).resize((side, side), Image.Resampling.BOX))
    levels = (small >> (8 - _BITS)).reshape(GRID, _SAMPLES, GRID, _SAMPLES, 3)
    red, green, blue = levels.transpose(4, 1, 3, 0, 2).reshape(3, _SAMPLES**2, GRID**2)
    return _bins()[red, green, blue].mean(axis=0)


@functools.cache
def _bins() -> Floats:
    """For each red, green and blue level, its shares of the bins, which add up to 1."""
    levels = 2**_BITS
    rgb = (np.indices((levels,) * 3).reshape(3, -1, 1).transpose(1, 2, 0) + 0.5) * 256 / levels
    hsv = np.asarray(Image.fromarray(rgb.astype(np.uint8)).convert("HSV"))[:, 0] / 255
    hue, saturation, value = hsv.T[..., None]
    apart = np.abs((hue * HUES - np.arange(HUES) + HUES / 2) % HUES - HUES / 2)
    hues = np.maximum(0, 1 - apart)
    greys = np.maximum(0, 1 - np.abs(value * (GREYS - 1) - np.arange(GREYS)))
    # Near black, hue and saturation are mostly noise.
    coloured = np.interp(saturation, (0.15, 0.4), (0, 1)) * np.interp(value, (0.1, 0.25), (0, 1))
    strong = np.interp(saturation, (0.45, 0.7), (0, 1))
    shares = (hues * coloured * strong, hues * coloured * (1 - strong), greys * (1 - coloured))
    return np.hstack(shares).astype(np.float32).reshape(levels, levels, levels, -1)
