"""Holds what was learned of many tasks, with only a few in memory."""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterator, Mapping
from typing import IO, Final, TypeVar

from cachetools import LRUCache

from guardian_ros.judges.goal import storage
from guardian_ros.judges.goal.course.course import Course
from guardian_ros.judges.goal.task import Task

T = TypeVar("T", Task, Course)

HELD: Final = 8
"""How many stay in memory for good. As many more stay there while they are in use."""


class Shelf(Mapping[str, T]):
    """By the task's key.

    The rest wait in a temporary file, and not in the judge's folder, which may be replaced or
    deleted while the judge runs.
    """

    def __init__(self) -> None:
        self._places: dict[str, T | tuple[IO[bytes], int, int]] = {}
        self._in_use: LRUCache[str, T] = LRUCache(HELD)
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def add(self, key: str, learned: T) -> None:
        if len(self) < HELD:
            self._places[key] = learned
            return
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        start = self._file.tell()
        self._places[key] = self._file, self._file.write(storage.packed(learned)), start
        self._file.flush()

    def __getitem__(self, key: str) -> T:
        if not isinstance(place := self._places[key], tuple):
            return place
        with self._lock:
            if key not in self._in_use:
                file, size, start = place
                self._in_use[key] = storage.unpacked(os.pread(file.fileno(), size, start))
            return self._in_use[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)
