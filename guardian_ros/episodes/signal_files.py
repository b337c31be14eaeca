"""A signal as a CSV file: a header, and then a row for each time."""

import array
import contextlib
import csv
import hashlib
import io
import itertools
import math
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

import cachetools
import numpy as np

from guardian_ros.core.errors import InputError
from guardian_ros.core.notices import warn_once
from guardian_ros.core.timeline import Samples, Signal
from guardian_ros.core.timeline.signal import MAX_CHANNELS, MAX_SAMPLES
from guardian_ros.episodes import time_column
from guardian_ros.episodes.sheet import DELIMITERS, TITLE_LINES, rows_of

MAX_BYTES: Final = 200_000_000

_WORDS: Final = {
    **dict.fromkeys(("", "na", "n/a", "#n/a", "null", "none"), math.nan),
    **{"true": 1.0, "false": 0.0},
}
_STAMP: Final = re.compile(r"(\S*)secs? \1(nano|n)secs?", re.IGNORECASE)
_REMEMBERED_BYTES: Final = 128_000_000


def read_samples(path: Path) -> Samples:
    """An empty cell is NaN. A column with no number, such as remarks, is named and left out.

    Raises:
        InputError: The file cannot be read, or is past a limit. The message names the line.
    """
    try:
        data = path.read_bytes() if path.stat().st_size <= MAX_BYTES else None
    except OSError as error:
        raise InputError(f"Cannot read the signal {path}: {error.strerror}.") from error
    if data is None or max(map(data.count, (b"\n", b"\r"))) > MAX_SAMPLES + TITLE_LINES:
        raise InputError(
            f"{path} is over the limit for a signal, of {MAX_SAMPLES} rows and "
            f"{MAX_BYTES // 10**6} MB. Cut it to one attempt, or thin it."
        )
    return _parsed(path, data)


def as_csv(samples: Samples) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(("time_s", *samples.channels))
    for time, row in zip(samples.times.tolist(), samples.values.tolist(), strict=True):
        writer.writerow((f"{time:.6f}", *("" if math.isnan(v) else f"{v:.7g}" for v in row)))
    return text.getvalue().encode()


@dataclass(frozen=True)
class _Header:
    """The columns' names.

    Attributes:
        below: The next row of words, which may hold units.
        above: The number of lines before the first row of numbers.
        fits: Whether that row is as wide.
    """

    names: list[str]
    below: list[str]
    delimiter: str
    above: int
    fits: bool

    @property
    def time(self) -> int:
        return time_column.time_column(self.names)


def _channels(names: Sequence[str], time: int, *, split: bool) -> list[int]:
    """The columns that hold measurements. With `split`, nanoseconds follow the `time`."""
    return [
        n
        for n, name in enumerate(names)
        if name
        and n not in (time, time + split)
        and not time_column.is_header_field(name)
        and not (n < time and time_column.is_counter(name))
    ]


@cachetools.cached(
    cachetools.LRUCache(_REMEMBERED_BYTES, lambda s: s.values.nbytes + s.times.nbytes + 1000),
    key=lambda path, data: hashlib.sha256(data).digest(),
    lock=threading.Lock(),
)
def _parsed(path: Path, data: bytes) -> Samples:
    """Teaching asks for each file many times. Callers share the result, so it is read-only."""
    header = _find_header(path, list(itertools.islice(_lines(data), TITLE_LINES)))
    names, time = header.names, header.time
    split = bool(_STAMP.fullmatch(" ".join(names[time : time + 2])))  # As a ROS stamp is.
    channels = _channels(names, time, split=split)
    if len(channels) > MAX_CHANNELS:
        raise InputError(f"{path} has {len(channels)} channels; the limit is {MAX_CHANNELS}.")
    if twice := [name for n, name in enumerate(names) if name and name in names[:n]]:
        raise InputError(f"{path} has two columns named '{twice[0]}'.")
    times, values, words = array.array("d"), array.array("d"), dict[int, str]()
    for line, cells in _rows(path, data, header):
        if not math.isfinite(second := time_column.seconds_of(cells[time])):
            raise InputError(f"{path}:{line}: '{names[time]}' must be a time, not '{cells[time]}'.")
        if split:
            second += time_column.seconds_of(cells[time + 1]) / 1e9
        if times and second < times[-1]:
            raise InputError(f"{path}:{line}: '{names[time]}' is the time, and must never go back.")
        times.append(second)
        for n in channels:
            if (value := _number(cells[n])) is None and n not in words:
                words[n] = f"{path}:{line}: '{names[n]}' must be a number, not '{cells[n]}'."
            values.append(math.nan if value is None else value)
    columns = dict(zip(channels, np.reshape(values, (len(times), -1)).T, strict=True))
    for n, complaint in words.items():
        if not np.isnan(columns.pop(n)).all():
            raise InputError(complaint)
        warn_once(
            f"A signal's column '{names[n]}' is left out, since it holds no plain number. "
            "If it is a channel, save it without units or brackets, one number to a cell."
        )
    if not columns:
        raise InputError(f"{path} has no rows of numbers.")
    name_and_unit = " ".join([names[time], *header.below[time : time + 1]])
    try:
        seconds = time_column.in_seconds(name_and_unit, np.array(times))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    samples = Signal.of(str(path), seconds, {names[n]: own for n, own in columns.items()}).read()
    samples.times.flags.writeable = samples.values.flags.writeable = False
    return samples


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace", newline="")


