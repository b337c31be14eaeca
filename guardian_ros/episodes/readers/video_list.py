"""Episodes from video files that a CSV or JSON Lines file lists, one episode a row."""

import contextlib
import functools
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from guardian_ros.core.errors import InputError
from guardian_ros.core.notices import warn_once
from guardian_ros.core.timeline import View
from guardian_ros.episodes.episode import Episode, Skipped, sounds_moving
from guardian_ros.episodes.rows import Row, described, read_rows, text
from guardian_ros.episodes.sheet import has_header, read_sheet
from guardian_ros.episodes.video import VideoFrames

_VIDEO = re.compile(r"video(?:_path|_file|\.(?P<view>.+))?")
_TEXTS = ("id", "instruction", "task", "source", "category", "reasoning")
_IN_SECONDS = r"(?:[\W_]*time)?(?P<unit>[\W_]*(?:s|secs?|seconds))?\W*"
_BOUNDS = {
    "start_s": re.compile(rf"(?:start|begin){_IN_SECONDS}", re.IGNORECASE),
    "end_s": re.compile(rf"(?:end|stop){_IN_SECONDS}", re.IGNORECASE),
}
_SOUNDS_MEANT = re.compile(
    r"(?<![a-z])(?:start|begin|end|stop|duration|video|label|outcome|result|succe|fail)"
    r"|^(?:from|to)$",
    re.IGNORECASE,
)


def is_video_list(path: Path) -> bool:
    if path.suffix.lower() != ".jsonl":
        return has_header(path, _lists_videos)
    rows = read_rows(path, lambda row, _: _lists_videos(row) and "views" not in row)
    return next(rows, False) is True


def names_videos(path: Path) -> bool:
    """Whether a sheet has a column of videos, whatever else it lacks."""
    return has_header(path, lambda names: any(map(_VIDEO.fullmatch, names)))


def read_video_list(path: Path, source: str) -> Iterator[Episode | Skipped]:
    parse = functools.partial(_episode, path, source)
    if path.suffix.lower() == ".jsonl":
        return read_rows(path, parse)
    return read_sheet(path, _lists_videos, "the columns 'video' and 'instruction'", parse)


def _lists_videos(names: Iterable[str]) -> bool:
    return "instruction" in names and any(map(_VIDEO.fullmatch, names))


def _episode(path: Path, source: str, row: Row, line: int) -> Episode:
    columns = {key: match["view"] or "main" for key in row if (match := _VIDEO.fullmatch(key))}
    videos = {view: name for key, view in columns.items() if (name := text(row, key))}
    if not videos:
        raise InputError("The row names no video.")
    start, end = (_bound(row, name) for name in _BOUNDS)
    start_s, end_s = _seconds(row, start, 0.0), _seconds(row, end, math.inf)
    if start_s >= end_s:
        raise InputError(f"'{start}' ({start_s:g}) must be before '{end}' ({end_s:g}).")
    views = []
    for view, name in videos.items():
        file = path.parent / name.replace("\\", "/")
        frames = VideoFrames(file, start_s, end_s)
        views.append(View(view, moving=sounds_moving(view), frames=frames))
    known = {*columns, *_TEXTS, "success", start, end, ""}
    if unused := [k for k in row if k not in known and _SOUNDS_MEANT.search(k) and row[k] != ""]:
        warn_once(
            f"{path}: {', '.join(map(repr, unused))} is not used. A part of a video is 'start_s' "
            "to 'end_s', in seconds; the outcome is 'success'; a camera is 'video.NAME'."
        )
    return Episode(
        id=text(row, "id") or next(iter(videos.values())) + (f"@{start_s:g}" if start_s else ""),
        **described(row, source),
        views=tuple(views),
        extra={key: value for key, value in row.items() if key not in known},
        where=f"{path}:{line}",
    )


def _bound(row: Row, name: str) -> str:
    """The column that gives `name`, such as "Start (s)". With no unit, it may hold other things."""
    for match in filter(None, map(_BOUNDS[name].fullmatch, () if name in row else row)):
        with contextlib.suppress(InputError):
            if match["unit"] or _seconds(row, match[0], 0.0) >= 0:
                return match[0]
    return name


def _seconds(row: Row, key: str, default: float) -> float:
    if not (typed := text(row, key)):
        return default
    with contextlib.suppress(ValueError):
        # A decimal comma is clear unless three digits follow it.
        parts = re.sub(r",(?!\d{3}$)", ".", typed).removesuffix("s").split(":")
        numbers = [float(part) for part in reversed(parts)]
        if len(numbers) <= 3 and all(0 <= number < math.inf for number in numbers):
            return float(sum(number * 60**place for place, number in enumerate(numbers)))
    raise InputError(f"'{key}' must be seconds, such as 12.5 or 1:02.5, not '{typed}'.")
