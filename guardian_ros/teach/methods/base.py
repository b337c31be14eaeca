"""What `guardian teach` asks of a teaching method. Everything else is done once for all of them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Final

from guardian_ros.core.settings import Settings
from guardian_ros.episodes import Episode
from guardian_ros.evaluate.corpus import Selection
from guardian_ros.evaluate.statistics import Figures
from guardian_ros.judges.base import Judge
from guardian_ros.judges.load import load_taught
from guardian_ros.judges.manifest import Manifest
from guardian_ros.teach.report import Card
from guardian_ros.teach.trial import Trial

DINOV2: Final = "facebook/dinov2-small"
ENCODER_HELP: Final = f"A DINOv2 checkpoint: a hub id or a folder (default {DINOV2})."


def option(default: Any, description: str, **for_argparse: Any) -> Any:
    """A field of a method, which `guardian teach` makes a flag."""
    return field(default=default, metadata={"help": description, **for_argparse})


@dataclass(frozen=True, kw_only=True)
class Job:
    """One teaching.

    Attributes:
        folder: It holds only an empty report folder, and becomes the judge.
        base: The judge to add to, if the user asked for that. Its files have not been checked.
        aliases: What each of the user's other wordings stands for.
    """

    selection: Selection
    settings: Settings
    folder: Path
    base: Manifest | None
    aliases: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Taught:
    """A new judge, and its verdicts on what it did not learn from.

    Attributes:
        manifest: Sealed, and not yet saved.
        trials: By the task's key. A judge that learns all instructions together has one, `ALL`.
        episodes: The recorded ones in `trials`, by key, for the judge that it would replace.
        sample: Those of the recording's random sample, which are only for the test.
        notes: What was left out, and the like.
        cards: Verdicts for the report to show.
        figures: The method's own, for scripts.
    """

    manifest: Manifest
    trials: Mapping[str, Trial]
    episodes: Mapping[str, Episode]
    sample: Sequence[Episode]
    notes: Sequence[str] = ()
    cards: Sequence[Card] = ()
    figures: Figures = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """A way to teach. Each field is an `option`, and its module imports without PyTorch.

    Attributes:
        name: For `--method`.
    """

    name: ClassVar[str]

    no_signals: bool = option(False, "Learn from the cameras alone.", action="store_true")

    @abstractmethod
    def teach(self, job: Job) -> Taught:
        """Write the judge's files, which are never pickles, into `job.folder`.

        Raises:
            GuardianError: The episodes will not do, or a model cannot be made ready.
        """

    def load(self, manifest: Manifest, settings: Settings) -> Judge:
        """The judge to score, with no thresholds yet."""
        return load_taught(manifest, settings)
