"""What `guardian teach` asks of a teaching method. Everything else is done once for all of them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from guardian_ros.core.settings import Settings
from guardian_ros.episodes import Episode
from guardian_ros.judges.base import Judge
from guardian_ros.judges.load import load_taught
from guardian_ros.judges.manifest import Manifest


@dataclass(frozen=True, kw_only=True)
class TrainingSet:
    """What a method may learn from. The held-out episodes are not in it.

    Attributes:
        episodes: Labelled, readable subtasks of both classes, in words, with the same views in the
            same order. Synthetic ones have `extra["synthetic"]`, and all have `extra["group"]`.
        plans: Labelled plans, recorded and synthetic. Often there are none.
        folder: Empty. It becomes the judge's folder once everything has worked.
        aliases: The user's other names for things. The episodes have been renamed already.
    """

    episodes: Sequence[Episode]
    plans: Sequence[Episode] = ()
    settings: Settings
    folder: Path
    aliases: Mapping[str, str] = field(default_factory=dict)
    seed: int = 0


@dataclass(frozen=True)
class Learned:
    """For the manifest: the frozen model, as `model` would name it, and values that JSON takes."""

    encoder: str
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Method(ABC):
    """A way to teach. Its fields are its options, and its module imports without PyTorch.

    Each field becomes a flag, and the field's metadata is handed to argparse.

    Attributes:
        name: For `--method` and the manifest.
        synthetic: How many synthetic episodes it wants from each success, at most.
        trains: Whether it needs training episodes. If not, they go to calibration.
    """

    name: ClassVar[str]
    synthetic: ClassVar[int] = 0
    trains: ClassVar[bool] = True

    @abstractmethod
    def train(self, training_set: TrainingSet) -> Learned:
        """Write the judge's files, which are never pickles, into `training_set.folder`."""

    def load(self, manifest: Manifest, settings: Settings) -> Judge:
        """The judge to score, with no thresholds yet."""
        return load_taught(manifest, settings)
