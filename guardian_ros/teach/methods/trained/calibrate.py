"""The method `calibrate`: the model stays as it is, and only its thresholds are set."""

from guardian_ros.core.settings import Settings
from guardian_ros.judges.vlm.finetuned import pinned
from guardian_ros.runtimes.gpu import find_gpu
from guardian_ros.runtimes.load import source_for
from guardian_ros.teach.methods.trained.method import Learned, Trained, TrainingSet


class Calibrate(Trained):
    name = "calibrate"
    trains = False

    def train(self, training_set: TrainingSet) -> Learned:
        return frozen_model(training_set.settings)


def frozen_model(settings: Settings) -> Learned:
    if settings.server_url and settings.runtime in ("auto", "server"):
        from guardian_ros.runtimes.server import ServerRuntime

        server = ServerRuntime(settings)
        server.close()
        return Learned(server.model, pinned(settings))
    return Learned(local_model(settings), pinned(settings))


def local_model(settings: Settings) -> str:
    """The hub id or the folder that `model` means on this machine."""
    source = source_for(settings, None if settings.runtime == "cpu" else find_gpu())
    return str(source.folder or source.name)
