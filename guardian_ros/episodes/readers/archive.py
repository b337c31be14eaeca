"""The images of a Guardian data set's `records.tar.gz`, unpacked once into the cache."""

import hashlib
import logging
import shutil
import tarfile
import zlib
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Final

from guardian_ros.core.errors import InputError

MAX_IMAGE_BYTES: Final = 200_000_000

_log = logging.getLogger(__name__)


def anchored(name: str) -> PurePosixPath | None:
    """`name` from its `records/` part on; None if it has none, or could climb out of it."""
    parts = PurePosixPath(name).parts
    if "records" not in parts or ".." in parts:
        return None
    return PurePosixPath(*parts[parts.index("records") :])


class Records:
    """Finds a data set's images, in its `records` folder or else in its archive."""

    def __init__(self, folder: Path, cache: Path) -> None:
        self._folder = folder
        self._archive = folder / "records.tar.gz"
        self._cache = cache

    def locate(self, image: PurePosixPath) -> Path:
        if (self._folder / image).exists() or not self._archive.is_file():
            return self._folder / image
        if isinstance(self._unpacked, str):
            raise InputError(self._unpacked)
        return self._unpacked / image

    @cached_property
    def _unpacked(self) -> Path | str:
        """The folder, or why there is none, so that a damaged archive is tried only once."""
        status = self._archive.stat()
        identity = f"{self._archive.resolve()} {status.st_size} {status.st_mtime_ns}"
        target = self._cache / "records-v1" / hashlib.sha256(identity.encode()).hexdigest()[:16]
        done = target / "complete"
        if not done.exists():
            _log.info("Unpacking the images of %s into %s", self._archive, target)
            try:
                target.mkdir(parents=True, exist_ok=True)
                _unpack(self._archive, target)
                done.touch()
            except (tarfile.TarError, zlib.error, EOFError, OSError) as error:
                return f"Cannot unpack {self._archive}: {error}"
        return target


def _unpack(archive: Path, target: Path) -> None:
    # Nothing but plain files is ever created, so no later member can write through a link.
    with tarfile.open(archive, "r:*") as members:
        for member in iter(members.next, None):
            members.members.clear()  # type: ignore[attr-defined]  # It would keep every header.
            name = anchored(member.name)
            if name is None or name.suffix.lower() not in (".png", ".jpg", ".jpeg"):
                continue
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            if member.islnk():
                twin = anchored(member.linkname)
                if twin and twin != name and (target / twin).is_file():
                    shutil.copyfile(target / twin, target / name)
            elif member.isfile() and member.size <= MAX_IMAGE_BYTES:
                content = members.extractfile(member)
                (target / name).write_bytes(content.read() if content else b"")
