"""A judge as one file: a ZIP archive of its folder."""

import hashlib
import shutil
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from guardian_ros.core.cache import cache_root
from guardian_ros.core.errors import InputError
from guardian_ros.core.settings import Settings
from guardian_ros.runtimes.locks import make_once


def pack(folder: Path, file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
        for path in sorted(folder.rglob("*")):
            archive.write(path, path.relative_to(folder))


def unpacked(file: Path, marker: str, cache_dir: str) -> Path:
    """Its folder that holds the file `marker`, in the cache. Raises `InputError`."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            listing = repr([(member.filename, member.CRC) for member in members])
            key = hashlib.sha256(listing.encode()).hexdigest()[:24]
            home = cache_root(Settings(cache_dir=cache_dir)) / "judges" / key
            inner = _shallowest((Path(member.filename) for member in members), marker, file)

            def unpack(folder: Path) -> None:
                if sum(member.file_size for member in members) > shutil.disk_usage(folder).free:
                    raise InputError(f"{home.parent} has no room to unpack {file}.")
                archive.extractall(folder)

            make_once(home, unpack, home.exists)
            return home / inner
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"{file} is no whole judge ({error}). 'judge' is a folder that `guardian teach` wrote, "
            "or a file from `guardian pack`."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot unpack {file}: {error.strerror}.") from error


def _shallowest(paths: Iterable[Path], marker: str, file: Path) -> Path:
    found = [p for p in paths if p.name == marker and not p.is_absolute() and ".." not in p.parts]
    if not found:
        raise InputError(f"{file} is no judge: it has no {marker}.")
    return min(found, key=lambda path: len(path.parts)).parent
