"""LeRobot data sets, versions 2 and 3, read without LeRobot."""

import contextlib
import functools
import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Final

import numpy as np

from guardian_ros.core.errors import InputError, missing_extra
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.timeline import Frame, Samples, Signal, StoredFrames, View
from guardian_ros.core.timeline.signal import MAX_CHANNELS, MAX_SIGNALS, NO_SAMPLES
from guardian_ros.episodes.episode import Episode, Skipped, sounds_moving
from guardian_ros.episodes.images import decode_image
from guardian_ros.episodes.rows import Row, label, read_rows
from guardian_ros.episodes.video import VideoFrames

try:
    import pyarrow
    from pyarrow import parquet
except ImportError as error:
    raise missing_extra(error, "datasets") from error

_SUCCESS: Final = "next.success"


def read_lerobot(root: Path, source: str) -> Iterator[Episode | Skipped]:
    """One episode for each of LeRobot's, or for each of its tasks where it has several."""
    with _explained(root / "meta/info.json"):
        dataset = _Dataset(root, source)
    for found in dataset.rows():
        if isinstance(found, Skipped):
            yield found
            continue
        row, where = found
        try:
            with _explained("the episode"):
                episodes = dataset.episodes(row, where)
        except InputError as error:
            yield Skipped(where, str(error))
        else:
            yield from episodes


