"""The signals of the examples that a taught judge keeps in a task's folder."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from guardian_ros.core.timeline import Signal


def stored_signals(
    folder: Path, names: Sequence[str], *, success: bool, most: int
) -> list[tuple[Signal, ...]]:
    """Those `names`, of the newest examples with this outcome that have them all."""
    rows = map(json.loads, (folder / "episodes.jsonl").read_bytes().splitlines())
    files = [row.get("signals", {}) for row in rows if row["success"] == success]
    whole = [own for own in files if own.keys() >= {*names}]
    return [tuple(_signal(name, folder / own[name]) for name in names) for own in whole[-most:]]


def _signal(name: str, path: Path) -> Signal:
    with path.open(encoding="utf-8", newline="") as file:
        (_, *channels), *rows = csv.reader(file)
    times, *columns = np.transpose([[float(cell or "nan") for cell in row] for row in rows])
    return Signal.of(name, times, dict(zip(channels, columns, strict=True)))
