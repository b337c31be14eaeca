"""Did this step make the change that the successes make? What was there before is no evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from guardian_ros.judges.goal.checks.base import Measure
from guardian_ros.judges.goal.memory import Memory
from guardian_ros.judges.goal.seeing.appearance import Aspect, Mask, grid
from guardian_ros.judges.goal.seeing.patches import Patches
from guardian_ros.judges.goal.seeing.seen import Seen


@dataclass(frozen=True, eq=False)
class Arrival(Measure):
    """One thing that each success brings. Its score is its distance to what this step changed.

    Attributes:
        versions: Its patches in the successes, and then in each success that showed it otherwise.
    """

    of_change = True

    aspect: Aspect
    versions: Sequence[Patches]

    def score(self, seen: Seen, memory: Memory) -> float:
        made = seen.made[self.aspect]
        return float(min(made.distances(own.values).mean() for own in self.versions))

    def evidence(self, seen: Seen, memory: Memory) -> tuple[Aspect, Patches]:
        return self.aspect, self.versions[0]


@dataclass(frozen=True, eq=False)
class Spot(Measure):
    """A place that changes in every success. It finds a lamp of a few pixels.

    Its score is 0 if as much of it changed as usual, and 1 if none did.

    Attributes:
        result: Some of the colour patches that the successes end with there.
    """

    of_change = True

    pixels: Mask
    usual_share: float
    result: Patches

    def score(self, seen: Seen, memory: Memory) -> float:
        places = grid(self.pixels.size)[self.pixels.ravel()]
        shown = np.all((places >= seen.visible[0]) & (places <= seen.visible[1]), axis=1)
        if shown.mean() < 0.5:
            return 0.0
        share = float(widened(seen.changed)[self.pixels][shown].mean())
        return max(0.0, 1 - share / self.usual_share)

    def evidence(self, seen: Seen, memory: Memory) -> tuple[Aspect, Patches]:
        return "colour", self.result


def widened(changed: Mask) -> Mask:
    """By as much as two pictures may be out of line."""
    return ndimage.maximum_filter(changed, 3)
