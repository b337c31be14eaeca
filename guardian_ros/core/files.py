"""Files that are whole or absent, even after a power cut."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO


def sync(path: Path) -> None:
    """Bring a file's content, or a folder's names, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def replacing(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    """A file that takes the place of `path` only once it is whole."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("w", encoding=encoding, errors="replace", newline="") as file:
            yield file
        sync(partial)
        partial.replace(path)
        sync(path.parent)
    finally:
        partial.unlink(missing_ok=True)


def save_note(path: Path, version: int, /, **fields: Any) -> None:
    """A note is a small JSON file with its format's version."""
    with replacing(path) as file:
        json.dump({"version": version, **fields}, file)


def read_note(path: Path, version: int) -> dict[str, Any]:
    """Empty unless it is there, whole, and of this version."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        if (found := json.loads(path.read_bytes()))["version"] == version:
            return found
    return {}
