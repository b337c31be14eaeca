"""Frames and signals as callers give them."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from guardian_ros.core.errors import InputError
from guardian_ros.core.pixels import MAX_PIXELS, Pixels
from guardian_ros.core.settings import Settings
from guardian_ros.core.timeline import Samples, Signal, View
from guardian_ros.episodes import read_image
from guardian_ros.episodes.signal_files import read_samples

Frame = Pixels | Image.Image | str | os.PathLike[str]
"""An RGB uint8 array of shape (height, width, 3), a Pillow image, or an image file's path."""
Frames = Frame | Sequence[Frame] | Mapping[str, Frame]
"""One view, several in order, or several by name."""
Series = tuple[ArrayLike, ArrayLike | Mapping[str, ArrayLike]] | str | os.PathLike[str]
"""Seconds and their values, which may be columns by name; or the path of a CSV file."""
Reading = ArrayLike | Mapping[str, float]
"""A signal at one moment: a number, a row of them, or numbers by channel."""


def samples_of(name: str, series: Series) -> Samples:
    if isinstance(series, (str, os.PathLike)):
        return read_samples(Path(series))
    if isinstance(series, tuple) and len(series) == 2:
        return Signal.of(name, *series).read()
    raise InputError(f"Signal '{name}' must be (seconds, values), or a CSV file's path.")


def samples_at(name: str, given: Reading | Series, time_s: float) -> Samples:
    """A reading that was taken at `time_s`, or else a series with times of its own."""
    if isinstance(given, tuple) and len(given) == 2 and np.ndim(given[0]):
        return samples_of(name, given)
    row: Any = {k: [v] for k, v in given.items()} if isinstance(given, Mapping) else [given]
    return Signal.of(name, [time_s], row).read()


def views_of(settings: Settings, start: Frames, end: Frames | None = None) -> tuple[View, ...]:
    """Views, named by the mapping's keys, else as the settings' cameras, else by number."""
    starts = by_name(settings, start)
    ends = {} if end is None else by_name(settings, end)
    if end is not None and (not starts or starts.keys() != ends.keys()):
        raise InputError(
            f"Each view needs a start and an end frame, but the starts are {list(starts)} and the "
            f"ends are {list(ends)}."
        )
    moving = {camera.name for camera in settings.cameras if camera.moving}
    return tuple(View(name, starts[name], ends.get(name), name in moving) for name in starts)


def by_name(settings: Settings, frames: Frames) -> dict[str, Pixels]:
    if isinstance(frames, Mapping):
        return {str(name): _pixels(frame) for name, frame in frames.items()}
    listed = frames if isinstance(frames, Sequence) and not isinstance(frames, str) else [frames]
    names = [camera.name for camera in settings.cameras]
    if len(names) != len(listed):
        names = [f"camera {n}" for n in range(1, len(listed) + 1)]
    return {name: _pixels(frame) for name, frame in zip(names, listed, strict=True)}


def _pixels(frame: Frame) -> Pixels:
    if isinstance(frame, (str, os.PathLike)):
        return read_image(Path(frame))
    array = np.asarray(frame.convert("RGB") if isinstance(frame, Image.Image) else frame)
    if array.dtype != np.uint8 or array.shape[2:] != (3,) or not 0 < array.size <= 3 * MAX_PIXELS:
        raise InputError(
            f"A frame must be RGB uint8 of shape (height, width, 3), with at most {MAX_PIXELS:,} "
            f"pixels, not {array.dtype} of shape {array.shape}."
        )
    return array
