"""Deletes a recording's old pictures and signals. Every row, label and demonstration stays."""

import contextlib
import fcntl
import json
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Final

from guardian_ros.episodes.label_log import LABELS
from guardian_ros.episodes.rows import Row

NOTE: Final = "retention.json"
VERSION: Final = 1

_AT_ONCE: Final = 500
_DAY_S: Final = 86_400


def time_in(name: str) -> float | None:
    """The node's ids begin with the wall clock's time. Its stamps may be a simulation's."""
    with contextlib.suppress(ValueError):
        if name[8:9] + name[15:16] == "TZ":
            day = f"{name[:4]}-{name[4:6]}-{name[6:8]}"
            clock = f"{name[9:11]}:{name[11:13]}:{name[13:15]}"
            return datetime.fromisoformat(f"{day}T{clock}+00:00").timestamp()
    return None


def age_s(index: Path) -> float:
    """Of the first episode that a node recorded there; 0 if there is none."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError), index.open("rb") as file:
        return time.time() - (time_in(json.loads(file.readline())["id"]) or time.time())
    return 0


def cleared_bytes(folder: Path) -> int:
    """How much of the episodes' file has been gone through."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        return int(json.loads((folder / NOTE).read_bytes())["cleared_bytes"])
    return 0


def is_cleared(folder: Path, row: Row) -> bool:
    """Whether the row's files are gone, from a recording that has a retention."""
    return (folder / NOTE).exists() and not all((folder / path).exists() for path in _files(row))


def clear(index: Path, days: float, is_precious: Callable[[Row], bool]) -> tuple[int, bool]:
    """Go through the next rows that are older than `days`.

    Returns:
        The bytes that were freed, and whether more such rows are left.
    """
    folder, now = index.parent, time.time()
    old: list[Row] = []
    with index.open("rb") as file:
        end = file.seek(begin := cleared_bytes(folder))
        while len(old) < _AT_ONCE and (line := file.readline()).endswith(b"\n"):
            with contextlib.suppress(ValueError, KeyError, TypeError):
                row = json.loads(line)
                age = (now - (time_in(row["id"]) or float("inf"))) / _DAY_S
                if -1 < age < days:  # One from a clock that was far ahead must not stop the rest.
                    break
                if age > 0 and row.get("success") is None and not is_precious(row):
                    old.append(row)
            end += len(line)
    if end == begin:
        return 0, False
    freed = 0
    with (folder / LABELS).open("ab") as labels:
        fcntl.flock(labels, fcntl.LOCK_EX)
        labelled = _labelled(folder, {row["id"] for row in old})
        (folder / NOTE).touch()
        for path in (folder / p for row in old if row["id"] not in labelled for p in _files(row)):
            with contextlib.suppress(FileNotFoundError):
                if path.parent == folder / "frames":
                    freed += path.stat().st_size
                    path.unlink()
        # If this is torn, the rows are only gone through again.
        (folder / NOTE).write_text(json.dumps({"version": VERSION, "cleared_bytes": end}))
    return freed, len(old) == _AT_ONCE


def _labelled(folder: Path, names: set[str]) -> set[object]:
    """Those that any label names, even one that is withdrawn or broken."""
    with (folder / LABELS).open(encoding="utf-8", errors="replace") as file:
        return {word for line in file for word in line.split('"') if word in names}


def _files(row: Row) -> list[str]:
    signals = row.get("signals")
    frames = [path for paths in row.get("views", {}).values() for path in paths]
    return [*frames, *signals.values()] if isinstance(signals, dict) else frames
