"""The method `failsense`: I-FailSense's heads on the frozen model. Its stage one is `lora`."""

import contextlib
import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from guardian_ros.core.cache import cache_root
from guardian_ros.core.errors import SetupError, needing
from guardian_ros.core.notices import progress
from guardian_ros.core.stop import Stop
from guardian_ros.core.verdict import Outcome
from guardian_ros.judges.load import load_vlm
from guardian_ros.judges.vlm.answer import Answer
from guardian_ros.runtimes.base import Turn
from guardian_ros.runtimes.feature_cache import load_whole, save_whole
from guardian_ros.teach.methods.trained.calibrate import frozen_model
from guardian_ros.teach.methods.trained.method import Learned, Trained, TrainingSet


class FailSense(Trained):
    name = "failsense"
    usual_synthetic = 1

    def train(self, training_set: TrainingSet) -> Learned:
        with needing("torch"):
            from guardian_ros.research.failsense.head import fit_heads
            from guardian_ros.research.failsense.judge import WEIGHTS
        files = _state_files(training_set)
        labels = [bool(episode.success) for episode in training_set.episodes]
        fit_heads(files, labels, training_set.folder / WEIGHTS, training_set.seed)
        return frozen_model(training_set.settings)


def _state_files(training_set: TrainingSet) -> list[Path]:
    """Each episode's inner states on disk, where an interrupted run finds them again."""
    from guardian_ros.research.failsense.judge import stateful_runtime, states_of

    runtime = stateful_runtime(training_set.settings)
    files: list[Path] = []

    def save(chat: Sequence[Turn], answer: Answer, stop: Stop) -> Answer:
        save_whole(files[-1], states_of(runtime, chat, stop).astype(np.float16))
        return answer

    with contextlib.closing(load_vlm(training_set.settings, runtime, save)) as judge:
        folder = cache_root(training_set.settings) / "features"
        for episode in progress(training_set.episodes, "Reading inner layers"):
            question = episode.question()
            key = f"{judge.fingerprint} {question.digest()}"
            files.append(folder / "states" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npy")
            if load_whole(files[-1]) is None:
                found = next(judge.stream(question, Stop()))
                if found.outcome is Outcome.UNKNOWN:
                    raise SetupError(f"{episode.where}: {found.reasoning}")
    return files
