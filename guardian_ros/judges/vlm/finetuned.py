"""A taught judge that is a vision-language model: fine-tuned, or only calibrated."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Final

from guardian_ros.core.errors import InputError
from guardian_ros.core.settings import Settings
from guardian_ros.judges.base import Judge
from guardian_ros.judges.load import load_vlm
from guardian_ros.judges.manifest import Manifest
from guardian_ros.runtimes.load import load_runtime
from guardian_ros.runtimes.presets import PRESETS

MODEL: Final = "model"
"""The subfolder with a fine-tuned checkpoint or adapter, if there is one."""

_PINNED: Final = ("prompt", "crop")


def pinned(settings: Settings) -> dict[str, Any]:
    """For the manifest's details: the settings that a judge's thresholds depend on."""
    return {"settings": {name: getattr(settings, name) for name in _PINNED}}


def as_taught(taught: Manifest, settings: Settings) -> Settings:
    """`settings` with the model, prompt and crop of the teaching.

    Raises:
        InputError: The user set one of them to something else.
    """
    recorded = {"model": taught.encoder, **taught.details.get("settings", {})}
    for name, value in recorded.items():
        given = getattr(settings, name)
        if given != getattr(Settings(), name) and PRESETS.get(given.lower(), given) != value:
            raise InputError(
                f"The judge {taught.folder} was taught with {name} '{value}', not '{given}'. "
                f"Leave '{name}' unset, or teach it again."
            )
    return replace(settings, **recorded)


def load(taught: Manifest, settings: Settings) -> Judge:
    own = taught.folder / MODEL
    if own.is_dir() and settings.server_url:  # The server has the checkpoint, under its own name.
        return load_vlm(replace(settings, **taught.details.get("settings", {})))
    settings = as_taught(taught, settings)
    if not own.is_dir():
        return load_vlm(settings)
    runtime = load_runtime(replace(settings, model=str(own)))
    runtime.model = f"{Path(taught.encoder).name} with a LoRA"
    return load_vlm(settings, runtime)
