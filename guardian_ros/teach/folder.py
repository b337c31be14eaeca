"""Replaces a judge's folder in one step, and keeps the judge that was there."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from guardian_ros.core.errors import InputError
from guardian_ros.judges.manifest import MANIFEST
from guardian_ros.runtimes.locks import locked


def previous_of(out: Path) -> Path:
    return out.with_name(f"{out.name}.previous")


def check_replaceable(out: Path) -> None:
    for folder in (out, previous_of(out)):
        empty = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
        if not empty and not (folder / MANIFEST).is_file():
            raise InputError(f"{folder} exists, and is not a taught judge. Choose another --out.")


@contextlib.contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """A folder that takes the place of `out` once it is whole. The old judge is kept beside it."""
    partial = out.with_name(f".{out.name}.partial")
    with locked(out):
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        try:
            yield partial
            for path in filter(Path.is_file, partial.rglob("*")):
                with path.open("rb") as file:
                    os.fsync(file.fileno())
            if (out / MANIFEST).exists():
                shutil.rmtree(previous_of(out), ignore_errors=True)
                out.rename(previous_of(out))
            partial.rename(out)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
