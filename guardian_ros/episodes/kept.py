"""Reads the examples that a taught judge keeps. Each task's folder is an episode folder."""

import collections
import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Final

from guardian_ros.core.errors import InputError
from guardian_ros.core.timeline import Signal
from guardian_ros.episodes import Episode, Skipped, read_folder
from guardian_ros.episodes.readers.folder import INDEX

MOST_FILMED: Final = 12
"""Of one task: how many demonstrations, the newest, watching is learned from."""
LEAST_FRAMES: Final = 5


def is_filmed(episode: Episode) -> bool:
    """Whether it has enough frames to show how it ran."""
    return bool(episode.views) and all(len(v.frames) >= LEAST_FRAMES for v in episode.views)


def stored(folder: Path) -> dict[str, Episode]:
    """A task's examples by their keys, with unique ids and with no file read but the index.

    Of two with the same content the later one holds, unless a person judged only the earlier.
    """
    latest: dict[str, Episode] = {}
    for row in read_folder(folder) if (folder / INDEX).exists() else ():
        if isinstance(row, Skipped):
            raise InputError(f"The judge's examples are damaged: {row}")
        # Version 1 of a task marked only successes as confirmed.
        extra = {**row.extra, "confirmed": row.extra["confirmed"] or not row.success}
        old = latest.get(key := key_of(row))
        if not old or extra["confirmed"] or not old.extra["confirmed"]:
            signals = tuple(replace(s, read=functools.cache(s.read)) for s in row.signals)
            latest[key] = replace(row, signals=signals, extra=extra)
    uses: collections.Counter[str] = collections.Counter()
    for key, episode in latest.items():
        uses[episode.id] += 1
        if uses[episode.id] > 1:
            latest[key] = replace(episode, id=f"{episode.id} ({uses[episode.id]})")
    return latest


def key_of(example: Episode) -> str:
    """The same for every stored example of the same content, in any judge."""
    ends = [file for view in example.views for file in (view.files[0], view.files[-1])]
    return "-".join(map(content_of, (*ends, *map(Path, example.extra.get("signals", {}).values()))))


def content_of(file: Path) -> str:
    """The digest with which the name of an example's file ends."""
    return file.stem.rpartition("_")[2]


def stored_signals(
    folder: Path, names: Sequence[str], *, success: bool, most: int
) -> list[tuple[Signal, ...]]:
    """Those `names`, of the newest examples with this outcome that have them all."""
    found = (
        {s.name: s for s in e.signals} for e in stored(folder).values() if e.success is success
    )
    return [tuple(own[name] for name in names) for own in found if own.keys() >= {*names}][-most:]
