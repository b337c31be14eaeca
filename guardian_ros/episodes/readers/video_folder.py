"""Episodes from plain video files: each is one attempt, and its folder names the instruction.

Several cameras are told apart by name, as in `front/1.mp4`, `1/front.mp4` or `1_front.mp4`.
"""

import collections
import math
import re
from collections.abc import Iterator
from pathlib import Path

from guardian_ros.core.errors import InputError
from guardian_ros.core.timeline import View
from guardian_ros.episodes.episode import Episode, Skipped, instruction_of, sounds_moving
from guardian_ros.episodes.video import VideoFrames

_SUFFIXES = (".mp4", ".mov", ".mkv", ".avi", ".webm", ".m4v")
_WORD = r"(?:cam|camera|view|front|side|top|overhead|head|high|low|left|right|wrist|gripper|hand)"
_CAMERA = rf"{_WORD}(?:[_-]?(?:{_WORD}|\d))*"
_LAYOUTS = [
    re.compile(layout, re.IGNORECASE)
    for layout in (
        rf"(?P<task>.*/)?(?P<view>{_CAMERA})/(?P<id>[^/]+)",
        rf"(?P<task>.*/)?(?P<id>[^/]+)/(?P<view>{_CAMERA})",
        rf"(?P<task>.*/)?(?P<id>[^/]+?)[_.-](?P<view>{_CAMERA})",
    )
]


def has_videos(path: Path) -> bool:
    return bool(_videos(path))


def read_video_folder(path: Path, source: str) -> Iterator[Episode | Skipped]:
    """The videos at or under `path`, in the order of their numbers."""
    root = path if path.is_dir() else path.parent
    files = {file.relative_to(root).with_suffix("").as_posix(): file for file in _videos(path)}
    for (task, name), videos in _grouped(files).items():
        where = str(next(iter(videos.values())))
        views = tuple(
            View(view, moving=sounds_moving(view), frames=VideoFrames(file, 0.0, math.inf))
            for view, file in videos.items()
        )
        instruction = instruction_of(root / task)
        try:
            yield Episode(
                id=task + name, instruction=instruction, views=views, source=source, where=where
            )
        except InputError as error:
            yield Skipped(where, str(error))


def _grouped(files: dict[str, Path]) -> dict[tuple[str, str], dict[str, Path]]:
    """Each view's file, by the episode's folder and name. A layout must fit every file."""
    for layout in _LAYOUTS:
        episodes: dict[tuple[str, str], dict[str, Path]] = collections.defaultdict(dict)
        for name, file in files.items():
            if not (match := layout.fullmatch(name)):
                break
            episodes[match["task"] or "", match["id"]][match["view"]] = file
        else:
            return episodes
    return {
        (name.removesuffix(file.stem), file.stem): {"main": file} for name, file in files.items()
    }


def _videos(path: Path) -> list[Path]:
    found = (
        file
        for file in (path.rglob("*") if path.is_dir() else [path])
        if file.suffix.lower() in _SUFFIXES
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
    return sorted(found, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(12), str(file)))
