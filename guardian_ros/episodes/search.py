"""Find every recording under the given paths, whatever its format."""

import collections
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final, Literal

from guardian_ros.core.errors import InputError
from guardian_ros.core.settings import Settings
from guardian_ros.episodes.episode import Episode, Skipped
from guardian_ros.episodes.readers.folder import INDEX, read_folder
from guardian_ros.episodes.readers.guardian_sets import EXECUTION, PLANNING, read_guardian_set
from guardian_ros.episodes.readers.video_folder import has_videos, read_video_folder
from guardian_ros.episodes.readers.video_list import is_video_list, read_video_list

Format = Literal["folder", "guardian", "lerobot", "bag", "videos", "plain_videos"]

_JUDGE: Final = "guardian_judge.json"
_EXPECTED: Final = (
    f"{INDEX}, Guardian's {EXECUTION}, a LeRobot data set, a ROS 2 bag, "
    "a CSV file with the columns 'video' and 'instruction', or video files"
)


@dataclass(frozen=True)
class DataSet:
    """One data set on disk.

    Attributes:
        source: The source of its episodes, unless they name their own.
    """

    format: Format
    path: Path
    source: str

    def read(
        self, settings: Settings, cache: Path, *, whole: bool = False
    ) -> Iterator[Episode | Skipped]:
        """Its episodes. If it cannot be read on, the last item says why.

        Args:
            whole: Take a bag that has no events as one episode.
        """
        try:
            if self.format == "folder":
                yield from read_folder(self.path, self.source)
            elif self.format == "guardian":
                yield from read_guardian_set(self.path, self.source, cache)
            elif self.format == "videos":
                yield from read_video_list(self.path, self.source)
            elif self.format == "plain_videos":
                yield from read_video_folder(self.path, self.source)
            elif self.format == "lerobot":
                from guardian_ros.episodes.readers.lerobot import read_lerobot

                yield from read_lerobot(self.path, self.source)
            else:
                from guardian_ros.episodes.readers.bag import read_bag

                yield from read_bag(self.path, self.source, settings, whole=whole)
        except (InputError, OSError) as error:
            yield Skipped(str(self.path), str(error).removeprefix(f"{self.path}: "))


def find_data_sets(paths: Sequence[Path]) -> list[DataSet]:
    """The recordings at or under `paths`, each once, in a fixed order.

    Raises:
        InputError: One of the paths holds none.
    """
    found: dict[Path, tuple[Format, Path]] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"There is no file or folder {path}.")
        here = list(_walk(path)) if path.is_dir() else _named_file(path)
        if not here and has_videos(path):  # Beside other episodes, a video may be anything.
            here = [("plain_videos", path)]
        if not here:
            raise InputError(f"{path} holds no episodes. Expected {_EXPECTED}.")
        for kind, place in here:
            found.setdefault(place.parent.resolve() / place.name, (kind, place))
    homes = {place: _home(kind, place) for kind, place in found.values()}
    uses = collections.Counter(home.name for home in set(homes.values()))
    # Two folders named "test" are still two sources.
    names = {home: home.name if uses[home.name] == 1 else str(home) for home in homes.values()}
    return [DataSet(kind, place, names[homes[place]]) for kind, place in found.values()]


def _home(kind: Format, path: Path) -> Path:
    """The path that a recording is named after."""
    if kind in ("folder", "guardian"):
        return path.parent.resolve()
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.stem


def _named_file(path: Path) -> list[tuple[Format, Path]]:
    """A file that the user names is read even if it looks wrong, so that its errors are shown."""
    by_suffix: dict[str, Format] = {".jsonl": "folder", ".csv": "videos", ".tsv": "videos"}
    kind = _format(path) or by_suffix.get(path.suffix.lower())
    return [(kind, path)] if kind else []


def _walk(top: Path) -> Iterator[tuple[Format, Path]]:
    seen = set()
    for name, folders, files in os.walk(top, followlinks=True):
        folder = Path(name)
        if (real := folder.resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        if _JUDGE in files:  # It keeps a copy of the episodes that it was taught.
            folders.clear()
        elif (folder / "meta/info.json").is_file():
            folders.clear()
            yield "lerobot", folder
        elif "metadata.yaml" in files and any(".mcap" in f or ".db3" in f for f in files):
            folders.clear()
            yield "bag", folder
        else:
            images = "frames" if INDEX in files else "records" if EXECUTION in files else ""
            folders[:] = sorted(f for f in folders if f != images and not f.startswith("."))
            paths = (folder / file for file in sorted(files) if not file.startswith("."))
            yield from ((kind, path) for path in paths if (kind := _format(path)))


def _format(file: Path) -> Format | None:
    suffix = file.suffix.lower()
    if file.name in (EXECUTION, PLANNING):
        return "guardian"
    if suffix in (".mcap", ".db3"):
        return "bag"
    if suffix in (".csv", ".tsv", ".jsonl") and file.is_file() and is_video_list(file):
        return "videos"
    return "folder" if file.name == INDEX else None
