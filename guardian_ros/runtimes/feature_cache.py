"""Each frame's features on disk, so that teaching resumes and no frame is encoded twice.

A file is a .npy file followed by its CRC-32, so one that was damaged is made again.
"""

import hashlib
import io
import uuid
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from guardian_ros.core.pixels import Pixels
from guardian_ros.core.stop import Stop
from guardian_ros.runtimes.export.checkpoint import Floats
from guardian_ros.runtimes.patch_encoder import PatchEncoder

Encode = Callable[[Pixels, Stop], Floats]
"""A frame's features, shape (patches, channels)."""

_CHECK_BYTES = 4


def digest_of_frame(frame: Pixels) -> str:
    digest = hashlib.sha256(repr(frame.shape).encode())
    digest.update(np.ascontiguousarray(frame).data)
    return digest.hexdigest()[:32]


def folder_of(encoder: PatchEncoder, cache: Path) -> Path:
    return cache / "features" / encoder.digest / encoder.precision


def cached(encoder: PatchEncoder, cache: Path) -> Encode:
    """`encoder.encode`, keyed by the pixels and the encoder. A frame takes up to 400 kB."""
    folder = folder_of(encoder, cache)

    def encode(frame: Pixels, stop: Stop) -> Floats:
        path = folder / f"{digest_of_frame(frame)}.npy"
        return kept(path, lambda: encoder.encode(frame, stop).astype(np.float16)).astype(np.float32)

    return encode


def kept(path: Path, make: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    """The array at `path`, or else a new one, which is saved there."""
    if (array := load_whole(path)) is None:
        save_whole(path, array := make())
    return array


def load_whole(path: Path) -> NDArray[Any] | None:
    """What `save_whole` wrote; None if it is absent, unreadable or damaged."""
    try:
        data = path.read_bytes()
    except OSError:
        return None
    body, check = data[:-_CHECK_BYTES], data[-_CHECK_BYTES:]
    return np.asarray(np.load(io.BytesIO(body))) if body and _check(body) == check else None


def save_whole(path: Path, array: NDArray[Any]) -> None:
    """Write a file that is never seen half written."""
    np.save(file := io.BytesIO(), array)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{uuid.uuid4().hex}.partial")
    partial.write_bytes(file.getvalue() + _check(file.getvalue()))
    partial.replace(path)


def _check(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(_CHECK_BYTES, "little")
