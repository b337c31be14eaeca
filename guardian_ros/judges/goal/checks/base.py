"""A question that is asked of an attempt, and the limit on its answer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from guardian_ros.judges.goal.memory import Memory
from guardian_ros.judges.goal.seeing.appearance import Aspect
from guardian_ros.judges.goal.seeing.patches import Patches
from guardian_ros.judges.goal.seeing.seen import Seen


class Measure(ABC):
    """Attributes:
    of_change: Whether it asks what this step did, and not only how things are at its end.
    """

    of_change: ClassVar[bool]

    @abstractmethod
    def score(self, seen: Seen, memory: Memory) -> float:
        """High for a failure."""

    @abstractmethod
    def evidence(self, seen: Seen, memory: Memory) -> tuple[Aspect, Patches]:
        """The patches that the score speaks of, with their places in the attempt."""


@dataclass(frozen=True, eq=False)
class Check:
    """Attributes:
    usual: The score of a usual success that the measure was not learned from.
    limit: A score that reaches it fails.
    slope: How much the score rises with the novelty of the start, as in a poor picture.
    """

    measure: Measure
    usual: float
    limit: float
    slope: float = 0.0

    def deviation(self, score: float, excess: float = 0.0) -> float:
        """0 for a usual success, and 1 at the limit. See `Scene.excess`."""
        return (score - self.usual - self.slope * excess) / (self.limit - self.usual)
