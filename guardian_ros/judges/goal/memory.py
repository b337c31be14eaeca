"""The good and bad examples that one camera's attempts are compared with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from guardian_ros.judges.goal.seeing.appearance import Aspect
from guardian_ros.judges.goal.seeing.patches import FAR, Patches
from guardian_ros.judges.goal.seeing.seen import Seen
from guardian_ros.runtimes.export.checkpoint import Floats

_NEIGHBOURS = 2  # So that one example with a wrong label cannot decide.


@dataclass(frozen=True, eq=False)
class Example:
    """One frame of an episode.

    Attributes:
        picture: Its file, in the task's folder.
        transform: From the camera's reference to that picture.
    """

    id: str
    picture: str
    transform: Floats
    patches: Mapping[Aspect, Patches]


@dataclass(frozen=True, eq=False)
class Memory:
    """Of the bad examples it keeps only the patches that changed, and so not their background.

    Attributes:
        ends, starts: Of some successes.
        early: Frames from the first half of those, when the work is not yet done.
        failures: The ends of some recorded ones. They are only shown beside a verdict.
    """

    ends: Sequence[Example]
    starts: Sequence[Example]
    early: Sequence[Example]
    failures: Sequence[Example]

    def without(self, episode: str) -> "Memory":
        return Memory(*([e for e in some if e.id != episode] for some in vars(self).values()))


def distances(seen: Seen, aspect: Aspect, examples: Sequence[Example]) -> Floats:
    """From each patch of the end to the examples that have the most like it."""
    own = seen.after[aspect]
    rows = [own.apart_from(e.patches[aspect]) for e in examples] or [np.full(len(own), FAR)]
    return np.sort(rows, axis=0)[:_NEIGHBOURS].mean(axis=0)
