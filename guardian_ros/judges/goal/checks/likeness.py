"""Does the end look like the recorded failures, in what sets them apart from the successes?"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from guardian_ros.judges.goal.checks.base import Measure
from guardian_ros.judges.goal.memory import Memory
from guardian_ros.judges.goal.seeing.appearance import Aspect
from guardian_ros.judges.goal.seeing.patches import Patches
from guardian_ros.judges.goal.seeing.seen import Seen
from guardian_ros.runtimes.export.checkpoint import Floats

_SHOWN = 12


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Patches of the examples' ends, each of which is looked for anywhere in an attempt's.

    Attributes:
        usual: The distance from each to a success.
        weights: Positive for a success's patch, and negative for a failure's.
    """

    patches: Patches
    usual: Floats
    weights: Floats

    def shares(self, end: Patches) -> Floats:
        return (end.distances(self.patches.values) - self.usual) * self.weights


@dataclass(frozen=True, eq=False)
class Likeness(Measure):
    """Its score is 0 for a usual success, and 1 for a usual one of the failures that taught it."""

    of_change = False

    landmarks: Mapping[Aspect, Landmarks]

    def score(self, seen: Seen, memory: Memory) -> float:
        return float(sum(own.shares(seen.after[a]).sum() for a, own in self.landmarks.items()))

    def evidence(self, seen: Seen, memory: Memory) -> tuple[Aspect, Patches]:
        shares = {a: own.shares(seen.after[a]) for a, own in self.landmarks.items()}
        aspect = max(shares, key=lambda a: shares[a].sum())
        telling = self.landmarks[aspect].patches[np.argsort(-shares[aspect])[:_SHOWN]]
        return aspect, seen.after[aspect].nearest(telling.values)
