"""The kinds of event that a diagnosis can report: ours, and those that a user's file adds."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

import yaml

from guardian_ros.core.category import as_category
from guardian_ros.core.errors import InputError, suggest
from guardian_ros.core.yaml_file import read_yaml

VERSION: Final = 1
MAX_CHOICES: Final = 12
"""The most dimensions, and the most types in one. Each is a choice in a question."""

_BUILT_IN = Path(__file__).with_name("taxonomy.yaml")
_MAX_BYTES = 100_000
_MAX_MEANING = 300


@dataclass(frozen=True)
class EventType:
    """Attributes:
    whole_step: Whether it shows only in a step's start and end, and never in a moment of it.
    """

    name: str
    dimension: str
    meaning: str
    severity: int
    whole_step: bool


@dataclass(frozen=True)
class Dimension:
    """One specialist's field. Without `real_camera`, only a generated video can show it."""

    name: str
    meaning: str
    real_camera: bool
    types: tuple[EventType, ...]


@dataclass(frozen=True)
class Taxonomy:
    dimensions: tuple[Dimension, ...]

    @classmethod
    def load(cls, additions: str = "") -> Taxonomy:
        """Ours, with what the file `additions` adds or changes.

        Raises:
            InputError: The file is not a taxonomy.
        """
        merged: dict[str, dict[str, Any]] = {}
        for path in (_BUILT_IN, *([Path(additions).expanduser()] if additions else [])):
            try:
                _merge(merged, _read(path))
                taxonomy = cls(tuple(_dimension(name, body) for name, body in merged.items()))
                taxonomy._check()
            except (InputError, OSError, yaml.YAMLError) as error:
                raise InputError(f"The taxonomy {path}: {error}") from error
        return taxonomy

    @property
    def types(self) -> Mapping[str, EventType]:
        return {kind.name: kind for dimension in self.dimensions for kind in dimension.types}

    def applying(self, *, generated: bool) -> tuple[Dimension, ...]:
        return tuple(d for d in self.dimensions if generated or d.real_camera)

    def _check(self) -> None:
        if max(len(self.dimensions), *(len(d.types) for d in self.dimensions)) > MAX_CHOICES:
            raise InputError(f"The limit is {MAX_CHOICES} dimensions, and as many types in each.")
        for kind in (kind for dimension in self.dimensions for kind in dimension.types):
            if (other := self.types[kind.name]) != kind:
                raise InputError(f"'{kind.name}' is in {kind.dimension} and in {other.dimension}.")


def _read(path: Path) -> Any:
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"It is over the limit of {_MAX_BYTES} bytes.")
    document = _block(read_yaml(path), "The file", ("version", "dimensions"))
    if document.get("version", VERSION) != VERSION:
        raise InputError(f"It has version {document['version']!r}; this release reads {VERSION}.")
    return document.get("dimensions")


def _merge(merged: dict[str, dict[str, Any]], dimensions: Any) -> None:
    for name, given in _block(dimensions, "'dimensions'").items():
        fields = _block(given, f"'{name}'", ("meaning", "real_camera", "types"))
        dimension = merged.setdefault(name, {"types": {}})
        types = _block(fields.pop("types"), f"'{name}.types'") if "types" in fields else {}
        for kind, body in types.items():
            found = _block(body, f"'{kind}'", ("meaning", "severity", "whole_step"))
            dimension["types"].setdefault(kind, {}).update(found)
        dimension.update(fields)


def _block(value: Any, what: str, keys: tuple[str, ...] = ()) -> dict[str, Any]:
    if not isinstance(value, dict) or not value:
        raise InputError(f"{what} must hold {', '.join(keys) or 'names'}, as 'key: value'.")
    block = {as_category(str(key)): inner for key, inner in value.items()}
    if len(block) < len(value):
        raise InputError(f"{what} has one name in two spellings.")
    for key in block:
        if keys and key not in keys:
            raise InputError(f"{what} has no field '{key}'. {suggest(key, keys)}")
        if not re.fullmatch(r"\w{1,60}", key):
            raise InputError(f"The name {key!r} must be up to 60 letters, digits and underscores.")
    return block


def _dimension(name: str, body: Mapping[str, Any]) -> Dimension:
    types = []
    for kind, fields in body["types"].items():
        severity = fields.get("severity", 3)
        if type(severity) is not int or not 1 <= severity <= 5:
            raise InputError(f"The severity of '{kind}' must be a whole number from 1 to 5.")
        whole_step = _flag(kind, fields, "whole_step", default=False)
        types.append(EventType(kind, name, _meaning(kind, fields), severity, whole_step))
    real_camera = _flag(name, body, "real_camera", default=True)
    if not types:
        raise InputError(f"'{name}' needs 'types'.")
    return Dimension(name, _meaning(name, body), real_camera, tuple(types))


def _meaning(name: str, fields: Mapping[str, Any]) -> str:
    meaning = fields.get("meaning")
    if not isinstance(meaning, str) or not 0 < len(meaning.strip()) <= _MAX_MEANING:
        raise InputError(f"'{name}' needs a 'meaning' of up to {_MAX_MEANING} characters.")
    return " ".join(meaning.split())


def _flag(name: str, fields: Mapping[str, Any], key: str, *, default: bool) -> bool:
    if not isinstance(value := fields.get(key, default), bool):
        raise InputError(f"'{key}' of '{name}' must be true or false.")
    return value
