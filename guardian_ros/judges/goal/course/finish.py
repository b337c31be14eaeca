"""How the demonstrations looked as they finished, which is what must hold before done."""

from dataclasses import dataclass

import numpy as np

from guardian_ros.judges.goal.course.alarms import Look, Usual

_EARLY = 0.06  # Of the way.


@dataclass(frozen=True)
class Finish:
    """Where demonstrations rest at their end, the goal's checks must pass throughout the hold.

    Where they were still moving in that last moment, it need only look as theirs did.
    """

    least_share: float
    most_deviation: float

    @classmethod
    def of(cls, usual: Usual, hold_s: float) -> "Finish":
        rows, deviations = [], usual.measures[:, -1]
        for own in np.split(np.arange(len(deviations)), np.flatnonzero(usual.left_s == 0)[:-1] + 1):
            stays_done = np.maximum.accumulate(deviations[own][::-1])[::-1] < 1
            held = int(np.abs(usual.left_s[own] - hold_s).argmin())
            rows.append(own[min(held, int(stays_done.argmax())) if stays_done.any() else held])
        most = float(np.quantile(deviations[rows], 0.8, method="higher"))
        return cls(float(np.median(usual.shares[rows])) - _EARLY, max(1.0, most))

    def is_near(self, look: Look) -> bool:
        return look.share >= self.least_share and bool(look.measures[-1] <= self.most_deviation)
