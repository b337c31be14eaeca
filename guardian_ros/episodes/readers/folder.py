"""Read our own format: a folder with `episodes.jsonl` and the frames that it lists."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Final

from guardian_ros.core.errors import InputError, suggest
from guardian_ros.core.timeline import Frame, Samples, Signal, View
from guardian_ros.core.verdict import Kind
from guardian_ros.episodes.episode import Episode, Skipped, sounds_moving
from guardian_ros.episodes.images import read_image
from guardian_ros.episodes.label_log import Label, read_labels
from guardian_ros.episodes.retention import is_cleared
from guardian_ros.episodes.rows import Row, check_version, described, read_rows, text, texts
from guardian_ros.episodes.signal_files import read_samples
from guardian_ros.episodes.time_column import seconds_of

INDEX: Final = "episodes.jsonl"
VERSION: Final = 1

_KNOWN = {
    *("version", "id", "kind", "instruction", "task", "views", "moving"),
    *("success", "source", "category", "reasoning"),
}


def read_folder(folder: Path, source: str = "") -> Iterator[Episode | Skipped]:
    """The episodes of one folder, or of its index file, in order. No frame is read yet.

    Rows that name no source get `source`, or else the folder's name. A label in the folder's
    `labels.jsonl` replaces the row's own. Those that a retention has cleared are left out.

    Raises:
        InputError: There is no index.
    """
    index = folder if folder.is_file() else folder / INDEX
    if not index.is_file():
        raise InputError(f"{folder} is not an episode folder: it has no {INDEX}.")
    source = source or index.resolve().parent.name
    labels = read_labels(index.parent)

    def parse(row: Row, line: int) -> Episode | None:
        episode = episode_of(row, index, line, source)
        episode = _labelled(episode, labels.get(episode.id))
        return None if episode.success is None and is_cleared(index.parent, row) else episode

    return (item for item in read_rows(index, parse) if item is not None)


def _labelled(episode: Episode, given: Label | None) -> Episode:
    if given is None or given.success is None:
        return episode
    return replace(episode, success=given.success, category=given.category)


def episode_of(row: Row, index: Path, line: int, source: str) -> Episode:
    """One row of `index`. Raises `InputError` if it is broken."""
    check_version(row, VERSION)
    for key in row.keys() - _KNOWN:
        # A label under "Success" would otherwise be silently read as no label.
        if (meant := key.strip().lower()) in _KNOWN and meant not in row:
            raise InputError(f"The key '{key}' must be written '{meant}'.")
    # Other tools use "kind" for their own ends, so only this one value means anything.
    is_plan = str(row.get("kind")).lower() == Kind.PLAN
    plan = texts(row, "plan") if is_plan else ()
    if is_plan and not plan:
        raise InputError("A plan episode needs 'plan', a list of steps.")
    known = _KNOWN | {"plan"} if is_plan else _KNOWN - {"kind"}
    return Episode(
        id=text(row, "id", required=True),
        **described(row, source),
        views=_views(row, index.parent, least=1 if is_plan else 2),
        signals=_signals(row, index.parent),
        plan=plan,
        extra={key: value for key, value in row.items() if key not in known},
        where=f"{index}:{line}",
    )


def _views(row: Row, folder: Path, least: int) -> tuple[View, ...]:
    views = row.get("views", {})
    if not isinstance(views, dict):
        raise InputError("'views' must map each camera's name to its image paths, first to last.")
    moving = texts(row, "moving") if "moving" in row else tuple(filter(sounds_moving, views))
    for name in moving:
        if name not in views:
            raise InputError(f"'moving' names '{name}', which is no view. {suggest(name, views)}")
    found = []
    for name in views:
        files = [folder / path.replace("\\", "/") for path in texts(views, name)]
        if len(files) < least:
            raise InputError(f"View '{name}' has {len(files)} images, and needs at least {least}.")
        times = _times(row, len(files))
        frames = [Frame(t, partial(read_image, f), f) for t, f in zip(times, files, strict=True)]
        found.append(View(name, moving=name in moving, frames=frames))
    return tuple(found)


def _signals(row: Row, folder: Path) -> tuple[Signal, ...]:
    files = row.get("signals") or {}
    if not isinstance(files, dict) or not all(isinstance(path, str) for path in files.values()):
        if row.get("views"):  # Rows have always been free to use the key for something else.
            return ()
        raise InputError("'signals' must map each signal's name to the path of a CSV file.")
    paths = {name: folder / path.replace("\\", "/") for name, path in files.items()}
    moved, frames = texts(row, "signals_moved"), row.get("signal_frames") or {}
    if not isinstance(frames, dict):
        raise InputError("'signal_frames' must map a signal's name to its frame_id.")
    return tuple(
        Signal(name, partial(_read_signal, path, text(frames, name)), name in moved)
        for name, path in paths.items()
    )


def _read_signal(path: Path, frame_id: str) -> Samples:
    return replace(read_samples(path), frame_id=frame_id)


def _times(row: Row, count: int) -> Sequence[float]:
    """Each image's second. Rows have always been free to use the key for something else."""
    times = row.get("times")
    if isinstance(times, str) and len(parts := re.findall(r"[^][\s,;]+", times)) == count:
        times = parts
    if not isinstance(times, list) or len(times) != count:
        return range(count)
    seconds = [seconds_of(str(time)) for time in times]
    for typed, second, before in zip(times, seconds, [-math.inf, *seconds], strict=False):
        if not before <= second < math.inf:
            raise InputError(f"'times' must be seconds that never go back, and has {typed!r:.40}.")
    return seconds
