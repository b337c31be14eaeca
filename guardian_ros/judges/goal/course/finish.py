"""How the demonstrations finished, which is what must hold before an attempt is done."""

from dataclasses import dataclass

import numpy as np

from guardian_ros.judges.goal.course.alarms import Usual

_EARLY = 0.1  # Of the way.


@dataclass(frozen=True)
class Finish:
    """Attributes:
    least_share: Before it, an attempt is not done, whatever it looks like.
    rests: Whether they stood still through the hold, so that the verdict must pass throughout it.
        Where they were still moving, it need only pass at its end.
    """

    least_share: float
    rests: bool

    @classmethod
    def of(cls, usual: Usual, hold_s: float) -> "Finish":
        last = np.flatnonzero(usual.left_s == 0)
        runs = np.split(np.arange(len(usual.left_s)), last[:-1] + 1)
        rests_s = usual.pauses_s[last, 0]
        held = [
            own[np.abs(usual.left_s[own] - max(hold_s, rest_s)).argmin()]
            for own, rest_s in zip(runs, rests_s, strict=True)
        ]
        least_share = float(np.median(usual.shares[held])) - _EARLY
        return cls(least_share, bool(np.median(rests_s) >= hold_s))
