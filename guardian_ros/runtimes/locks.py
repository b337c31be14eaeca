"""Folders that several processes share, such as those in the cache."""

import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from guardian_ros.core.files import sync

_TIMEOUT_S = 4 * 3600

_log = logging.getLogger(__name__)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only process that writes `folder`. The lock ends if its holder is killed."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.with_name(f".{folder.name}.lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        _log.info("Waiting for another process, which is writing %s.", folder)
        lock.acquire(timeout=_TIMEOUT_S)
    try:
        yield
    finally:
        lock.release()


def make_once(folder: Path, fill: Callable[[Path], object], is_made: Callable[[], bool]) -> None:
    """Have `fill` write the folder, unless it `is_made`. A power cut never leaves half of it."""
    if is_made():
        return
    partial = folder.with_name(f".{folder.name}.partial")
    with locked(folder):
        if is_made():  # By the process that held the lock.
            return
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        try:
            fill(partial)
            for path in partial.rglob("*"):
                sync(path)
            shutil.rmtree(folder, ignore_errors=True)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
