"""The answers to a planner's two questions about the scene: before a step, and after a job."""

from dataclasses import dataclass
from typing import Final

from guardian_ros.core.verdict import Fault, Verdict

OBSTACLES: Final = (Fault.UNTAUGHT, Fault.PLACE_TAKEN, Fault.ALREADY_DONE)


@dataclass(frozen=True)
class Clearance:
    """The answer to `check`. It is true if the judge looked, and found nothing against the step.

    Attributes:
        fault: One of `OBSTACLES`, or the `Fault` that kept the judge from looking.
        seen_instead: What takes the place, if the judge knows it.
    """

    fault: str = ""
    message: str = ""
    seen_instead: str = ""

    @property
    def blocked(self) -> bool:
        """Whether the plan must change, as opposed to the check having failed."""
        return self.fault in OBSTACLES

    def __bool__(self) -> bool:
        return not self.fault


@dataclass(frozen=True, kw_only=True)
class JobVerdict(Verdict):
    """PASS only if every step's result holds. Otherwise it is about the first that does not.

    Attributes:
        undone: The steps whose results are gone.
        unchecked: The steps of which nothing could be said.
    """

    undone: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()
