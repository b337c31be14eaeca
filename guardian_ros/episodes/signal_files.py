"""A signal as a CSV file: a header, and then a row for each time, with the seconds first."""

import contextlib
import csv
import io
import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from guardian_ros.core.errors import InputError
from guardian_ros.core.notices import warn_once
from guardian_ros.core.timeline import Samples, Signal
from guardian_ros.core.timeline.signal import MAX_SAMPLES
from guardian_ros.episodes.episode import Skipped
from guardian_ros.episodes.rows import Row
from guardian_ros.episodes.sheet import read_sheet

_WORDS = {"": math.nan, "true": 1.0, "false": 0.0}


def read_samples(path: Path) -> Samples:
    """An empty cell is NaN. A column with no number, such as remarks, is named and left out.

    Raises:
        InputError: The file cannot be read. The message names the line.
    """
    times: list[float] = []
    columns: dict[str, list[float]] = {}
    words: dict[str, str] = {}
    header: list[str] = []

    def is_header(names: Sequence[str]) -> bool:
        header[:] = filter(None, names)
        return len(header) > 1 and not re.match(r"[-+]?[.,]?\d|$", names[0])

    def add(row: Row, line: int) -> None:
        (first, typed), *cells = ((name, cell) for name, cell in row.items() if name)
        if len(cells) + 1 != len(header):
            raise InputError(f"The row has {len(cells) + 1} cells, not {len(header)}.")
        if (time := _number(typed)) is None:
            raise InputError(f"'{first}' must be seconds, not '{typed}'.")
        if not math.isfinite(time) or (times and time < times[-1]):
            raise InputError("The first column must be seconds, and must never go back.")
        if len(times) == MAX_SAMPLES:
            raise InputError(f"The file has over {MAX_SAMPLES} rows, which is the limit.")
        times.append(time)
        for name, cell in cells:
            if (value := _number(cell)) is None:
                words.setdefault(name, f"{path}:{line}: '{name}' must be a number, not '{cell}'.")
            columns.setdefault(name, []).append(math.nan if value is None else value)

    try:
        for row in read_sheet(
            path, is_header, "seconds and one channel or more", add, as_typed=True
        ):
            if isinstance(row, Skipped):
                raise InputError(str(row))
    except OSError as error:
        raise InputError(f"Cannot read the signal {path}: {error.strerror}.") from error
    for name, complaint in words.items():
        if not np.isnan(columns.pop(name)).all():
            raise InputError(complaint)
    if not columns:
        raise InputError(f"{path} has no rows of numbers.")
    for name in words:
        warn_once(
            f"A signal's column '{name}' is left out, since it holds no plain number. "
            "If it is a channel, save it without units or brackets, one number to a cell."
        )
    return Signal.of(str(path), times, columns).read()


def as_csv(samples: Samples) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(("time_s", *samples.channels))
    for time, row in zip(samples.times.tolist(), samples.values.tolist(), strict=True):
        writer.writerow((f"{time:.6f}", *("" if math.isnan(v) else f"{v:.7g}" for v in row)))
    return text.getvalue().encode()


def _number(cell: str) -> float | None:
    if (typed := cell.strip().lower()) in _WORDS:
        return _WORDS[typed]
    with contextlib.suppress(ValueError):
        # Sensors write no thousands, so a comma is a decimal one.
        return float(typed.replace(",", ".").replace("\u2212", "-"))
    return None
