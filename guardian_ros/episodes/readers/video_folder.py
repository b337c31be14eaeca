"""Episodes from plain video files: each is one attempt, and its folder names the instruction.

Several cameras are told apart by name, as in `front/1.mp4`, `1/front.mp4` or `1_front.mp4`.
"""

import collections
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from guardian_ros.core.errors import InputError
from guardian_ros.core.notices import warn_once
from guardian_ros.core.timeline import View
from guardian_ros.episodes.episode import Episode, Skipped, instruction_of, sounds_moving
from guardian_ros.episodes.video import VideoFrames

_SUFFIXES = (".mp4", ".mov", ".mkv", ".avi", ".webm", ".m4v", ".mpg", ".mpeg", ".mts", ".wmv")
_PLACE = r"(?:front|side|top|overhead|head|high|low|left|right|wrist|gripper|hand)"
_WORD = rf"(?:cam|camera|view|{_PLACE})"
_CAMERA = rf"{_WORD}(?:[_-]?(?:{_WORD}|\d))*"
_LAYOUTS = [
    re.compile(layout, re.IGNORECASE)
    for layout in (
        rf"(?P<task>.*/)?(?P<view>{_CAMERA})/(?P<id>[^/]+)",
        rf"(?P<task>.*/)?(?P<id>[^/]+)/(?P<view>{_CAMERA})",
        rf"(?P<task>.*/)?(?P<id>[^/]+?)[_.-](?P<view>{_CAMERA})",
        rf"(?P<task>)(?P<view>(?:{_WORD}[_-]?)*{_PLACE})[_-]?(?P<id>\d+)",
        rf"(?P<task>)(?P<id>)(?P<view>{_CAMERA})",
    )
]
_OUTCOME = re.compile(r"(success(?:es|ful)?|pass(?:ed)?)|fail(?:ed|s|ures?)?", re.IGNORECASE)


def videos_in(path: Path) -> list[Path]:
    """The videos at or under `path`, in the order of their numbers."""
    found = (
        file
        for file in (path.rglob("*") if path.is_dir() else [path])
        if file.suffix.lower() in _SUFFIXES
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
    return sorted(found, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(12), str(file)))


def read_videos(root: Path, videos: Sequence[Path], source: str) -> Iterator[Episode | Skipped]:
    """The episodes that `videos` make, by their names below `root`."""
    files: dict[str, Path] = {}
    for file in videos:
        if (twin := files.setdefault(_name(file, root), file)) != file:
            yield Skipped(str(file), f"It has the same name as {twin}. Rename one.")
    for (task, name), views in _grouped(files).items():
        yield _episode(task + name or root.resolve().name, root / task, views, source)


def read_views(paths: Mapping[str, Path], source: str) -> Iterator[Episode | Skipped]:
    """One episode from a video for each view or, from a folder for each, one for each file name."""
    first = next(iter(paths.values()))
    if not any(path.is_dir() for path in paths.values()):
        yield _episode(first.stem, first.parent, paths, source)
        return
    files = {view: {_name(f, path): f for f in videos_in(path)} for view, path in paths.items()}
    for name in dict.fromkeys(name for named in files.values() for name in named):
        if lacking := [view for view in files if name not in files[view]]:
            yield Skipped(name, f"{paths[lacking[0]]} has no video of that name.")
        else:
            yield _episode(name, first.parent, {v: files[v][name] for v in files}, source)


def _episode(name: str, folder: Path, videos: Mapping[str, Path], source: str) -> Episode | Skipped:
    """A folder that is named for an outcome is a label, and the one above is the instruction."""
    where, outcome = str(next(iter(videos.values()))), _OUTCOME.fullmatch(folder.resolve().name)
    try:
        return Episode(
            id=name,
            instruction=instruction_of(folder.resolve().parent if outcome else folder),
            views=tuple(
                View(view, moving=sounds_moving(view), frames=VideoFrames(file))
                for view, file in videos.items()
            ),
            success=bool(outcome[1]) if outcome else None,
            source=source,
            where=where,
        )
    except InputError as error:
        return Skipped(where, str(error))


def _name(file: Path, root: Path) -> str:
    return file.relative_to(root).with_suffix("").as_posix() if file != root else file.stem


def _grouped(files: dict[str, Path]) -> dict[tuple[str, str], dict[str, Path]]:
    """Each view's file, by the episode's folder and name. A layout must fit every file."""
    misfits = {layout: [n for n in files if not layout.fullmatch(n)] for layout in _LAYOUTS}
    layout = min(_LAYOUTS, key=lambda layout: len(misfits[layout]))
    if misfits[layout]:
        if len(misfits[layout]) < len(files) / 2:
            warn_once(
                f"Most videos are named after a camera, but {files[misfits[layout][0]]} is not, so "
                "each is taken as an episode of its own. Rename it, or move it away."
            )
        return {
            (name.removesuffix(file.stem), file.stem): {"main": file}
            for name, file in files.items()
        }
    episodes: dict[tuple[str, str], dict[str, Path]] = collections.defaultdict(dict)
    for match in filter(None, map(layout.fullmatch, files)):
        episodes[match["task"] or "", match["id"]][match["view"]] = files[match[0]]
    return episodes
