"""How an attempt that is still open is going."""

from dataclasses import dataclass
from typing import Final

DROPPED: Final = "dropped"
STALLED: Final = "stalled"
OFF_COURSE: Final = "off_course"
UNUSUAL_FORCE: Final = "unusual_force"
WARNINGS: Final = (DROPPED, STALLED, OFF_COURSE, UNUSUAL_FORCE)


@dataclass(frozen=True, kw_only=True)
class Progress:
    """Advice for stopping early. It is never a verdict.

    Attributes:
        elapsed_s: From the attempt's start to the frames that this rests on.
        share: How far along it is, from 0 to 1; None while watching is suspended.
        done: Whether it has looked done for `done_hold_s`.
        warning: One of `WARNINGS`, or empty.
        fault: A `Fault` code while watching is suspended.
        reasoning: The warning or the fault, in words.
        rate_hz: How often the attempt is really being looked at.
    """

    attempt_id: str = ""
    episode_id: str = ""
    subtask: str = ""
    elapsed_s: float = 0.0
    share: float | None = None
    done: bool = False
    warning: str = ""
    fault: str = ""
    reasoning: str = ""
    rate_hz: float = 0.0

    @property
    def calls_for_stop(self) -> bool:
        """Whether going on is of no use: it is done, or has gone wrong."""
        return self.done or bool(self.warning)
