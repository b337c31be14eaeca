"""A task or its course on disk: the structure as JSON, and the arrays in a safetensors file."""

import dataclasses
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Final, TypeVar

import numpy as np
from safetensors.numpy import load as from_bytes
from safetensors.numpy import save as to_bytes

from guardian_ros.core.errors import InputError
from guardian_ros.judges.goal.checks.base import Check
from guardian_ros.judges.goal.checks.change import Arrival, Spot
from guardian_ros.judges.goal.checks.contrast import Contrast
from guardian_ros.judges.goal.checks.earlier import Earlier
from guardian_ros.judges.goal.checks.likeness import Landmarks, Likeness
from guardian_ros.judges.goal.course.alarms import Usual
from guardian_ros.judges.goal.course.course import Course
from guardian_ros.judges.goal.course.route import Lens, Route
from guardian_ros.judges.goal.memory import Example, Memory
from guardian_ros.judges.goal.places.fixture import Fixture
from guardian_ros.judges.goal.places.layout import Failure, Layout, Limits, Part, Place, Placing
from guardian_ros.judges.goal.places.looks import Look
from guardian_ros.judges.goal.scene import Scene
from guardian_ros.judges.goal.seeing.camera import Camera, Projection
from guardian_ros.judges.goal.seeing.patches import Patches
from guardian_ros.judges.goal.task import Task, TaskView
from guardian_ros.runtimes.arrays import load_arrays, save_arrays
from guardian_ros.runtimes.feature_cache import kept

T = TypeVar("T", Task, Course, Placing)

VERSION: Final = 2
"""Raise it when a stored class changes its name or fields, or a check its meaning.

A task of an earlier version is learned again from its examples. See `migration`.
"""

_FILES: Final = {Task: "task", Course: "course", Placing: "places"}
_STORED: Final = {
    kind.__name__: kind
    for kinds in (
        (Task, TaskView, Camera, Projection, Scene, Memory, Example, Patches),
        (Check, Contrast, Arrival, Spot, Earlier, Likeness, Landmarks),
        (Course, Lens, Route, Usual),
        (Placing, Layout, Fixture, Place, Part, Look, Limits, Failure),
    )
    for kind in kinds
}
_TYPE, _ARRAY = "@type", "@array"


def files_of(kind: type[T], folder: Path) -> tuple[Path, Path]:
    return folder / f"{_FILES[kind]}.json", folder / f"{_FILES[kind]}.safetensors"


def is_current(folder: Path, kind: type[Task] | type[Placing] = Task) -> bool:
    """Raises `InputError` if a later release wrote the task. The manifest has checked the files."""
    if (version := json.loads((folder / f"{_FILES[kind]}.json").read_bytes())["version"]) > VERSION:
        raise InputError(
            f"{folder} has version {version}; this release reads {VERSION}. Upgrade guardian_ros."
        )
    return bool(version == VERSION)


def save(learned: T, folder: Path) -> None:
    structure, tensors = files_of(type(learned), folder)
    text, arrays = _taken_apart(learned)
    structure.write_text(f"{text}\n", encoding="utf-8")
    save_arrays(tensors, arrays)


def load(kind: type[T], folder: Path) -> T:
    structure, tensors = files_of(kind, folder)
    return _built(structure.read_bytes(), load_arrays(tensors))


def cached(path: Path, learn: Callable[[], T]) -> T:
    """What was kept at `path`, or else what is learned now."""
    file = path.with_suffix(f".{VERSION}.npy")
    return unpacked(kept(file, lambda: np.frombuffer(packed(learn()), np.uint8)).tobytes())


def packed(learned: T) -> bytes:
    text, arrays = _taken_apart(learned)
    return to_bytes(arrays | {"structure": np.frombuffer(text.encode(), np.uint8)})


def unpacked(data: bytes) -> Any:
    arrays = from_bytes(data)
    return _built(arrays["structure"].tobytes(), arrays)


def _taken_apart(learned: T) -> tuple[str, dict[str, Any]]:
    arrays: dict[str, Any] = {}

    def plain(value: Any) -> Any:
        if dataclasses.is_dataclass(value):
            fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
            return {_TYPE: type(value).__name__, **fields}
        name = str(len(arrays))
        arrays[name] = np.ascontiguousarray(value)
        return {_ARRAY: name}

    whole = {"version": VERSION, "learned": learned}
    return json.dumps(whole, default=plain, allow_nan=False), arrays


def _built(text: bytes, arrays: dict[str, Any]) -> Any:
    def built(fields: dict[str, Any]) -> Any:
        if isinstance(fields.get(_ARRAY), str):
            return arrays[fields[_ARRAY]]
        if isinstance(fields.get(_TYPE), str):
            return _STORED[fields.pop(_TYPE)](**fields)
        return fields

    return json.loads(text, object_hook=built)["learned"]
