"""A task or its course on disk: the structure as JSON, and the arrays in a safetensors file."""

import dataclasses
import json
from pathlib import Path
from typing import Any, Final, TypeVar

import numpy as np
from safetensors.numpy import load_file, save_file

from guardian_ros.core.errors import InputError
from guardian_ros.judges.goal.camera import Camera, Projection
from guardian_ros.judges.goal.course.alarms import Usual
from guardian_ros.judges.goal.course.course import Course
from guardian_ros.judges.goal.course.route import Lens, Route
from guardian_ros.judges.goal.cues import Missing, Unchanged, Unexpected
from guardian_ros.judges.goal.scene import Scene
from guardian_ros.judges.goal.task import Check, Task, TaskView

T = TypeVar("T", Task, Course)

VERSION: Final = 1
"""Raise it when a stored class changes its name or fields, or a cue its meaning."""

_FILES: Final = {Task: "task", Course: "course"}
_STORED: Final = {
    kind.__name__: kind
    for kinds in (
        (Task, TaskView, Camera, Projection, Scene, Check, Missing, Unexpected, Unchanged),
        (Course, Lens, Route, Usual),
    )
    for kind in kinds
}


def files_of(kind: type[T], folder: Path) -> tuple[Path, Path]:
    return folder / f"{_FILES[kind]}.json", folder / f"{_FILES[kind]}.safetensors"


def save(learned: T, folder: Path) -> None:
    structure, tensors = files_of(type(learned), folder)
    arrays: dict[str, Any] = {}

    def plain(value: Any) -> Any:
        if dataclasses.is_dataclass(value):
            return {"type": type(value).__name__, **vars(value)}
        name = str(len(arrays))
        arrays[name] = np.ascontiguousarray(value)
        return {"array": name}

    whole = {"version": VERSION, structure.stem: learned}
    text = json.dumps(whole, default=plain, indent=1, allow_nan=False)
    structure.write_text(f"{text}\n", encoding="utf-8")
    save_file(arrays, tensors)


def load(kind: type[T], folder: Path) -> T:
    """Raises `InputError` if a later release wrote it. The manifest has checked the files."""
    structure, tensors = files_of(kind, folder)
    text = structure.read_bytes()
    if (version := json.loads(text)["version"]) != VERSION:
        raise InputError(
            f"{folder} has version {version}; this release reads {VERSION}. Upgrade guardian_ros."
        )
    arrays = load_file(tensors)

    def built(fields: dict[str, Any]) -> Any:
        if "array" in fields:
            return arrays[fields["array"]]
        return _STORED[fields.pop("type")](**fields) if "type" in fields else fields

    return json.loads(text, object_hook=built)[structure.stem]
