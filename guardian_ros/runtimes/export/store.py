"""Exports once: atomically, and safely when interrupted or run twice at the same time."""

import hashlib
import re
from functools import partial
from pathlib import Path

from guardian_ros.core.errors import InputError, SetupError
from guardian_ros.runtimes.export.build import build_export
from guardian_ros.runtimes.export.checkpoint import read_json
from guardian_ros.runtimes.export.folder import MANIFEST, Export, is_export
from guardian_ros.runtimes.locks import make_once
from guardian_ros.runtimes.source import Source

_RECIPE = 3  # Raise it when a change to the exporter should replace cached exports.


def cached_export(source: Source, precision: str, cache: Path, *, force: bool = False) -> Export:
    """The export of `source` in `cache`, made now if it is absent or damaged."""
    key = hashlib.sha256(repr((source.identity(), _RECIPE)).encode()).hexdigest()[:12]
    name = re.sub(r"[^\w.-]", "_", source.title)[:80]
    return _ensure(source, precision, cache / "exports" / f"{name}-{precision}-{key}", force)


def export_to(source: Source, precision: str, folder: Path, *, force: bool = False) -> Export:
    """Export into `folder`. With `force`, an export that is there is replaced; nothing else is."""
    if is_export(folder) and not force:
        raise InputError(f"{folder} holds an export already. Add --force to replace it.")
    ours = {MANIFEST, *read_json(folder / MANIFEST)["sizes"]} if is_export(folder) else set()
    if folder.exists() and (others := {path.name for path in folder.iterdir()} - ours):
        raise InputError(f"{folder} holds other files, such as {min(others)}. Name a new folder.")
    return _ensure(source, precision, folder.resolve(), True)


def _ensure(source: Source, precision: str, folder: Path, force: bool) -> Export:
    try:
        make_once(
            folder, partial(build_export, source, precision), lambda: not force and _intact(folder)
        )
    except (OSError, MemoryError) as error:
        cause = str(error) or "out of memory"
        raise SetupError(
            f"Exporting to {folder.parent} failed: {cause}. Free some space, "
            "set cache_dir to another disk, or export on a larger machine and copy the folder."
        ) from error
    return Export.open(folder)


def _intact(folder: Path) -> bool:
    try:
        Export.open(folder)
    except SetupError:
        return False
    return True
