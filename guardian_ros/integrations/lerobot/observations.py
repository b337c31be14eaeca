"""LeRobot's observations as frames and signals, named as `guardian teach` names a data set's."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from guardian_ros.core.errors import InputError
from guardian_ros.core.pixels import Pixels

_PREFIX = "observation."


def is_camera(key: str) -> bool:
    return key.startswith(f"{_PREFIX}image") and _is_data(key) and "depth" not in key.lower()


def frames_of(observation: Mapping[str, Any]) -> dict[str, Pixels]:
    """From images of shape (3, height, width), in uint8 or from 0 to 1.

    Raises:
        InputError: There is none, or they have been normalised for a policy.
    """
    frames = {
        key.removeprefix(_PREFIX).removeprefix("images."): _pixels(key, image)
        for key, image in observation.items()
        if is_camera(key)
    }
    if not frames:
        raise InputError(f"There is no observation.images.<name> among {list(observation)}.")
    return frames


def signals_of(
    observation: Mapping[str, Any], channels: Mapping[str, Sequence[str]]
) -> dict[str, Any]:
    """Each row of numbers that was measured, by channel where `channels` names them all."""
    signals = {}
    for key, value in observation.items():
        if not key.startswith(_PREFIX) or not _is_data(key) or not torch.is_tensor(value):
            continue
        if value.ndim <= 1:
            row, names = value.reshape(-1).tolist(), channels.get(key, ())
            named = len(set(names)) == len(names) == len(row)
            signals[key.removeprefix(_PREFIX)] = (
                dict(zip(names, row, strict=True)) if named else row
            )
    return signals


def channels_of(features: Mapping[str, Mapping[str, Any]]) -> dict[str, list[str]]:
    """The channel names in a data set's features."""
    listed = {key: feature.get("names") or () for key, feature in features.items()}
    return {
        key: list(map(str, np.ravel(list(names.values()) if isinstance(names, dict) else names)))
        for key, names in listed.items()
    }


def _is_data(key: str) -> bool:
    return not key.endswith("_is_pad") and ".language" not in key


def _pixels(key: str, image: Any) -> Pixels:
    image = torch.as_tensor(image).detach().cpu()
    if image.ndim != 3 or len(image) != 3:
        raise InputError(f"'{key}' must hold (3, height, width) images, not {tuple(image.shape)}.")
    if image.is_floating_point():
        if not (image.min() >= 0 and image.max() <= 1):
            raise InputError(f"'{key}' must run from 0 to 1. Give it before any normalisation.")
        image = (image.float() * 255).round().to(torch.uint8)
    return image.permute(1, 2, 0).contiguous().numpy()
