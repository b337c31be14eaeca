"""Puts a new judge in its place. A kill at any moment loses neither judge, and no example."""

import contextlib
import itertools
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path

from guardian_ros.core.errors import InputError
from guardian_ros.core.files import sync
from guardian_ros.episodes.kept import content_of
from guardian_ros.judges.manifest import MANIFEST, TASKS, Manifest, previous_of
from guardian_ros.runtimes.locks import locked

_log = logging.getLogger(__name__)


@contextlib.contextmanager
def workshop(out: Path) -> Iterator[Path]:
    """An empty folder for the judge that is to be `out`. Other teachings of `out` wait."""
    if out.exists() and not (out / MANIFEST).is_file() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} exists, and is not a taught judge. Choose another --out.")
    partial = _hidden(out, "partial")
    with locked(out):
        for left_over in (partial, _hidden(out, "discarded")):
            shutil.rmtree(left_over, ignore_errors=True)
        if _hidden(out, "ready").exists():
            _log.warning("Installing the judge of a teaching that was ended at its last moment.")
            _swap(out)
        partial.mkdir()
        try:
            yield partial
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def install(folder: Path, out: Path) -> None:
    """The judge that was there becomes the previous one."""
    _settle(folder)
    folder.rename(_hidden(out, "ready"))
    _swap(out)


def reject(folder: Path, out: Path) -> None:
    _settle(folder)
    _vacate(rejected_of(out), out, folder)
    folder.rename(rejected_of(out))


def rejected_of(out: Path) -> Path:
    return out.with_name(f"{out.name}.rejected")


def _hidden(out: Path, state: str) -> Path:
    return out.with_name(f".{out.name}.{state}")


def _settle(folder: Path) -> None:
    """Give each file the mode that the umask gave `folder`, and bring it to the disk."""
    allowed = folder.stat().st_mode & 0o7777
    for path in (*folder.rglob("*"), folder):
        if path.stat().st_mode & 0o7777 != (mode := allowed if path.is_dir() else allowed & 0o666):
            path.chmod(mode)
        sync(path)


def _swap(out: Path) -> None:
    ready = _hidden(out, "ready")
    if (out / MANIFEST).exists():
        _vacate(previous_of(out), out, ready)
        out.rename(previous_of(out))
    ready.rename(out)


def _vacate(place: Path, out: Path, new: Path) -> None:
    """Delete what is at `place` if it is a judge whose examples live on, or else set it aside."""
    if not place.exists():
        return
    own = {content_of(path) for path in place.glob(f"{TASKS}/*/frames/*")}
    for judge in (new, out):
        with contextlib.suppress(InputError):
            if own:
                own -= {content_of(Path(name)) for name in Manifest.open(judge).files}
    if own or not (place / MANIFEST).exists():
        (earlier := out.with_name(f"{out.name}.earlier")).mkdir(exist_ok=True)
        free = next(path for n in itertools.count(1) if not (path := earlier / str(n)).exists())
        place.rename(free)
        _log.info("%s may hold the last copy of some examples, so it is now %s.", place, free)
    else:
        shutil.rmtree(place.rename(_hidden(out, "discarded")), ignore_errors=True)
