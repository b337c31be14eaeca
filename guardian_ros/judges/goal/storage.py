"""A task on disk: its structure as JSON, and its arrays in a safetensors file."""

import dataclasses
import json
from pathlib import Path
from typing import Any, Final

import numpy as np
from safetensors.numpy import load_file, save_file

from guardian_ros.core.errors import InputError
from guardian_ros.judges.goal.camera import Camera, Projection
from guardian_ros.judges.goal.cues import Missing, Unchanged, Unexpected
from guardian_ros.judges.goal.scene import Scene
from guardian_ros.judges.goal.task import Check, Task, TaskView

VERSION: Final = 1
"""Raise it when a stored class changes its name or fields, or a cue its meaning."""
STRUCTURE: Final = "task.json"
ARRAYS: Final = "arrays.safetensors"

_STORED: Final = {
    kind.__name__: kind
    for kind in (Task, TaskView, Camera, Projection, Scene, Check, Missing, Unexpected, Unchanged)
}


def save_task(task: Task, folder: Path) -> None:
    arrays: dict[str, Any] = {}

    def plain(value: Any) -> Any:
        if dataclasses.is_dataclass(value):
            return {"type": type(value).__name__, **vars(value)}
        name = str(len(arrays))
        arrays[name] = np.ascontiguousarray(value)
        return {"array": name}

    text = json.dumps({"version": VERSION, "task": task}, default=plain, indent=1, allow_nan=False)
    (folder / STRUCTURE).write_text(f"{text}\n", encoding="utf-8")
    save_file(arrays, folder / ARRAYS)


def load_task(folder: Path) -> Task:
    """Raises `InputError` if a later release wrote it. The manifest has checked the files."""
    text = (folder / STRUCTURE).read_bytes()
    if (version := json.loads(text)["version"]) != VERSION:
        raise InputError(
            f"{folder} has version {version}; this release reads {VERSION}. Upgrade guardian_ros."
        )
    arrays = load_file(folder / ARRAYS)

    def built(fields: dict[str, Any]) -> Any:
        if "array" in fields:
            return arrays[fields["array"]]
        return _STORED[fields.pop("type")](**fields) if "type" in fields else fields

    return json.loads(text, object_hook=built)["task"]
