"""Where two frames differ by more than noise.

Frames are compared by the mean colour of small cells. Averaging hides sensor and JPEG noise, and
keeps a change that is confined to one cell.
"""

from dataclasses import dataclass
from typing import Final

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from guardian_ros.core.question import Pixels
from guardian_ros.core.verdict import Region

CELL_PX: Final = 4
"""A cell's side. Any 8 x 8 px patch covers a whole cell, wherever it lies."""

THRESHOLD: Final = 12
"""How far, out of 255, one channel of a cell's mean may move before the cell has changed."""

_CLUSTER_CELLS: Final = 24  # Changes are grouped on a grid with this many cells a side.


@dataclass(frozen=True)
class Change:
    """What changed in one view.

    Attributes:
        fraction: How much of the image changed, from 0 to 1.
        region: A box around the largest group of changes.
    """

    fraction: float
    region: Region


def cells_of(pixels: Pixels) -> Pixels:
    """The mean colour of each cell, shape (rows, columns, 3)."""
    return np.asarray(Image.fromarray(pixels).reduce(CELL_PX))


def differing(a: Pixels, b: Pixels, threshold: int = THRESHOLD) -> NDArray[np.bool_]:
    """Which cells differ between two results of `cells_of` with one shape."""
    over = np.maximum(a, b) - np.minimum(a, b) > threshold
    return over[..., 0] | over[..., 1] | over[..., 2]


def changed_cells(a: Pixels, b: Pixels, threshold: int = THRESHOLD) -> NDArray[np.bool_]:
    """Which cells changed, shape (rows, columns). The larger frame is resized to the smaller."""
    if a.shape != b.shape:
        a, b = sorted((a, b), key=lambda pixels: pixels.size)
        b = np.asarray(Image.fromarray(b).resize((a.shape[1], a.shape[0]), Image.Resampling.BOX))
    return differing(cells_of(a), cells_of(b), threshold)


def unchanged(a: Pixels, b: Pixels) -> bool:
    """Whether a judgement of one frame holds for the other: one size, and no cell changed."""
    return a is b or (a.shape == b.shape and not changed_cells(a, b).any())


def change_of(view: str, a: Pixels, b: Pixels, threshold: int = 2 * THRESHOLD) -> Change | None:
    """The change between two frames of `view`, or None if there is none.

    Its threshold is higher than that of `unchanged`, so that exposure and faint shadows do not
    hide what moved.
    """
    changed = changed_cells(a, b, threshold)
    rows, columns = np.nonzero(changed)
    if not rows.size:
        return None
    from scipy import ndimage  # It is slow to import, and the node rarely needs it.

    height, width = changed.shape
    coarse = np.zeros((_CLUSTER_CELLS, _CLUSTER_CELLS), dtype=bool)
    places = (rows * _CLUSTER_CELLS // height, columns * _CLUSTER_CELLS // width)
    coarse[places] = True
    groups = ndimage.label(ndimage.binary_dilation(coarse), np.ones((3, 3)))[0][places]
    main = groups == np.bincount(groups).argmax()
    rows, columns = rows[main], columns[main]
    box = (
        int(columns.min()) / width,
        int(rows.min()) / height,
        int(columns.max() + 1) / width,
        int(rows.max() + 1) / height,
    )
    return Change(float(changed.mean()), Region(view, *box, label="changed"))
