"""What `guardian teach` asks of a teaching method. Everything else is done once for all of them.

A method is a module with:

- `SYNTHETIC`: how many synthetic episodes it wants from each success, at most;
- `add_arguments(group)`, for its own flags. It must import without PyTorch;
- `train(training_set) -> Learned`, which writes its files, no pickles, into
  `training_set.folder`;
- optionally `load(taught, settings) -> Judge`, if scoring should not use the usual loader.

The usual loader is named in `guardian_ros.judges.manifest.LOADERS`.
"""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final

from guardian_ros.core.settings import Settings
from guardian_ros.episodes import Episode

METHODS: Final = {
    "head": "guardian_ros.teach.methods.head.method",
    "failsense": "guardian_ros.teach.methods.failsense.method",
    "lora": "guardian_ros.teach.methods.lora.method",
    "calibrate": "guardian_ros.teach.methods.calibrate",
}


@dataclass(frozen=True, kw_only=True)
class TrainingSet:
    """What a method may learn from. The held-out episodes are not in it.

    Attributes:
        episodes: Labelled, readable subtasks of both classes, in words, with the same views in the
            same order. Synthetic ones have `extra["synthetic"]`, and all have `extra["group"]`.
        plans: Labelled plans, recorded and synthetic. Often there are none.
        folder: Empty. It becomes the judge's folder once everything has worked.
        options: The command's flags.
    """

    episodes: Sequence[Episode]
    plans: Sequence[Episode] = ()
    settings: Settings
    folder: Path
    options: argparse.Namespace = field(default_factory=argparse.Namespace)
    seed: int = 0


@dataclass(frozen=True)
class Learned:
    """For the manifest: the frozen model, as `model` would name it, and values that JSON takes."""

    encoder: str
    details: Mapping[str, Any] = field(default_factory=dict)
