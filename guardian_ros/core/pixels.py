"""Pictures, and whether two are the same but for noise.

They are compared by the mean colour of small cells. Averaging hides sensor and JPEG noise, and
keeps a change that is confined to one cell.
"""

from typing import Final

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.uint8]
"""An RGB image, shape (height, width, 3). Nothing writes to one once it is in a timeline."""

MAX_PIXELS: Final = 40_000_000

CELL_PX: Final = 4
"""A cell's side. Any 8 x 8 px patch covers a whole cell, wherever it lies."""

THRESHOLD: Final = 12
"""How far, out of 255, one channel of a cell's mean may move before the cell has changed."""


def cells_of(pixels: Pixels) -> Pixels:
    """The mean colour of each cell, shape (rows, columns, 3)."""
    return np.asarray(Image.fromarray(pixels).reduce(CELL_PX))


def differing(a: Pixels, b: Pixels, threshold: int = THRESHOLD) -> NDArray[np.bool_]:
    """Which cells differ between two results of `cells_of` with one shape."""
    over = np.maximum(a, b) - np.minimum(a, b) > threshold
    return over[..., 0] | over[..., 1] | over[..., 2]


def unchanged(a: Pixels, b: Pixels) -> bool:
    """Whether a judgement of one frame holds for the other: one size, and no cell changed."""
    return a is b or (a.shape == b.shape and not differing(cells_of(a), cells_of(b)).any())
