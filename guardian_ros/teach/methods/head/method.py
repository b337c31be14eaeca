"""The default method: a small head on frozen patch features, trained in minutes on a CPU."""

import argparse
from typing import Final

import numpy as np

from guardian_ros.core.cache import cache_root
from guardian_ros.core.errors import InputError, missing_extra
from guardian_ros.core.settings import Settings
from guardian_ros.judges.base import Judge
from guardian_ros.judges.manifest import Manifest
from guardian_ros.runtimes.source import Source
from guardian_ros.teach.methods.base import Learned, TrainingSet
from guardian_ros.teach.synthesis.subtasks import is_synthetic

DINOV2: Final = "facebook/dinov2-small"
SYNTHETIC: Final = 8

_EPISODES, _STEPS = (60, 280, 700, 5000), (300, 1400, 1400, 10_000)


def default_steps(episodes: int) -> int:
    """Two an episode, but up to five for a few hundred, whose near misses are learnt last."""
    return round(float(np.interp(episodes, _EPISODES, _STEPS)))


def add_arguments(group: "argparse._ArgumentGroup") -> None:
    group.add_argument(
        "--steps",
        type=int,
        metavar="N",
        help=f"Training steps. Default: {_STEPS[0]} to {_STEPS[-1]}, by the number of episodes.",
    )
    group.add_argument(
        "--encoder",
        default=DINOV2,
        help="A DINOv2 checkpoint: a hub id or a folder (default %(default)s).",
    )


def train(training_set: TrainingSet) -> Learned:
    try:
        from guardian_ros.teach.methods.head.fitting import fit_head
    except ImportError as error:
        raise missing_extra(error, "cpu,teach") from error
    recorded = [e for e in training_set.episodes if not is_synthetic(e)]
    steps = getattr(training_set.options, "steps", None)
    if steps is None:
        steps = default_steps(len(recorded))
    if steps < 1:
        raise InputError(f"--steps must be 1 or more, not {steps}.")
    source = Source.named(getattr(training_set.options, "encoder", DINOV2))
    return fit_head(training_set, source, steps)


def load(taught: Manifest, settings: Settings) -> Judge:
    """For scoring: the judge as it will be served, with its frames' features cached."""
    from guardian_ros.judges.head.judge import HeadJudge
    from guardian_ros.runtimes.graphs import on_best_device
    from guardian_ros.teach.feature_cache import cached

    cache = cache_root(settings)
    return on_best_device(
        settings, lambda d: HeadJudge(taught, settings, d, lambda encoder: cached(encoder, cache))
    )[0]
