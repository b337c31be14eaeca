"""What `lerobot-score` stores for each frame of a data set. It needs LeRobot 0.7."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from lerobot.rewards.scoring import FrameSignals, SignalDescriptor, scoring_options

from guardian_ros.core.progress import WARNINGS, Progress
from guardian_ros.integrations.lerobot.modeling_guardian import GuardianRewardModel, share_of

_WARNINGS = ("", *WARNINGS)


@dataclass(frozen=True)
class GuardianFrameScorer:
    """A frame has the result of the last look. Only frames that are looked at are decoded."""

    model: GuardianRewardModel

    name: ClassVar[str] = "guardian"
    descriptors: ClassVar[dict[str, Any]] = {
        "progress": SignalDescriptor("How far along it is", True, (0.0, 1.0), allow_nan=True),
        "done": SignalDescriptor("Whether it looks done", True),
        "warning": SignalDescriptor("What has gone wrong", None, labels=("none", *WARNINGS)),
    }

    @property
    def provenance(self) -> dict[str, Any]:
        return {
            "model": {"type": self.name, "id": self.model.guardian.judge.name},
            "scorer": {"version": 1, "options": scoring_options(self.model.config)},
        }

    def score_episode(self, dataset: Any, episode_index: int) -> Any:
        course = list(self._course(dataset, dataset.meta.episodes[episode_index]))
        signals = {
            "progress": np.array([share_of(progress) for progress in course], np.float32),
            "done": np.array([progress.done for progress in course], bool),
            "warning": np.array([_WARNINGS.index(progress.warning) for progress in course]),
        }
        return FrameSignals(np.arange(len(course)), signals)

    def _course(self, dataset: Any, episode: Any) -> Iterator[Progress]:
        """A new attempt begins wherever the task changes."""
        places, task = dataset.absolute_to_relative_idx, None
        for index in range(int(episode["dataset_from_index"]), int(episode["dataset_to_index"])):
            place = index if places is None else places[index]
            row = dataset.get_raw_item(place)
            if int(row["task_index"]) != task:
                task, start = int(row["task_index"]), dataset[place]
                rollout = self.model.begin(start["task"], start, dataset.meta)
                yield Progress()
            else:
                yield rollout.step(row, partial(dataset.__getitem__, place))


def make_guardian_frame_scorer(model: GuardianRewardModel, **_: object) -> GuardianFrameScorer:
    return GuardianFrameScorer(model)
