"""Append episodes to a folder in our own format."""

import fcntl
import hashlib
import io
import json
import os
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final, Literal

from PIL import Image

from guardian_ros.core.errors import InputError
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.question import Question
from guardian_ros.episodes.readers.folder import INDEX, VERSION
from guardian_ros.episodes.signal_files import as_csv

_PNG: Final = {"format": "PNG", "compress_level": 1}
_JPEG: Final = {"format": "JPEG", "quality": 95, "subsampling": 0}
_WEBP: Final = {"format": "WEBP", "method": 2}
_SUFFIXES: Final = {"PNG": "png", "JPEG": "jpg", "WEBP": "webp"}


@dataclass(frozen=True)
class Detail:
    """How much of a camera's stream is saved.

    Attributes:
        ends: Pillow's options for the start and the end, and `between` for the other frames.
        moments: The most frames in between.
        side: The longest that a frame's side may be.
    """

    name: str
    ends: Mapping[str, Any]
    between: Mapping[str, Any] = field(default_factory=dict)
    moments: int = sys.maxsize
    side: int = sys.maxsize


LOSSLESS: Final = Detail("", _PNG, _PNG)
WHOLE: Final = Detail("", _JPEG, _JPEG | {"quality": 85, "subsampling": 2})
BRIEF: Final = Detail("brief", _WEBP | {"quality": 90}, _WEBP | {"quality": 30}, moments=8)
ENDS: Final = Detail("ends", _JPEG, moments=0)
SMALL: Final = Detail("small", _WEBP | {"quality": 60}, moments=0, side=320)


class EpisodeWriter:
    """Adds to a folder, new or not. Several threads or processes may share the folder.

    A row is written after its frames, so a kill or a full disk loses only the episode in hand.

    Args:
        wrote: Is told how many bytes were written.
    """

    def __init__(
        self,
        folder: Path,
        image_format: Literal["png", "jpg"] = "png",
        *,
        wrote: Callable[[int], None] = lambda size: None,
    ) -> None:
        self.folder = folder
        self._detail, self._wrote = LOSSLESS if image_format == "png" else WHOLE, wrote
        (folder / "frames").mkdir(parents=True, exist_ok=True)

    def append(
        self, episode_id: str, question: Question, detail: Detail | None = None, /, **fields: Any
    ) -> None:
        """Save `question` with `fields`: `success`, `source`, `category` or keys of your own.

        Raises:
            InputError: A field would replace what the question says, or an end frame is missing.
        """
        row: dict[str, Any] = {"version": VERSION, "id": episode_id}
        if question.plan:
            row |= {"kind": "plan", "instruction": question.task, "plan": question.plan}
        else:
            row |= {"instruction": question.subtask, "task": question.task}
            if not question.timeline.streams or any(view.end is None for view in question.views):
                raise InputError("A subtask's episode needs a start and an end frame of each view.")
        row |= {"moving": [view.name for view in question.views if view.moving], "views": {}}
        if question.signals:
            moved = [signal.name for signal in question.signals if signal.has_moved]
            row |= {"signals": {}, "signals_moved": moved}
        times = [frame.time_s for frame in question.views[0].frames] if question.views else []
        detail = detail or self._detail
        if (gaps := len(times) - 1) > (kept := detail.moments + 1):
            times = [times[round(n * gaps / kept)] for n in range(kept + 1)]
        if detail.name:
            row["detail"] = detail.name
        if times and (question.signals or len(times) > 2) and "times" not in fields:
            row["times"] = times
        if clash := sorted(fields.keys() & row.keys()):
            raise InputError(f"These keys come from the question: {', '.join(clash)}.")
        files: dict[str, bytes] = {}
        for view in question.views:
            # All views share one list of times.
            middle = view.sampled(times[1:-1]).frames if len(times) > 2 else ()
            frames = (view.start, *(frame.read() for frame in middle), view.end)
            encoded = dict(
                _encode(f"{episode_id}_{view.name}_{n}", f, detail, between=0 < n <= len(middle))
                for n, f in enumerate(frames)
                if f is not None
            )
            row["views"][view.name] = list(encoded)
            files |= encoded
        for signal in question.signals:
            samples = signal.read()
            path, data = _named(f"{episode_id}_{signal.name}", as_csv(samples), "csv")
            row["signals"][signal.name], files[path] = path, data
            if samples.frame_id:
                row.setdefault("signal_frames", {})[signal.name] = samples.frame_id
        self.add_row(INDEX, row | fields, files)

    def add_row(self, name: str, row: Mapping[str, Any], files: Mapping[str, bytes] = {}) -> None:
        """Write `files`, and then add `row` to the JSON Lines file `name`."""
        line = json.dumps(row, allow_nan=False).encode() + b"\n"
        (self.folder / "frames").mkdir(parents=True, exist_ok=True)  # It may have been moved away.
        for path, data in files.items():
            target = self.folder / path
            if not target.exists() or target.read_bytes() != data:
                target.write_bytes(data)
        with (self.folder / name).open("a+b") as index:
            fcntl.flock(index, fcntl.LOCK_EX)
            size = index.seek(0, os.SEEK_END)
            torn = size > 0 and os.pread(index.fileno(), 1, size - 1) != b"\n"
            index.write(b"\n" + line if torn else line)
        self._wrote(len(line) + sum(map(len, files.values())))


def _encode(name: str, frame: Pixels, detail: Detail, *, between: bool) -> tuple[str, bytes]:
    image, encoded = Image.fromarray(frame), io.BytesIO()
    image.thumbnail((detail.side, detail.side))
    image.save(encoded, **(options := detail.between if between else detail.ends))
    return _named(name, encoded.getvalue(), _SUFFIXES[options["format"]])


def _named(name: str, data: bytes, suffix: str) -> tuple[str, bytes]:
    """The digest keeps a repeated id from replacing an earlier episode's files."""
    digest = hashlib.sha256(data).hexdigest()[:12]
    return f"frames/{re.sub(r'[^A-Za-z0-9_-]', '_', name)[-100:]}_{digest}.{suffix}", data
