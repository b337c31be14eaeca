"""ROS image messages as RGB pixels. It reads their fields, so messages from a bag work too.

Checking a message is cheap and copies nothing. The pixels are made only when they are asked for.
"""

import io
from dataclasses import dataclass
from functools import partial
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from guardian_ros.core.errors import Undecided, suggest
from guardian_ros.core.pixels import MAX_PIXELS, Pixels
from guardian_ros.core.verdict import Fault
from guardian_ros.sensing.mislabelled import bits_used, has_swapped_bytes
from guardian_ros.sensing.stamps import Encoded


@dataclass(frozen=True)
class _Layout:
    """How an encoding lies in memory, and becomes RGB: by channel `order`, or by `cv2.cvtColor`."""

    channels: int
    order: tuple[int, ...] = ()
    opencv: str = ""
    bits: int = 8  # How many of a sample's bits are used, from the lowest.
    planar: bool = False  # Half as many rows again follow the image, and hold its colour.

    @property
    def sample_bytes(self) -> int:
        return 1 if self.bits == 8 else 2


_RGB, _BGR, _GREY = (0, 1, 2), (2, 1, 0), (0, 0, 0)
_PLAIN = {"rgb": (3, _RGB), "bgr": (3, _BGR), "rgba": (4, _RGB), "bgra": (4, _BGR)}
# OpenCV names a mosaic by the second row's second and third pixels.
_BAYER = {"rggb": "BG", "bggr": "RG", "gbrg": "GR", "grbg": "GB"}
_BITS = (8, 10, 12, 14, 16)  # ROS names only 8 and 16. The rest are for the `encoding` parameter.

ENCODINGS: Final = {
    **{
        f"{name}{bits}": _Layout(channels, order, bits=bits)
        for name, (channels, order) in (_PLAIN | {"mono": (1, _GREY)}).items()
        for bits in _BITS
    },
    **{
        f"bayer_{name}{bits}": _Layout(1, opencv=f"Bayer{code}2RGB", bits=bits)
        for name, code in _BAYER.items()
        for bits in _BITS
    },
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), _Layout(2, opencv="YUV2RGB_YUY2")),
    **dict.fromkeys(("uyvy", "yuv422"), _Layout(2, opencv="YUV2RGB_UYVY")),
    "nv12": _Layout(1, opencv="YUV2RGB_NV12", planar=True),
    "nv21": _Layout(1, opencv="YUV2RGB_NV21", planar=True),
    "8uc1": _Layout(1, _GREY),
    "8uc3": _Layout(3, _BGR),
    "8uc4": _Layout(4, _BGR),
}
GUESSED: Final = ("8uc3", "8uc4")
"""Encodings that do not say the order of their colours. They are read as OpenCV's, BGR."""

_DEPTH: Final = ("16uc1", "32fc1", "compresseddepth")
_ENDINGS: Final = {b"\xff\xd8": b"\xff\xd9", b"\x89P": b"IEND"}


def read_message(message: Any, encoding: str = "") -> Encoded:
    """Check an `Image` or a `CompressedImage`. `encoding` replaces the one that an `Image` names.

    Only a name that the driver gave is doubted, if the pixels speak against it.

    Raises:
        Undecided: With the fault `bad_image`, from here or from the result's `decode`.
    """
    if hasattr(message, "format"):
        return _read_compressed(message, encoding)
    samples, name = samples_of(message, encoding), encoding or message.encoding
    decode = partial(_to_rgb if encoding else _checked_rgb, samples, name)
    return Encoded(np.frombuffer(message.data, np.uint8), decode)


