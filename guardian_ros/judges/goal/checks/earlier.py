"""Was the result there before the step began? Then it is no evidence."""

from dataclasses import dataclass

import numpy as np

from guardian_ros.judges.goal.checks.base import Measure
from guardian_ros.judges.goal.memory import Memory
from guardian_ros.judges.goal.seeing.appearance import Aspect
from guardian_ros.judges.goal.seeing.patches import Patches
from guardian_ros.judges.goal.seeing.seen import Seen
from guardian_ros.runtimes.export.checkpoint import Floats

_WORST = 6
_EXAMPLES = 10
_TRIED = 32
_NEARER = 1.5  # Background that the successes uncover is only somewhat like what they made.


@dataclass(frozen=True, eq=False)
class Earlier(Measure):
    """How much some unchanged patches look like what the successes made, and like nothing else.

    They do not count if this step made the same again, as with a second part in a tray. It needs
    no line between the robot and the object, as `Arrival` does.
    """

    of_change = True

    aspect: Aspect

    def score(self, seen: Seen, memory: Memory) -> float:
        return float(np.sort(self._likeness(seen, memory))[-_WORST:].sum() / _WORST)

    def evidence(self, seen: Seen, memory: Memory) -> tuple[Aspect, Patches]:
        worst = np.argsort(-self._likeness(seen, memory))[:_WORST]
        return self.aspect, seen.before[self.aspect].that_stayed[worst]

    def _likeness(self, seen: Seen, memory: Memory) -> Floats:
        """For each unchanged patch of the start."""
        own = seen.before[self.aspect].that_stayed
        ends = [example.patches[self.aspect] for example in memory.ends[-_EXAMPLES:]]
        made = _NEARER * own.apart_from_all(end.that_changed for end in ends)
        # One background rules out most patches, which spares looking for them in all the rest.
        most = own.apart_from(ends[0].that_stayed) - made
        rows = np.argsort(-most)[: min(_TRIED, np.sum(most > 0))]
        found = np.zeros(len(own), np.float32)
        if len(rows):
            others = [e.patches[self.aspect] for e in (*memory.starts[-_EXAMPLES:], *memory.early)]
            others += [end.that_stayed for end in ends]
            again = seen.after[self.aspect].that_changed.distances(own.values[rows])
            found[rows] = np.minimum(own[rows].apart_from_all(others), again) - made[rows]
        return found.clip(0)
