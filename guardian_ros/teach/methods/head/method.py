"""A small head on frozen patch features, trained in minutes on a CPU."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from guardian_ros.core.cache import cache_root
from guardian_ros.core.errors import InputError, needing
from guardian_ros.core.notices import warn_once
from guardian_ros.core.settings import Settings
from guardian_ros.judges.base import Judge
from guardian_ros.judges.manifest import Manifest
from guardian_ros.runtimes.source import Source
from guardian_ros.teach.methods.base import DINOV2, ENCODER_HELP, option
from guardian_ros.teach.methods.trained.method import Learned, Trained, TrainingSet

_EPISODES, _STEPS = (60, 280, 700, 5000), (300, 1400, 1400, 10_000)


def default_steps(episodes: int) -> int:
    """Two an episode, but up to five for a few hundred, whose near misses are learnt last."""
    return round(float(np.interp(episodes, _EPISODES, _STEPS)))


@dataclass(frozen=True)
class Head(Trained):
    name = "head"
    usual_synthetic = 8

    steps: int | None = option(
        None,
        f"Training steps. Default: {_STEPS[0]} to {_STEPS[-1]}, by the number of episodes.",
        type=int,
        metavar="N",
    )
    encoder: str = option(DINOV2, ENCODER_HELP)

    def __post_init__(self) -> None:
        if self.steps is not None and self.steps < 1:
            raise InputError(f"--steps must be 1 or more, not {self.steps}.")

    def train(self, training_set: TrainingSet) -> Learned:
        with needing("cpu,teach"):
            from guardian_ros.teach.methods.head.fitting import fit_head
        if training_set.settings.crop != "none":
            warn_once("The head sees whole frames, so it does not use 'crop'.")
        steps = self.steps or default_steps(sum(not e.synthetic for e in training_set.episodes))
        return fit_head(training_set, Source.named(self.encoder), steps)

    def load(self, manifest: Manifest, settings: Settings) -> Judge:
        """The judge as it will be served, with its frames' features cached on disk."""
        from guardian_ros.judges.head.judge import HeadJudge
        from guardian_ros.runtimes.feature_cache import cached
        from guardian_ros.runtimes.graphs import on_best_device

        encoding = partial(cached, cache=cache_root(settings))
        judge, _ = on_best_device(settings, lambda d: HeadJudge(manifest, settings, d, encoding))
        return judge
