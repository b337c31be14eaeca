"""Image files as RGB arrays."""

import io
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from guardian_ros.core.errors import InputError
from guardian_ros.core.pixels import MAX_PIXELS, Pixels
from guardian_ros.core.verdict import Reference
from guardian_ros.sensing.mislabelled import bits_used

# Named, because Pillow hands some other formats to outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "PPM", "GIF")


def read_image(path: Path) -> Pixels:
    """The picture, upright, shape (height, width, 3).

    Raises:
        InputError: The file is missing, damaged, too large or not an image.
    """
    return _read(path, str(path))


def reference_picture(reference: Reference) -> Pixels | None:
    """The example's picture; None if its judge has been moved or taught again since."""
    try:
        return read_image(Path(reference.picture))
    except InputError:
        return None


def decode_image(data: bytes, name: str) -> Pixels:
    """`read_image` for a file's contents. `name` is for messages."""
    return _read(io.BytesIO(data), name)


def check_size(width: int, height: int, name: object) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{name} is {width} x {height}; the limit is {MAX_PIXELS} pixels.")


def _read(file: Path | IO[bytes], name: str) -> Pixels:
    try:
        with Image.open(file, formats=_FORMATS) as image:
            check_size(image.width, image.height, name)
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I"):  # Pillow would clip 16-bit grey to white.
                if (bits := bits_used(np.asarray(upright))) < 16:
                    raise InputError(
                        f"{name} has a bit depth of 16, but its values use only {bits} bits, so it "
                        "would look black. Scale them to 8 or to 16 bits."
                    )
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            return np.asarray(upright.convert("RGB"))
    except InputError:
        raise
    except UnidentifiedImageError as error:
        raise InputError(f"{name} is not an image. Formats: {', '.join(_FORMATS)}.") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read the image {name}: {cause}") from error