class _Dataset:
    def __init__(self, root: Path, source: str) -> None:
        self._root, self._source = root, source
        self._info = json.loads((root / "meta/info.json").read_text(encoding="utf-8-sig"))
        version = self._info["codebase_version"]
        if not version.startswith(("v2.", "v3.")):
            raise InputError(f"{root} is LeRobot {version}; versions 2 and 3 can be read.")
        self._v3 = version.startswith("v3.")
        self._fps = float(self._info["fps"])
        features = self._info["features"]
        self._cameras = [key for key, feature in features.items() if _is_colour(key, feature)]
        self._signals = [key for key, feature in features.items() if _is_signal(key, feature)][
            :MAX_SIGNALS
        ]
        if not self._cameras and not self._signals:
            raise InputError(
                f"{root} has no colour camera and no signal among: {', '.join(features)}."
            )

    def rows(self) -> Iterator[tuple[Row, str] | Skipped]:
        """Each episode's metadata, and where it stands."""
        if not self._v3:
            index = self._root / "meta/episodes.jsonl"
            yield from read_rows(index, lambda row, line: (row, f"{index}:{line}"))
            return
        if not (paths := sorted(self._root.glob("meta/episodes/*/*.parquet"))):
            raise InputError(f"{self._root} has no meta/episodes/*/*.parquet.")
        for path in paths:
            try:
                with _explained(path), parquet.ParquetFile(path) as file:
                    columns = [n for n in file.schema_arrow.names if not n.startswith("stats/")]
                    batches = file.iter_batches(256, columns=columns)
                    rows = (row for batch in batches for row in batch.to_pylist())
                    yield from ((row, f"{path}:{n}") for n, row in enumerate(rows, start=1))
            except InputError as error:
                yield Skipped(str(path), str(error))

    def episodes(self, row: Row, where: str) -> list[Episode]:
        parts = self._parts(row)
        whole = len(parts) == 1
        return [
            Episode(
                id=str(row["episode_index"]) + ("" if whole else f"#{number}"),
                instruction=task,
                views=tuple(self._view(row, key, first, last) for key in self._cameras),
                signals=tuple(self._signal(row, key, first, last) for key in self._signals),
                success=self._success(row) if whole else None,
                source=self._source,
                extra={} if whole else {"group": str(row["episode_index"])},
                where=where,
            )
            for number, (task, first, last) in enumerate(parts)
        ]

    def _parts(self, row: Row) -> list[tuple[str, int, int]]:
        """Each task with its first and last frame."""
        tasks = [row["tasks"]] if isinstance(row["tasks"], str) else row["tasks"]
        if len(tasks) == 1:
            return [(tasks[0], 0, row["length"] - 1)]
        # The list is in no order; only the frames say which task came when.
        parts, first = [], 0
        for task, frames in itertools.groupby(self._column(row, "task_index")):
            count = len(list(frames))
            parts.append((self._tasks[task], first, first + count - 1))
            first += count
        return parts

    @functools.cached_property
    def _tasks(self) -> dict[int, str]:
        if self._v3:
            rows = parquet.read_table(self._root / "meta/tasks.parquet").to_pylist()
            return {r["task_index"]: r.get("task") or r["__index_level_0__"] for r in rows}
        pairs = read_rows(
            self._root / "meta/tasks.jsonl", lambda r, _: (r["task_index"], r["task"])
        )
        return dict(pair for pair in pairs if not isinstance(pair, Skipped))

    def _success(self, row: Row) -> bool | None:
        if "success" in row:
            return label(row, "success")
        if _SUCCESS not in self._info["features"]:
            return None
        return any(v[0] if isinstance(v, list) else v for v in self._column(row, _SUCCESS))

    def _view(self, row: Row, key: str, first: int, last: int) -> View:
        name = key.removeprefix("observation.").removeprefix("images.")
        if self._info["features"][key]["dtype"] == "image":
            frames: Sequence[Frame] = _Embedded(
                functools.partial(self._image, row, key), first, last, self._fps
            )
        else:
            offset_s = row[f"videos/{key}/from_timestamp"] if self._v3 else 0.0
            # Under half a frame of slack: the next frame may be another episode's.
            start_s = max(0.0, offset_s + (first - 0.4) / self._fps)
            end_s = offset_s + (last + 0.4) / self._fps
            video = self._path("video_path", row, f"videos/{key}", key)
            frames = VideoFrames(video, start_s, end_s)
        return View(name, moving=sounds_moving(name), frames=frames)

    def _signal(self, row: Row, key: str, first: int, last: int) -> Signal:
        def read() -> Samples:
            if not self._path("data_path", row, "data").is_file():  # Only the videos were copied.
                return NO_SAMPLES
            with _explained(key):
                values = self._column(row, key)[first : last + 1]
                samples = Signal.of(key, np.arange(len(values)) / self._fps, values).read()
            names = self._info["features"][key].get("names") or ()
            names = np.ravel(list(names.values()) if isinstance(names, dict) else names).tolist()
            fit = len(set(names)) == len(names) == len(samples.channels)
            return replace(samples, channels=tuple(map(str, names))) if fit else samples

        return Signal(key.removeprefix("observation."), read)

    def _image(self, row: Row, key: str, index: int) -> Pixels:
        with _explained(f"the images of {key}"):
            (cell,) = self._column(row, key, ("frame_index", "==", index))
            return decode_image(cell["bytes"], key)

    def _column(self, row: Row, name: str, *filters: tuple[str, str, Any]) -> list[Any]:
        """One value for each of the episode's frames."""
        mine = [("episode_index", "==", row["episode_index"]), *filters]
        path = self._path("data_path", row, "data")
        values = parquet.read_table(path, columns=[name], filters=mine)[name].to_pylist()
        if not values:
            raise InputError(f"{path} has no frames of episode {row['episode_index']}.")
        return values

    def _path(self, template: str, row: Row, prefix: str, key: str = "") -> Path:
        if self._v3:
            place = {part: row[f"{prefix}/{part}"] for part in ("chunk_index", "file_index")}
        else:
            index = row["episode_index"]
            place = {"episode_index": index, "episode_chunk": index // self._info["chunks_size"]}
        return self._root / self._info[template].format(video_key=key, **place)


@dataclass
class _Embedded(StoredFrames):
    """Frames `first` to `last` of an episode whose pictures are in its Parquet file."""

    read: Callable[[int], Pixels]
    first: int
    last: int
    fps: float

    def first_and_last(self) -> tuple[Pixels, Pixels]:
        if self.first == self.last:
            raise InputError("It has one frame; a start and an end are needed.")
        return self.read(self.first), self.read(self.last)

    def listed(self) -> list[Frame]:
        indexes = enumerate(range(self.first, self.last + 1))
        return [Frame(n / self.fps, functools.partial(self.read, index)) for n, index in indexes]


def _is_signal(key: str, feature: Row) -> bool:
    """What was measured. An action is only what was asked for."""
    shape, numeric = feature.get("shape", ()), feature["dtype"].startswith(("float", "int", "bool"))
    return (
        key.startswith("observation.") and numeric and len(shape) == 1 and shape[0] <= MAX_CHANNELS
    )


def _is_colour(key: str, feature: Row) -> bool:
    info = (feature.get("info") or {}) | (feature.get("video_info") or {})
    depth = info.get("is_depth_map") or info.get("video.is_depth_map") or "depth" in key.lower()
    return feature["dtype"] in ("video", "image") and not depth


@contextlib.contextmanager
def _explained(what: object) -> Iterator[None]:
    """Turn whatever a malformed data set raises into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"Cannot read {what}: {error} is missing.") from error
    except (
        *(OSError, ValueError, TypeError, AttributeError, IndexError, ArithmeticError),
        pyarrow.ArrowException,
    ) as error:
        raise InputError(f"Cannot read {what}: {error}") from error
