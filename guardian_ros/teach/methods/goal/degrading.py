"""Worse copies of a picture, from which teaching learns what a poor image does to the features."""

import io
import zlib

import numpy as np
from PIL import Image, ImageFilter

from guardian_ros.core.pixels import Pixels

_NOISE_LEVELS = 5
_BLUR_PIXELS = 0.9
_JPEG_QUALITY = 35


def degraded(picture: Pixels) -> tuple[Pixels, Pixels]:
    """A noisy copy, and a blurred and compressed one. The same picture gives the same copies."""
    rng = np.random.default_rng(zlib.crc32(picture.tobytes()))
    noisy = (picture + rng.normal(0, _NOISE_LEVELS, picture.shape)).clip(0, 255).astype(np.uint8)
    file = io.BytesIO()
    blurred = Image.fromarray(picture).filter(ImageFilter.GaussianBlur(_BLUR_PIXELS))
    blurred.save(file, "JPEG", quality=_JPEG_QUALITY)
    return noisy, np.asarray(Image.open(file))
