"""Signs in an image's own samples that they are not laid out as its encoding says."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from guardian_ros.sensing.quality import LEAST_SIDE


def bits_used(samples: NDArray[Any]) -> int:
    """The depth of a sensor that would fill these 16-bit samples: 10, 12, 14 or 16.

    A dim scene looks like a shallower sensor, so this can name a doubt and cannot settle it.
    """
    most = int(samples.max())
    if min(samples.shape[:2]) < LEAST_SIDE or not most:
        return 16
    return next((bits for bits in (10, 12, 14) if most < 2**bits), 16)


def has_swapped_bytes(samples: NDArray[Any], *, uyvy: bool) -> bool:
    """Whether a 4:2:2 image, shape (height, width, 2), has its brightness where its colour belongs.

    Along a row, brightness changes smoothly, while the colour samples alternate between U and V.
    """
    if min(samples.shape[:2]) < LEAST_SIDE:
        return False
    rows = samples[:: 1 + len(samples) // 64].astype(np.float32) - 128
    brightness, colour = rows[..., int(uyvy)], rows[..., int(not uyvy)]
    if _alternation(colour) > 1:
        return False
    # A grey scene has no colour to alternate, but its U and V stay at the middle.
    flat = np.mean(brightness**2) < 9 and np.mean(colour**2) > 36
    return bool(flat or _alternation(brightness) > 1)


def _alternation(plane: NDArray[np.float32]) -> float:
    """How much more a sample differs from the next than from the one after, beyond noise."""
    near, far = (np.mean((plane[:, n:] - plane[:, :-n]) ** 2) for n in (1, 2))
    return float(near - 1.2 * far)