def samples_of(message: Any, encoding: str = "") -> NDArray[Any]:
    """A view of an `Image`'s samples without row padding, shape (rows, width, channels)."""
    name = encoding or message.encoding
    layout = _layout(name)
    height, width, step = int(message.height), int(message.width), int(message.step)
    _check_size(width, height)
    what = f"A {width} x {height} {name} image"
    if layout.opencv.startswith("YUV") and (width % 2 or (layout.planar and height % 2)):
        raise _bad(f"{what} cannot have an odd size.")
    pixel_bytes = layout.channels * layout.sample_bytes
    if step < width * pixel_bytes:
        raise _bad(f"{what} needs a step of at least {width * pixel_bytes}, not {step}.")
    rows = height * 3 // 2 if layout.planar else height
    if len(message.data) < rows * step:
        raise _bad(f"{what} needs {rows * step} bytes, but has {len(message.data)}.")
    return np.ndarray(
        (rows, width, layout.channels),
        f"{'>' if message.is_bigendian else '<'}u{layout.sample_bytes}",
        buffer=message.data,
        strides=(step, pixel_bytes, layout.sample_bytes),
    )


def _layout(encoding: str) -> _Layout:
    name = encoding.strip().lower()
    if name not in ENCODINGS:
        _refuse_depth(encoding)
        raise _bad(f"The encoding '{encoding:.40}' is not supported. {suggest(name, ENCODINGS)}")
    return ENCODINGS[name]


def _checked_rgb(samples: NDArray[Any], encoding: str) -> Pixels:
    layout, name = _layout(encoding), encoding.strip().lower()
    cure = "set the camera's encoding parameter to"
    if layout.bits == 16 and (bits := bits_used(samples)) < 16:
        raise _bad(
            f"The values of this {name} image use only {bits} bits. If the camera's bit depth is "
            f"{bits}, {cure} {name.removesuffix('16')}{bits}; if the scene is that dark, to {name}."
        )
    if layout.channels == 2 and has_swapped_bytes(samples, uyvy=layout.opencv.endswith("UYVY")):
        other = "yuyv" if layout.opencv.endswith("UYVY") else "uyvy"
        raise _bad(f"The image is labelled {name}, but its bytes are {other}'s: {cure} {other}.")
    return _to_rgb(samples, encoding)


def _to_rgb(samples: NDArray[Any], encoding: str) -> Pixels:
    layout = _layout(encoding)
    if layout.bits > 8:
        samples = np.minimum(samples >> (layout.bits - 8), 255).astype(np.uint8)
    if layout.opencv:
        import cv2

        code = getattr(cv2, f"COLOR_{layout.opencv}")
        try:
            return np.asarray(cv2.cvtColor(np.ascontiguousarray(samples), code), np.uint8)
        except cv2.error as error:
            raise _bad(f"OpenCV cannot convert the image: {error}") from error
    if layout.order == _RGB and layout.channels == 3:
        return np.ascontiguousarray(samples)
    return np.stack([samples[..., channel] for channel in layout.order], axis=-1)


def _read_compressed(message: Any, encoding: str) -> Encoded:
    """Drivers label one JPEG in many ways, so only its bytes are believed."""
    _refuse_depth(message.format)
    payload = bytes(message.data)
    if not payload:
        raise _bad("The compressed image is empty.")
    if payload[:2] not in _ENDINGS:
        raise _bad(f"The compressed image ('{message.format:.40}') is neither JPEG nor PNG.")
    if payload.rfind(_ENDINGS[payload[:2]]) < 0:
        raise _bad(f"The compressed image is cut short, at {len(payload)} bytes.")
    return Encoded(np.frombuffer(payload, np.uint8), partial(_decompress, payload, encoding))


def _decompress(payload: bytes, encoding: str) -> Pixels:
    try:
        with Image.open(io.BytesIO(payload), formats=("JPEG", "PNG")) as image:
            _check_size(*image.size)
            if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip.
                grey = np.asarray(image)[..., None]
                named = encoding.strip().lower().startswith("mono1")
                return _to_rgb(grey, encoding) if named else _checked_rgb(grey, "mono16")
            return np.asarray(image.convert("RGB"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise _bad(f"The compressed image cannot be decoded: {error}") from error


def _refuse_depth(label: str) -> None:
    if any(word in label.lower() for word in _DEPTH):
        raise _bad(f"'{label:.40}' is a depth image. A colour topic is needed.")


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise _bad(f"The image is {width} x {height}; it must have 1 to {MAX_PIXELS} pixels.")


def _bad(message: str) -> Undecided:
    return Undecided(Fault.BAD_IMAGE, message)
