"""LeRobot data sets as episodes, read without LeRobot."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final

import numpy as np

from guardian_ros.core.errors import InputError
from guardian_ros.core.notices import warn_once
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.timeline import Frame, Samples, Signal, StoredFrames, View
from guardian_ros.core.timeline.signal import MAX_CHANNELS, MAX_SIGNALS, NO_SAMPLES
from guardian_ros.episodes.episode import PART_OF_FAILURE, Episode, Skipped, sounds_moving
from guardian_ros.episodes.images import decode_image
from guardian_ros.episodes.readers.lerobot_files import Files, explained
from guardian_ros.episodes.readers.lerobot_parts import (
    Part,
    indexed_parts,
    language_parts,
    sarm_parts,
)
from guardian_ros.episodes.rows import Row, label
from guardian_ros.episodes.video import VideoFrames

_SUCCESS: Final = ("next.success", "is_episode_successful")
_REWARD: Final = "next.reward"
_IDLE: Final = ("", "null", "none", "nan", "n/a")
_LANGUAGE: Final = "language_persistent"


def read_lerobot(
    root: Path, source: str, *, subtasks: bool = True, success_reward: float | None = None
) -> Iterator[Episode | Skipped]:
    """One episode for each of LeRobot's, or for each of its subtasks or tasks where it has some.

    Args:
        success_reward: An episode whose reward reaches this is a success.
    """
    with explained(root / "meta/info.json"):
        files = Files(root)
        dataset = _Dataset(files, source, subtasks, success_reward)
    listed = 0
    for found in files.rows():
        listed += 1
        if isinstance(found, Skipped):
            yield found
            continue
        row, where = found
        try:
            with explained("the episode"):
                episodes = dataset.episodes(row, where)
        except InputError as error:
            yield Skipped(where, str(error))
        else:
            yield from episodes
    if isinstance(total := files.info.get("total_episodes"), int) and listed < total:
        warn_once(f"{source}: info.json counts {total} episodes, but only {listed} are listed.")


class _Dataset:
    def __init__(self, files: Files, source: str, subtasks: bool, reward: float | None) -> None:
        self._files, self._source, self._subtasks = files, source, subtasks
        features = files.features
        self._cameras = [key for key, feature in features.items() if _is_colour(key, feature)]
        measured = [key for key, feature in features.items() if _is_signal(key, feature)]
        narrow = [key for key in measured if features[key]["shape"][0] <= MAX_CHANNELS]
        self._signals = narrow[:MAX_SIGNALS]
        if left_out := [key for key in measured if key not in self._signals]:
            warn_once(
                f"{source}: {', '.join(left_out)} left out; the limit is {MAX_SIGNALS} signals of "
                f"{MAX_CHANNELS} channels."
            )
        if not self._cameras and not self._signals:
            raise InputError(
                f"{files.root} has no colour camera and no signal among: {', '.join(features)}."
            )
        if reward is not None and _REWARD not in features:
            warn_once(f"{source} has no {_REWARD}, so --success-reward does not label it.")
        self._reward = reward if _REWARD in features else None

    def episodes(self, row: Row, where: str) -> list[Episode]:
        name, (success, taken_back) = str(row["episode_index"]), self._outcome(row)
        tasks = self._busy(self._tasks(row))
        parts = self._busy(self._subtasks_of(row)) if self._subtasks else []
        failed = {PART_OF_FAILURE: True}
        if not parts and len(tasks) == 1:
            whole = self._episode(row, tasks[0], name, where)
            return [replace(whole, success=success, extra=failed if taken_back else {})]
        if parts:
            unlabelled = "" if success is None else ", which their episode's outcome does not label"
            warn_once(
                f"{self._source} is read as subtasks{unlabelled}. "
                "--whole-episodes leaves its episodes whole."
            )
        extra = {"group": name} | (failed if success is False or taken_back else {})
        return [
            replace(
                self._episode(row, part, f"{name}#{number}", where),
                task=tasks[0].instruction if len(tasks) == 1 else "",
                extra=extra,
            )
            for number, part in enumerate(parts or tasks)
        ]

    def _episode(self, row: Row, part: Part, name: str, where: str) -> Episode:
        return Episode(
            id=name,
            instruction=part.instruction,
            views=tuple(self._view(row, key, part) for key in self._cameras),
            signals=tuple(self._signal(row, key, part) for key in self._signals),
            source=self._source,
            where=where,
        )

    def _busy(self, parts: list[Part]) -> list[Part]:
        """Without the idle stretches. A data set that names no task at all is not idle."""
        busy = [part for part in parts if not _is_idle(part.instruction)]
        if busy == parts or all(map(_is_idle, self._files.tasks.values())):
            return busy or parts
        warn_once(f"{self._source}: stretches with no task, such as 'null', are left out.")
        return busy

    def _tasks(self, row: Row) -> list[Part]:
        tasks = [row["tasks"]] if isinstance(row["tasks"], str) else row["tasks"]
        if len(tasks) == 1:
            return [Part(tasks[0], 0, row["length"] - 1)]
        # The list is in no order; only the frames say which task came when.
        return indexed_parts(self._files.scalars(row, "task_index"), self._files.tasks)

    def _subtasks_of(self, row: Row) -> list[Part]:
        files, parts = self._files, []
        if not files.data(row).is_file():  # Only the videos were copied.
            return sarm_parts(row)
        if _LANGUAGE in files.features:  # Every frame holds all of its episode's rows.
            rows = files.column(row, _LANGUAGE, ("frame_index", "==", 0))[0]
            parts = language_parts(rows or (), row["length"], files.fps)
        # LeRobot's annotator removes this column as it writes that one.
        elif "subtask_index" in files.features:
            if any(files.root.glob("meta/subtasks.*")):
                parts = indexed_parts(files.scalars(row, "subtask_index"), files.subtasks)
            else:
                warn_once(f"{self._source} has no meta/subtasks.parquet to name its subtasks.")
        return parts or sarm_parts(row)

    def _outcome(self, row: Row) -> tuple[bool | None, bool]:
        """Whether it worked, and whether that is unknown since a success was taken back."""
        key = next((key for key in _SUCCESS if key in self._files.features), _REWARD)
        if (least := self._reward) is not None:
            key = _REWARD
        elif "success" in row:
            return label(row, "success"), False
        elif (least := self._sparse_reward if key == _REWARD else 1.0) is None:
            return None, False
        # Rewards are 32-bit, in which 0.9 is a little under 0.9.
        reached = np.array(self._files.scalars(row, key), np.float32) >= np.float32(least)
        if reached[-1] or not reached.any():
            return bool(reached[-1]), False
        about = f"{self._source}: in some episodes {key} shows a success that is then taken back."
        if key == _REWARD and self._reward is None:
            warn_once(f"{about} They are unlabelled. If they worked, add --success-reward 1.")
            return None, True
        warn_once(f"{about} They count as successes. Correct any that failed with --labels.")
        return True, False

    @functools.cached_property
    def _sparse_reward(self) -> float | None:
        """1, if rewards are only ever 0 and 1. Any other scale is for the user to explain."""
        if _REWARD not in self._files.features:
            return None
        if self._files.distinct(_REWARD) == {0, 1}:
            warn_once(f"{self._source}: an episode is a success if its {_REWARD} ends at 1.")
            return 1.0
        warn_once(
            f"{self._source} is unlabelled: its {_REWARD} is not a mix of 0 and 1. Give the reward "
            "that means success with --success-reward, or the outcomes with --labels."
        )
        return None

    def _view(self, row: Row, key: str, part: Part) -> View:
        files, name = self._files, key.removeprefix("observation.").removeprefix("images.")
        if files.features[key]["dtype"] == "image":
            read = functools.partial(self._image, row, key)
            frames: Sequence[Frame] = _Embedded(read, part.first, part.last, files.fps)
        else:
            from_s = row[f"videos/{key}/from_timestamp"] if files.v3 else 0.0
            # Under half a frame of slack: the next frame may be another episode's.
            start_s = max(0.0, from_s + (part.first - 0.4) / files.fps)
            end_s = from_s + (part.last + 0.4) / files.fps
            # An encoder that drops frames leaves a video shorter than the episode's length.
            to_s = (row.get(f"videos/{key}/to_timestamp") or math.inf) - 0.6 / files.fps
            if to_s < end_s - 0.5 / files.fps:
                warn_once(
                    f"{self._source}: some videos hold fewer frames than their episodes. Each "
                    "ends at its own last frame."
                )
            frames = VideoFrames(files.video(row, key), start_s, min(end_s, to_s))
        return View(name, moving=sounds_moving(name), frames=frames)

    def _signal(self, row: Row, key: str, part: Part) -> Signal:
        files = self._files

        def read() -> Samples:
            with explained(key):
                if not files.data(row).is_file():  # Only the videos were copied.
                    return NO_SAMPLES
                values = files.column(row, key)[part.first : part.last + 1]
                samples = Signal.of(key, np.arange(len(values)) / files.fps, values).read()
            names = files.features[key].get("names") or ()
            names = np.ravel(list(names.values()) if isinstance(names, dict) else names).tolist()
            fit = len(set(names)) == len(names) == len(samples.channels)
            return replace(samples, channels=tuple(map(str, names))) if fit else samples

        return Signal(key.removeprefix("observation."), read)

    def _image(self, row: Row, key: str, index: int) -> Pixels:
        with explained(f"the images of {key}"):
            (cell,) = self._files.column(row, key, ("frame_index", "==", index))
            return decode_image(cell["bytes"], key)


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


def _is_idle(instruction: object) -> bool:
    return str(instruction).strip().lower() in _IDLE


def _is_signal(key: str, feature: Row) -> bool:
    """What was measured. An action is only what was asked for."""
    shape, numeric = feature.get("shape", ()), feature["dtype"].startswith(("float", "int", "bool"))
    return key.startswith("observation.") and numeric and len(shape) == 1


def _is_colour(key: str, feature: Row) -> bool:
    info = (feature.get("info") or {}) | (feature.get("video_info") or {})
    depth = info.get("is_depth_map") or info.get("video.is_depth_map") or "depth" in key.lower()
    return feature["dtype"] in ("video", "image") and not depth
