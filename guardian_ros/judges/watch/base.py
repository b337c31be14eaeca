"""What a judge offers if it can watch."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop
from guardian_ros.core.timeline import Timeline


@dataclass(frozen=True)
class Estimate:
    """What one moment shows, given those before it. `Progress` describes the other fields.

    Attributes:
        finishing: Whether this moment counts towards `done_hold_s`. One that looks done does.
    """

    share: float
    finishing: bool
    looks_done: bool
    warning: str = ""
    reasoning: str = ""


class Tracker(ABC):
    """Follows one attempt, in memory that does not grow."""

    @abstractmethod
    def follow(self, moment: Timeline, time_s: float, stop: Stop) -> Estimate:
        """`moment` ends with each camera's frame, and has the signals since the last call.

        Raises:
            Undecided: It cannot tell, or `stop` was set. The moment then leaves no trace.
        """


class Watcher(ABC):
    """It shares its judge's model, so it is for the judge's thread."""

    @abstractmethod
    def tracker(self, begun: Question, settings: Settings, stop: Stop, *, retry: bool) -> Tracker:
        """For an attempt of which `begun` has the start. A retry's is its first try's.

        Raises:
            Undecided: This attempt cannot be watched, or `stop` was set.
        """
