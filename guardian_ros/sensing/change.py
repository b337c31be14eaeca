"""Where two frames differ by more than noise."""

from dataclasses import dataclass
from typing import Final

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from guardian_ros.core.pixels import THRESHOLD, Pixels, cells_of, differing
from guardian_ros.core.verdict import Region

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


def changed_cells(a: Pixels, b: Pixels, threshold: int = THRESHOLD) -> NDArray[np.bool_]:
    """Which cells changed, shape (rows, columns). The larger frame is resized to the smaller."""
    if a.shape != b.shape:
        a, b = sorted((a, b), key=lambda pixels: pixels.size)
        b = np.asarray(Image.fromarray(b).resize((a.shape[1], a.shape[0]), Image.Resampling.BOX))
    return differing(cells_of(a), cells_of(b), threshold)


def change_of(view: str, a: Pixels, b: Pixels) -> Change | None:
    """The change between two frames of `view`, or None if there is none.

    Its threshold is higher than that of `unchanged`, so that exposure and faint shadows do not
    hide what moved.
    """
    changed = changed_cells(a, b, 2 * THRESHOLD)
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