def _find_header(path: Path, lines: Sequence[str]) -> _Header:
    """It is above the first row of numbers, and as wide. A title may precede it."""
    if any("\0" in line for line in lines):
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.")
    found: list[_Header] = []
    for delimiter in DELIMITERS:
        with contextlib.suppress(csv.Error):
            rows = [
                [cell.strip() for cell in next(rows_of([line], delimiter), [])] for line in lines
            ]
            found += _headers(rows, delimiter)
    if not found:
        raise InputError(
            f"{path}: It needs a header that names the time and one channel or more, and then rows "
            "of numbers. It has no header, or no rows."
        )
    best = max(found[::-1], key=lambda h: (h.fits, time_column.names_time(h.names[h.time])))
    if any("\ufffd" in name for name in best.names):
        raise InputError(f"{path} is not UTF-8. Save the file as UTF-8.")
    return best


def _headers(rows: Sequence[list[str]], delimiter: str) -> Iterator[_Header]:
    numeric = [n for n, cells in enumerate(rows) if _is_numbers(cells, rows[n - 1] if n else [])]
    for first in numeric[:1]:
        above = [cells for cells in rows[:first] if any(cells[1:])]
        for names, below in itertools.pairwise([*above, list[str]()]):
            fits = len(names) >= len(rows[first]) or not any(rows[first][len(names) :])
            yield _Header(names, below, delimiter, first, fits)


def _is_numbers(cells: Sequence[str], above: Sequence[str]) -> bool:
    """A title may begin with a number too, and a row may hold remarks."""
    timed = [not math.isnan(time_column.seconds_of(cell)) for cell in cells]
    if len(cells) < 2:
        return False
    if len(above) == len(cells) and time_column.names_time(above[0]):
        return any(timed)
    return timed[0] and (any(timed[1:]) or any(_number(cell) is not None for cell in cells[1:]))


def _rows(path: Path, data: bytes, header: _Header) -> Iterator[tuple[int, list[str]]]:
    """Each with its line. Blank rows and repeats of the header are left out."""
    below = itertools.islice(_lines(data), header.above, None)
    reader, names = rows_of(below, header.delimiter, strict=True), header.names
    width = max(n for n, name in enumerate(names) if name) + 1
    try:
        for cells in reader:
            line = header.above + reader.line_num
            if not "".join(cells).strip() or cells[0].strip() == names[0] != "":
                continue
            if len(cells) < width or "".join(cells[len(names) :]).strip():
                raise InputError(f"{path}:{line}: The row has {len(cells)} cells, not {width}.")
            yield line, cells
    except csv.Error as error:
        line = header.above + reader.line_num
        raise InputError(f"{path}: Check the quotes up to line {line}: {error}.") from error


def _number(cell: str) -> float | None:
    try:
        return float(cell)
    except ValueError:
        if (typed := cell.strip().lower()) in _WORDS:
            return _WORDS[typed]
    with contextlib.suppress(ValueError):
        # Sensors write no thousands, so a comma is a decimal one.
        return float(typed.removeprefix("'").replace(",", ".").replace("\u2212", "-"))
    return None
