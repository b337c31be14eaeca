"""Find every recording under the given paths, whatever its format."""

import collections
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final, Literal

from guardian_ros.core.errors import InputError
from guardian_ros.core.notices import warn_once
from guardian_ros.core.settings import Settings
from guardian_ros.episodes.episode import Episode, Skipped
from guardian_ros.episodes.hub import folder_of, hub_id
from guardian_ros.episodes.leftovers import without_leftovers
from guardian_ros.episodes.readers.folder import INDEX, read_folder
from guardian_ros.episodes.readers.guardian_sets import EXECUTION, PLANNING, read_guardian_set
from guardian_ros.episodes.readers.video_folder import read_videos, read_views, videos_in
from guardian_ros.episodes.readers.video_list import is_video_list, names_videos, read_video_list

Format = Literal["folder", "guardian", "lerobot", "bag", "videos", "plain_videos"]

_JUDGE: Final = "guardian_judge.json"
_EXPECTED: Final = (
    f"{INDEX}, Guardian's {EXECUTION}, a LeRobot data set, a ROS 2 bag, "
    "a CSV file with the columns 'video' and 'instruction', or video files"
)
_BY_SUFFIX: Final[dict[str, Format]] = {
    **{".jsonl": "folder", ".csv": "videos", ".tsv": "videos"},
    **{".mcap": "bag", ".db3": "bag"},
}
# rosbag2 numbers the files of a split bag as `run_0` or `0_run_<time>`.
_SPLIT = re.compile(r"(?P<a>\d+)_(?P<bag>.+)_\d{4}(?:[_-]\d\d){5}|(?P<name>.+)_(?P<b>\d+)")


@dataclass(frozen=True)
class DataSet:
    """One data set on disk.

    Attributes:
        source: The source of its episodes, unless they name their own.
        files: Its videos, or the files of a bag that has no `metadata.yaml`.
        views: The view that each of `files` shows, if the user has said.
    """

    format: Format
    path: Path
    source: str = ""
    files: tuple[Path, ...] = ()
    views: tuple[str, ...] = ()

    def read(
        self,
        settings: Settings,
        cache: Path,
        *,
        whole: bool = False,
        subtasks: bool = True,
        success_reward: float | None = None,
    ) -> Iterator[Episode | Skipped]:
        """Its episodes. If it cannot be read on, the last item says why.

        Args:
            whole: Take a bag that has no events as one episode.
            subtasks: Cut a LeRobot episode into its subtasks.
            success_reward: The reward at which a LeRobot episode is a success.
        """
        try:
            if self.format == "folder":
                yield from without_leftovers(read_folder(self.path, self.source))
            elif self.format == "guardian":
                yield from read_guardian_set(self.path, self.source, cache)
            elif self.format == "videos":
                yield from without_leftovers(read_video_list(self.path, self.source))
            elif self.views:
                yield from read_views(dict(zip(self.views, self.files, strict=True)), self.source)
            elif self.format == "plain_videos":
                yield from without_leftovers(read_videos(self.path, self.files, self.source))
            elif self.format == "lerobot":
                from guardian_ros.episodes.readers.lerobot import read_lerobot

                episodes = read_lerobot(
                    self.path, self.source, subtasks=subtasks, success_reward=success_reward
                )
                yield from without_leftovers(episodes)
            else:
                from guardian_ros.episodes.readers.bag import read_bag

                yield from read_bag(self.path, self.source, settings, whole=whole, files=self.files)
        except (InputError, OSError) as error:
            yield Skipped(str(self.path), str(error).removeprefix(f"{self.path}: "))


