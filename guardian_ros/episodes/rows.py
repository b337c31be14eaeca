"""Rows of a JSON Lines file, and their values as people type them."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Final, TypeVar

from guardian_ros.core.errors import InputError
from guardian_ros.episodes.episode import Skipped

T = TypeVar("T")
Row = Mapping[str, Any]

MAX_ROW_BYTES: Final = 4_000_000

_BLOCK_BYTES: Final = 2**20
_TRUE = ("true", "1", "1.0", "yes", "y", "pass", "passed", "success", "succeeded")
_FALSE = ("false", "0", "0.0", "no", "n", "fail", "failed", "failure")
_UNLABELLED = ("", "none", "null", "nan", "na", "n/a", "unknown")


def read_rows(path: Path, parse: Callable[[Row, int], T]) -> Iterator[T | Skipped]:
    """`parse(row, line number)` for each line. A broken line costs only itself."""
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_BYTES), b""), start=1):
            try:
                if len(line) == MAX_ROW_BYTES:
                    while line and not line.endswith(b"\n"):
                        line = file.readline(MAX_ROW_BYTES)
                    raise InputError(f"The line is over the limit of {MAX_ROW_BYTES} bytes.")
                if (row := _decode(line)) is not None:
                    yield parse(row, number)
            except InputError as error:
                yield Skipped(f"{path}:{number}", str(error))


def read_every_row(path: Path, parse: Callable[[Row, int], T]) -> Iterator[T]:
    """As `read_rows`, but a broken line raises `InputError`."""
    for row in read_rows(path, parse):
        if isinstance(row, Skipped):
            raise InputError(str(row))
        yield row


def newest_with(path: Path, value: str) -> Iterator[Row]:
    """The rows that hold the text `value`, the last first. No other line is parsed."""
    quoted, rest = json.dumps(value).encode(), b""
    with path.open("rb") as file:
        end = file.seek(0, os.SEEK_END)
        while end:
            start = file.seek(max(0, end - _BLOCK_BYTES))
            block, end = file.read(end - start) + rest, start
            rest = block[: block.find(b"\n") + 1 or None] if start else b""
            lines = block[len(rest) :].split(b"\n") if quoted in block else []
            for line in reversed(lines):
                with contextlib.suppress(InputError):
                    if quoted in line and (row := _decode(line)):
                        yield row


def _decode(line: bytes) -> Row | None:
    try:
        content = line.decode("utf-8-sig")
        if not content.strip():
            return None
        row = json.loads(content)
    except UnicodeError as error:
        raise InputError("The line is not UTF-8. Save the file as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", error)
        raise InputError(f"The line is not one whole JSON object ({cause}).") from error
    if not isinstance(row, dict):
        raise InputError("The line is not one whole JSON object.")
    return row


def text(row: Row, key: str, *, required: bool = False) -> str:
    """The text under `key`. Numbers count as text, since ids often are."""
    value = row.get(key)
    if isinstance(value, (list, dict, bool)):
        raise InputError(f"'{key}' must be text, not {json.dumps(value)[:60]}.")
    # Half a surrogate pair is valid JSON, but no file or tokenizer takes it.
    found = "" if value is None else str(value).strip().encode(errors="replace").decode()
    if required and not found:
        raise InputError(f"'{key}' is missing or empty. The keys are: {', '.join(row)}.")
    return found


def texts(row: Row, key: str) -> tuple[str, ...]:
    """The list of texts under `key`; empty when there is none."""
    values = row.get(key) or []
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise InputError(f"'{key}' must be a list of texts, not {json.dumps(values)[:60]}.")
    return tuple(values)


def label(row: Row, key: str) -> bool | None:
    """The outcome under `key`; None when it is absent or blank."""
    word = str(row.get(key)).strip().lower()
    if word in _UNLABELLED:
        return None
    if word not in (*_TRUE, *_FALSE):
        raise InputError(f"'{key}' must be true, false or empty, not {row[key]!r}.")
    return word in _TRUE


def check_version(row: Row, known: int) -> None:
    """A row that names no version has the first."""
    if (version := row.get("version", known)) != known:
        raise InputError(
            f"The row has format version {version!r}, and this release reads version {known}. "
            "Upgrade guardian_ros."
        )


def described(row: Row, source: str) -> dict[str, Any]:
    """The fields of an `Episode` that every list gives alike. `source` is the default."""
    return {
        **{key: text(row, key) for key in ("task", "category", "reasoning")},
        "instruction": text(row, "instruction", required=True),
        "success": label(row, "success"),
        "source": text(row, "source") or source,
    }
