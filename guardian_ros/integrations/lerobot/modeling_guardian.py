"""The reward model. It has no weights of its own, and is taught with `guardian teach`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from lerobot.rewards.pretrained import PreTrainedRewardModel

from guardian_ros.api import Guardian, Watching
from guardian_ros.core.errors import InputError, SetupError
from guardian_ros.core.progress import Progress
from guardian_ros.core.settings import Camera, Settings
from guardian_ros.core.settings.file import read_parameters
from guardian_ros.core.verdict import Fault
from guardian_ros.episodes.episode import sounds_moving
from guardian_ros.integrations.lerobot.configuration_guardian import GuardianConfig
from guardian_ros.integrations.lerobot.observations import (
    channels_of,
    frames_of,
    is_camera,
    signals_of,
)

Batch = Mapping[str, Any]
"""Observations by LeRobot's keys, and `task`: an instruction, or one for each in the batch."""


@dataclass(frozen=True)
class GuardianOutput:
    """Each has the shape (batch, time). `progress` is NaN where watching was suspended."""

    progress: torch.Tensor
    done: torch.Tensor
    warning: torch.Tensor


@dataclass
class Rollout:
    """One attempt, which is given each of its observations after the first."""

    watch: Watching
    fps: float
    channels: Mapping[str, Sequence[str]]
    steps: int = 0

    def step(self, observation: Batch, images: Callable[[], Batch] | None = None) -> Progress:
        """`images` loads an observation that has the cameras, if this one does not.

        Raises:
            SetupError: The judge cannot watch this task.
        """
        self.steps += 1
        progress = self.watch.step(
            lambda: frames_of(images() if images else observation),
            time_s=self.steps / self.fps,
            signals=signals_of(observation, self.channels),
        )
        if progress.fault == Fault.NO_JUDGE:
            raise SetupError(progress.reasoning)
        return progress


def share_of(progress: Progress) -> float:
    """0 until the first look, and NaN while watching is suspended."""
    return math.nan if progress.fault else progress.share or 0.0


class GuardianRewardModel(PreTrainedRewardModel):
    """Progress and success, from the past alone.

    Raises:
        GuardianError: The config is wrong, or the judge cannot be loaded.
    """

    name = "guardian"
    config_class = GuardianConfig

    def __init__(self, config: GuardianConfig, dataset_meta: Any = None, **_: Any) -> None:
        super().__init__(config)
        if not config.judge:
            raise InputError("Set 'judge' to the folder that `guardian teach --demos` wrote.")
        if not 0 < config.fps < math.inf:
            raise InputError(f"'fps' must be above 0, not {config.fps}.")
        parameters = read_parameters(Path(config.settings)) if config.settings else {}
        self.guardian = Guardian(Settings.from_parameters(parameters), judge=config.judge)
        self._cameras_are_listed = bool(self.guardian.settings.cameras)
        self._channels = channels_of(dataset_meta.features) if dataset_meta else {}
        self._rollouts: list[Rollout] = []

    def reset(self) -> None:
        """The next frames that `compute_reward` gets are the start of new rollouts."""
        self._rollouts = []

    def predict_progress(self, batch: Batch) -> GuardianOutput:
        """For clips of shape (batch, time, 3, height, width), each from its attempt's start."""
        _shape(batch, (5,))
        rows = [self._course(task, clip) for task, clip in self._each(batch)]

        def table(read: Callable[[Progress], object]) -> torch.Tensor:
            return self._tensor([[read(progress) for progress in row] for row in rows])

        return GuardianOutput(
            table(share_of), table(lambda p: p.done).bool(), table(lambda p: bool(p.warning)).bool()
        )

    def compute_reward(self, batch: Batch) -> torch.Tensor:
        """1 for success, and otherwise 0, with the shape (batch,).

        Clips are verified from their start to their end. Frames of shape (batch, 3, height, width)
        are the next step of rollouts that began at `reset`, and earn 1 while they look done.
        """
        items = self._each(batch)
        if len(_shape(batch, (4, 5))) == 5:
            return self._tensor([self._passes(task, clip) for task, clip in items])
        if not self._rollouts:
            self._rollouts = [self.begin(task, start) for task, start in items]
            return self._tensor([0] * len(items))
        if len(items) != len(self._rollouts):
            raise InputError(
                f"{len(self._rollouts)} rollouts began, but this batch has {len(items)}. "
                "Call reset() between episodes."
            )
        pairs = zip(self._rollouts, items, strict=True)
        return self._tensor([rollout.step(now).done for rollout, (_, now) in pairs])

    predict_reward = compute_reward  # Its name from LeRobot 0.7 on.

    def begin(self, task: str, start: Batch, dataset_meta: Any = None) -> Rollout:
        """A rollout from one observation, at the data set's rate if that is given."""
        frames, guardian = frames_of(start), self.guardian
        if not self._cameras_are_listed:  # As `guardian teach` takes a data set's cameras.
            cameras = tuple(Camera(name, moving=sounds_moving(name)) for name in frames)
            guardian.settings = replace(guardian.settings, cameras=cameras)
        known = channels_of(dataset_meta.features) if dataset_meta else self._channels
        channels = known | self.config.channels
        watch = guardian.watch(
            self.config.task or task, frames, signals=signals_of(start, channels)
        )
        return Rollout(watch, dataset_meta.fps if dataset_meta else self.config.fps, channels)

    def _course(self, task: str, clip: Batch) -> list[Progress]:
        start, *rest = _split(clip)
        rollout = self.begin(task, start)
        return [Progress(), *map(rollout.step, rest)]

    def _passes(self, task: str, clip: Batch) -> bool:
        start, *rest = moments = _split(clip)
        rollout = self.begin(task, start)
        for number, moment in enumerate(rest, 1):
            felt = signals_of(moment, rollout.channels)
            rollout.watch.step(None, time_s=number / rollout.fps, signals=felt)
        return rollout.watch.verify(frames_of(moments[-1])).passed

    def _each(self, batch: Batch) -> list[tuple[str, Batch]]:
        items, tasks = _split(batch), self.config.task or batch.get("task")
        tasks = [tasks] * len(items) if isinstance(tasks, str) else tasks
        if not tasks or len(tasks) != len(items):
            raise InputError("Give 'task' in the config, or in the batch: one, or one for each.")
        return list(zip(tasks, items, strict=True))

    def _tensor(self, values: Sequence[Any]) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.config.device)


def _images(batch: Batch) -> Any:
    for key, images in batch.items():
        if is_camera(key):
            return images
    raise InputError(f"There is no observation.images.<name> among {list(batch)}.")


def _shape(batch: Batch, dimensions: tuple[int, ...]) -> tuple[int, ...]:
    if len(shape := tuple(_images(batch).shape)) not in dimensions:
        raise InputError(f"Clips have the shape (batch, time, 3, height, width), not {shape}.")
    return shape


def _split(batch: Batch) -> list[Batch]:
    """Along the first axis. What was not given for each, as a state may not be, is left out."""
    images = _images(batch)
    least = images.ndim - 2  # A row of numbers has two axes fewer than an image.
    parts = {
        key: value
        for key, value in batch.items()
        if key.startswith("observation.") and torch.is_tensor(value)
        if value.ndim >= least and len(value) == len(images)
    }
    return [{key: value[n] for key, value in parts.items()} for n in range(len(images))]