def find_data_sets(paths: Sequence[Path]) -> list[DataSet]:
    """The recordings at or under `paths`, each once, in a fixed order.

    A path may also be `VIEW=PATH`, for one camera's video or videos, or a LeRobot data set's id.

    Raises:
        InputError: One of the paths holds none.
    """
    found: dict[Path, DataSet] = {}
    views: dict[str, Path] = {}
    videos: list[Path] = []
    for view, path in map(view_and_path, paths):
        if not path.exists() and (view or not hub_id(path)):
            raise InputError(f"There is no file or folder {path}.")
        if view:
            add_view(views, view, path)
        elif path.is_file() and videos_in(path):
            videos.append(path.absolute())
        else:
            for one in _at(path):
                found.setdefault(one.path.parent.resolve() / one.path.name, one)
    data_sets = _with_split_bags_joined(list(found.values()))
    if views:
        files = tuple(views.values())
        data_sets.append(DataSet("plain_videos", files[0].parent, "", files, tuple(views)))
    if videos:
        root = Path(os.path.commonpath([video.parent for video in videos]))
        data_sets.append(DataSet("plain_videos", root, "", tuple(dict.fromkeys(videos))))
    homes = [_home(one) for one in data_sets]
    uses = collections.Counter(home.name for home in set(homes))
    # Two folders named "test" are still two sources.
    return [
        replace(one, source=home.name if uses[home.name] == 1 else str(home))
        for one, home in zip(data_sets, homes, strict=True)
    ]


def view_and_path(given: Path) -> tuple[str, Path]:
    """`front=a.mp4` in its two parts. The view is empty if none is named."""
    view, _, path = str(given).partition("=")
    if not (view and path) or "/" in view or given.exists():
        return "", given
    return view, Path(path).expanduser()


def add_view(views: dict[str, Path], name: str, path: Path) -> None:
    if name in views:
        raise InputError(f"Two files are the view '{name}'. Name each, as in left={path}.")
    views[name] = path


def holds_episodes(path: Path) -> bool:
    """Whether `path` is to be searched, and is not itself a video."""
    if not path.exists():
        return bool(hub_id(path))
    return path.is_dir() or path.suffix.lower() in _BY_SUFFIX


def _at(path: Path) -> list[DataSet]:
    if not path.exists():
        return [DataSet("lerobot", folder_of(hub_id(path)), path.name)]
    if path.is_dir():
        found = [DataSet(kind, place) for kind, place in _walk(path)]
        # Beside other episodes, a video may be anything.
        if not found and (videos := videos_in(path)):
            for sheet in filter(names_videos, sorted(path.glob("*.[cCtT][sS][vV]"))):
                warn_once(f"{sheet} is not read, since it has no column 'instruction'.")
            found = [DataSet("plain_videos", path, files=tuple(videos))]
    else:  # A file that the user names is read even if it looks wrong, to show its errors.
        kind = _format(path) or _BY_SUFFIX.get(path.suffix.lower())
        found = [DataSet(kind, path)] if kind else []
    if not found:
        raise InputError(f"{path} holds no episodes. Expected {_EXPECTED}.")
    return found


def _with_split_bags_joined(data_sets: list[DataSet]) -> list[DataSet]:
    """A recorder that is killed writes no `metadata.yaml` to say which files are one bag."""
    numbered: dict[Path, list[tuple[int, Path]]] = collections.defaultdict(list)
    for one in data_sets:
        if one.format == "bag" and one.path.is_file() and (m := _SPLIT.fullmatch(one.path.stem)):
            series = one.path.with_name((m["bag"] or m["name"]) + one.path.suffix)
            numbered[series].append((int(m["a"] or m["b"]), one.path))
    joined: dict[Path, DataSet | None] = {}
    for series, files in numbered.items():
        if len(files) > 1:
            from guardian_ros.episodes.readers.bag_storage import recordings_among

            bags = recordings_among([file for _, file in sorted(files)])
            for first, *rest in bags:
                source = series.stem if len(bags) == 1 else first.stem
                joined[first] = DataSet("bag", first, source, (first, *rest))
                joined |= dict.fromkeys(rest)
    return [kept for one in data_sets if (kept := joined.get(one.path, one))]


def _home(one: DataSet) -> Path:
    """The path that a recording is named after."""
    if one.source:
        return one.path.parent.resolve() / one.source
    if one.format in ("folder", "guardian"):
        return one.path.parent.resolve()
    return one.path.resolve() if one.path.is_dir() else one.path.parent.resolve() / one.path.stem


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
