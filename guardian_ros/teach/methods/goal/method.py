"""The goal method, as the demonstrations' pipeline uses it."""

from typing import Any, Final

from guardian_ros.core.cache import cache_root
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop
from guardian_ros.judges.goal.arithmetic import on_one_thread
from guardian_ros.runtimes.feature_cache import cached
from guardian_ros.runtimes.graphs import on_best_device
from guardian_ros.runtimes.patch_encoder import QUICK, PatchEncoder
from guardian_ros.runtimes.source import Source
from guardian_ros.teach.lesson import Lesson, TaughtTask
from guardian_ros.teach.methods.goal.fitting import fit_task


class GoalMethod:
    """It loads the encoder, and needs no PyTorch.

    Attributes:
        details: For the manifest. Tasks can be added only to a judge that has the same.
    """

    name: Final = "goal"

    def __init__(self, encoder: str, settings: Settings) -> None:
        source, cache = Source.named(encoder), cache_root(settings)
        loaded, _ = on_best_device(
            settings, lambda device: PatchEncoder(source, device, cache, settings.threads, QUICK)
        )
        self.encoder = str(source.folder or source.name)
        self.details: dict[str, Any] = {"encoder_digest": loaded.digest}
        self._encode, self._settings = cached(loaded, cache), settings

    def teach(self, lesson: Lesson) -> TaughtTask:
        stop = Stop()
        with on_one_thread():
            return fit_task(lesson, lambda picture: self._encode(picture, stop), self._settings)
