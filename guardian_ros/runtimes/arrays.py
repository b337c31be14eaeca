"""Named arrays in a safetensors file. A judge's manifest holds the file's digest."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from guardian_ros.core.errors import InputError


def save_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """The umask decides who may read it. The library's own writer allows only the owner."""
    path.write_bytes(save({name: np.asarray(array, order="C") for name, array in arrays.items()}))


def load_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """Raises `InputError` if the file cannot be read."""
    try:
        return load(path.read_bytes())
    except (OSError, SafetensorError) as error:
        raise InputError(f"Cannot read {path}: {error}. Copy the judge again.") from error
