"""Does any part of the end look more like a bad example than like a good one?"""

from dataclasses import dataclass

import numpy as np

from guardian_ros.judges.goal.checks.base import Measure
from guardian_ros.judges.goal.memory import Memory, distances
from guardian_ros.judges.goal.seeing.appearance import Aspect
from guardian_ros.judges.goal.seeing.patches import Patches
from guardian_ros.judges.goal.seeing.seen import Seen
from guardian_ros.runtimes.export.checkpoint import Floats

_NOVELTY = 0.25
"""How much it counts against a changed patch that it is like no example, good or bad.

It counts as much in favour of an unchanged one, which is clutter that was there before.
"""
_WORST = 6


@dataclass(frozen=True, eq=False)
class Contrast(Measure):
    """Only the worst few patches count, so a robot that ends as usual makes up for nothing.

    Attributes:
        edge: Patches count for less and less within this share of the picture from its edge,
            where arms and people come and go.
    """

    of_change = False

    aspect: Aspect
    edge: float

    def score(self, seen: Seen, memory: Memory) -> float:
        return float(np.sort(self.contrasts(seen, memory))[-_WORST:].sum() / _WORST)

    def evidence(self, seen: Seen, memory: Memory) -> tuple[Aspect, Patches]:
        worst = np.argsort(-self.contrasts(seen, memory))[:_WORST]
        return self.aspect, seen.after[self.aspect][worst]

    def contrasts(self, seen: Seen, memory: Memory) -> Floats:
        """For each patch of the end."""
        good = distances(seen, self.aspect, memory.ends)
        bad = distances(seen, self.aspect, [*memory.starts, *memory.early])
        end = seen.after[self.aspect]
        inside = np.minimum(end.places, 1 - end.places).min(axis=1)
        weights = np.minimum(inside / self.edge, 1) if self.edge else 1
        found = good - bad * np.where(end.changed, 1 - _NOVELTY, 1 + _NOVELTY)
        if self.aspect == "shape":  # The encoder's features hold their place, too.
            found -= seen.condition.unusual * end.changed
        return weights * found.clip(0)
