"""The labels that people give to a recording's episodes, in a file that is only ever added to."""

import fcntl
import json
import logging
import os
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from guardian_ros.core.category import as_category, checked_category
from guardian_ros.core.errors import InputError
from guardian_ros.core.files import sync
from guardian_ros.core.request import MAX_ID_CHARS
from guardian_ros.episodes.episode import Skipped
from guardian_ros.episodes.rows import Row, check_version, label, newest_with, read_rows, text

LABELS: Final = "labels.jsonl"
VERSION: Final = 1

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Label:
    """A person's word on one episode. A later one replaces it.

    Attributes:
        success: None withdraws the earlier label.
        suggested_by: The model whose suggestion the person accepted, if they did.
        time: When it was given, in ISO 8601 and UTC.
        serial: Tells it from every other label.
        picked: The person chose the episode and saw its verdict, so it is no random sample.
    """

    id: str
    success: bool | None
    category: str = ""
    labeller: str = ""
    suggested_by: str = ""
    time: str = field(default_factory=lambda: time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()))
    serial: str = field(default_factory=lambda: os.urandom(6).hex())
    picked: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "category", as_category(self.category))

    def check(self) -> None:
        if self.category and self.success is not False:
            raise InputError("Only a failure has a category.")
        checked_category(self.category)
        if len(self.labeller) > MAX_ID_CHARS:
            raise InputError(f"The labeller's name is over the limit of {MAX_ID_CHARS} characters.")


def add_label(folder: Path, new: Label, *, replacing: str = "") -> None:
    """It is on the disk when this returns. Several processes may add at once.

    Args:
        replacing: If given, the serial that the episode's latest label must have.

    Raises:
        InputError: The label is wrong, or is not saved. The file is then as it was.
    """
    new.check()
    line = json.dumps({"version": VERSION, **vars(new)}).encode() + b"\n"
    try:
        with (folder / LABELS).open("a+b", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            rows = newest_with(folder / LABELS, new.id) if replacing else ()
            old = next((row for row in rows if row.get("id") == new.id), None)
            if old and old.get("serial") != replacing:
                who = old.get("labeller") or "Someone else"
                raise InputError(f"{who} has labelled this attempt since, so their label stands.")
            size = file.seek(0, os.SEEK_END)
            if size and os.pread(file.fileno(), 1, size - 1) != b"\n":  # A power cut tore it.
                line = b"\n" + line
            try:
                while line:
                    line = line[file.write(line) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(size)
                raise
            if not size:
                sync(folder)
    except OSError as error:
        raise InputError(f"The label was not saved in {folder}: {error.strerror}.") from error


def read_labels(folder: Path) -> dict[str, Label]:
    """Each episode's latest label, by its id. A broken line is logged, and costs only itself."""
    latest, broken = {}, []
    if (folder / LABELS).is_file():
        for found in read_rows(folder / LABELS, lambda row, line: label_of(row)):
            if isinstance(found, Skipped):
                broken.append(found)
            else:
                latest[found.id] = found
    if broken:
        _log.warning("Skipped %d labels. The first is at %s", len(broken), broken[0])
    return latest


def label_of(row: Row) -> Label:
    check_version(row, VERSION)
    if "success" not in row:
        raise InputError(f"'success' is missing. The keys are: {', '.join(row)}.")
    words = {k: text(row, k) for k in ("category", "labeller", "suggested_by", "time", "serial")}
    name, picked = text(row, "id", required=True), row.get("picked") is True
    return Label(name, label(row, "success"), picked=picked, **words)
