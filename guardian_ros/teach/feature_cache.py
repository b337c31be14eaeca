"""Each frame's features on disk, so that teaching resumes and no frame is encoded twice."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from guardian_ros.core.pixels import Pixels
from guardian_ros.core.stop import Stop
from guardian_ros.judges.head.patch_features import Encode, digest_of_frame
from guardian_ros.runtimes.export.checkpoint import Floats
from guardian_ros.runtimes.patch_encoder import PatchEncoder


def cached(encoder: PatchEncoder, cache: Path) -> Encode:
    """`encoder.encode`, keyed by the pixels and the encoder. A frame takes 200 kB."""
    folder = cache / "features" / encoder.digest / encoder.precision

    def encode(frame: Pixels, stop: Stop) -> Floats:
        path = folder / f"{digest_of_frame(frame)}.npy"
        return kept(path, lambda: encoder.encode(frame, stop).astype(np.float16)).astype(np.float32)

    return encode


def kept(path: Path, make: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    """The array at `path`, or else a new one, which is saved there."""
    with contextlib.suppress(OSError, ValueError, EOFError):  # Absent, or cut by a power loss.
        return np.asarray(np.load(path))
    array = make()
    save_whole(path, array)
    return array


def save_whole(path: Path, array: NDArray[Any]) -> None:
    """Write a .npy file that is never seen half written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{os.getpid()}.partial")
    with partial.open("wb") as file:
        np.save(file, array)
    partial.replace(path)
