"""Clips with their true events, from a `clips.jsonl`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Final

from guardian_ros.core.category import as_category
from guardian_ros.core.errors import InputError, suggest
from guardian_ros.episodes import Skipped
from guardian_ros.episodes.rows import Row, check_version, label, read_rows, text, texts
from guardian_ros.research.diagnose.diagnosis import Event, Span
from guardian_ros.research.diagnose.taxonomy import Taxonomy

INDEX: Final = "clips.jsonl"
VERSION: Final = 1
_MAX_EVENTS: Final = 1000


@dataclass(frozen=True)
class Reference:
    id: str
    instruction: str
    steps: tuple[str, ...]
    videos: dict[str, Path]
    generated: bool
    events: tuple[Event, ...]


def read_references(path: Path, taxonomy: Taxonomy) -> Iterator[Reference | Skipped]:
    """`path` is the file or its folder.

    Raises:
        InputError: There is no such file.
    """
    file = path / INDEX if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"There is no {file}. docs/guides/diagnosing.md gives its format.")
    return read_rows(file, partial(_reference, file.parent, taxonomy))


def _reference(folder: Path, taxonomy: Taxonomy, row: Row, line: int) -> Reference:
    check_version(row, VERSION)
    videos = row.get("videos") or {"camera": text(row, "video", required=True)}
    if not isinstance(videos, dict):
        raise InputError("'videos' must give a path for each view's name.")
    events = row.get("events")
    if not isinstance(events, list) or len(events) > _MAX_EVENTS:
        raise InputError(f"'events' must be a list of up to {_MAX_EVENTS}; [] for a clean clip.")
    return Reference(
        text(row, "id") or f"line {line}",
        text(row, "instruction", required=True),
        texts(row, "steps"),
        {name: folder / text(videos, name, required=True) for name in videos},
        bool(label(row, "generated")),
        tuple(_event(event, taxonomy) for event in events),
    )


def _event(fields: Any, taxonomy: Taxonomy) -> Event:
    if not isinstance(fields, dict):
        raise InputError("An event must have 'type', 'start_s' and 'end_s'.")
    name = as_category(text(fields, "type", required=True))
    if name not in taxonomy.types:
        raise InputError(f"There is no event type '{name}'. {suggest(name, taxonomy.types)}")
    try:
        span = Span(*(float(text(fields, key, required=True)) for key in Span._fields))
    except ValueError:
        span = Span(math.nan, math.nan)
    if not 0 <= span.start_s < span.end_s < math.inf:
        raise InputError("An event needs 'start_s' and a later 'end_s', in seconds.")
    kind = taxonomy.types[name]
    return Event.of(kind, span, text(fields, "description") or kind.meaning)
