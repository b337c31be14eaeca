"""Rows of a CSV file, as spreadsheets save it."""

import csv
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Final, TextIO, TypeVar

from guardian_ros.core.errors import InputError
from guardian_ros.episodes.episode import Skipped
from guardian_ros.episodes.rows import Row

T = TypeVar("T")
Wanted = Callable[[Sequence[str]], bool]

DELIMITERS: Final = ",;\t|"
TITLE_LINES: Final = 20

_FORMULA = re.compile(r"\s*[=+\-@]")
_UNPRINTED = re.compile(r"\x1b\[[\d;]*m|[\0-\x08\x0e-\x1f\x7f]")  # As copied from a terminal.
_UNDECODED = re.compile("[\udc80-\udcff]")


def as_cell(value: object) -> object:
    """`value`, with a mark before any text that a spreadsheet would run as a formula."""
    if not isinstance(value, str):
        return value
    value = value.replace("\0", "")  # Python 3.10's csv cannot write one.
    return f"'{value}" if _FORMULA.match(value) else value


def rows_of(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Any:
    """A `csv.reader`. With `strict`, it raises `csv.Error` at a stray quote."""
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def has_header(path: Path, wanted: Wanted) -> bool:
    with _open(path) as file:
        return _find_header(file, wanted) is not None


def read_sheet(
    path: Path, wanted: Wanted, needs: str, parse: Callable[[Row, int], T]
) -> Iterator[T | Skipped]:
    """`parse(row, line number)` for each row below the first header that is `wanted`.

    Column names are lower case, with underscores for spaces.

    Raises:
        InputError: There is no such header, or no row. `needs` names the header's columns.
    """
    with _open(path) as file:
        if (header := _find_header(file, wanted)) is None:
            raise InputError(f"{path}: It needs a header with {needs}, and must be UTF-8.")
        names, delimiter, above = header
        if twice := sorted({name for name in names if name and names.count(name) > 1}):
            raise InputError(f"{path}:{above} has two columns named '{twice[0]}'.")
        reader = rows_of(file, delimiter, strict=True)
        empty = True
        while True:
            line = above + reader.line_num + 1
            try:
                if (cells := next(reader, None)) is None:
                    break
                cells = [_UNPRINTED.sub("", cell) for cell in cells]
                if any(map(str.strip, cells)) and _names(cells) != names:
                    empty = False
                    yield parse(_row(names, cells, delimiter), line)
            except csv.Error as error:
                last, empty = above + reader.line_num, False
                yield Skipped(f"{path}:{line}", f"Check the quotes up to line {last}: {error}.")
            except InputError as error:
                yield Skipped(f"{path}:{line}", str(error))
    if empty:
        raise InputError(f"{path}: It has a header, and no rows.")


def _open(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="surrogateescape", newline="")


def _find_header(file: TextIO, wanted: Wanted) -> tuple[list[str], str, int] | None:
    lines = itertools.islice(iter(lambda: file.readline(10_000), ""), TITLE_LINES)
    for number, line in enumerate(lines, start=1):
        for delimiter in DELIMITERS:
            cells = rows_of([line.replace("\0", "?")], delimiter)
            if wanted(names := _names(next(cells))):
                return names, delimiter, number
    return None


def _names(cells: Sequence[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]


def _row(names: Sequence[str], cells: Sequence[str], delimiter: str) -> Row:
    if any(map(str.strip, cells[len(names) :])):
        raise InputError(
            f"The row has {len(cells)} cells for {len(names)} columns. "
            f"Put quotes around text that holds {delimiter!r}."
        )
    if any(map(_UNDECODED.search, cells)):
        raise InputError("The row is not UTF-8. Save the file as UTF-8.")
    unmarked = (c[1:] if c[:1] == "'" and _FORMULA.match(c[1:]) else c for c in cells)
    return dict(zip(names, unmarked, strict=False))
