"""Sets a judge's thresholds on held-out episodes, for the false-pass rate that the user accepts.

This is split conformal prediction. The next failure is as likely to have any one rank among the n
held-out ones as any other, so it outscores the kth highest with a chance of at most k / (n + 1).
That assumes nothing of the scores, only that failures to come are like those held out.
"""

import math
from typing import Final

import numpy as np
from scipy import optimize, special, stats

from guardian_ros.evaluate.statistics import Floats
from guardian_ros.judges.wrappers.calibration import Calibration

CONFIDENCE: Final = 0.95

_MANY_UNSURE = 0.1
_PULL = 2.0  # How firmly the fit is drawn towards leaving the scores as they are.


def failures_needed(rate: float) -> int:
    """The fewest held-out failures from which `rate` can be promised."""
    return math.ceil(1 / rate - 1e-9) - 1


def calibrate(good: Floats, bad: Floats, rate: float, *, synthetic: int = 0) -> Calibration:
    """From the scores (log odds) of held-out successes and failures.

    Args:
        synthetic: How many of the failures were made, and not recorded.
    """
    slope, offset = _fit(good, bad)
    # Where the two kinds of error weigh the same, however many of each class were recorded.
    even = (math.log(good.size / bad.size) - offset) / slope
    fails_few = float(np.quantile(good, rate, method="lower")) - 1e-6
    # Below `even`, failure is the likelier; above it, FAIL is allowed while it costs few successes.
    line = max(even, fails_few)
    needed = failures_needed(rate)
    if synthetic:
        # Real failures look more like successes, so only the successes can say where the line is.
        statement = (
            "No false-pass rate is promised, and P(success) is not calibrated: "
            f"{synthetic} of the {bad.size} held-out failures were synthetic. Calibration takes "
            f"{needed} real ones."
        )
        return Calibration(line, line, slope, offset, False, statement)
    if bad.size < needed:
        statement = (
            f"No false-pass rate is promised: {rate * 100:g}% takes {needed} held-out failures, "
            f"and there were {bad.size}. Record about {math.ceil(needed / bad.size)} times as many."
        )
        return Calibration(even, even, slope, offset, False, statement)
    rank = math.floor(rate * (bad.size + 1) + 1e-9)
    pass_above = max(float(np.sort(bad)[-rank]), min(even, fails_few))
    # The rate that this one calibration set happens to give follows a beta distribution.
    at_worst = stats.beta.ppf(CONFIDENCE, rank, bad.size + 1 - rank)
    statement = (
        f"A failure like the {bad.size} held out has at most a {rate * 100:g}% chance of passing. "
        f"Allowing for luck in which were held out, the rate is under {math.ceil(at_worst * 100)}% "
        f"with {CONFIDENCE:.0%} confidence."
    )
    fail_up_to = min(pass_above, line)
    if (unsure := np.mean((good > fail_up_to) & (good <= pass_above))) > _MANY_UNSURE:
        statement += (
            f" To keep that promise, {unsure:.0%} of the held-out successes are UNKNOWN. Record "
            "more failures, above all near misses, or allow a higher --false-pass-rate."
        )
    return Calibration(pass_above, fail_up_to, slope, offset, True, statement)


def _fit(good: Floats, bad: Floats) -> tuple[float, float]:
    """Platt's scaling. The slope stays positive, so that a higher score is never a worse one."""
    scores = np.concatenate([good, bad])
    shares = ((good.size + 1) / (good.size + 2), 1 / (bad.size + 2))
    targets = np.repeat(shares, (good.size, bad.size))
    prior = math.log(good.size / bad.size)

    def loss(values: Floats) -> float:
        odds = values[0] * scores + values[1]
        pull = _PULL * ((values[0] - 1) ** 2 / 2 + (values[1] - prior) ** 2 / 50)
        return float(np.sum((1 - targets) * odds - special.log_expit(odds)) + pull)

    slope, offset = optimize.minimize(loss, (1, 0), bounds=((0.01, None), (None, None))).x
    return float(slope), float(offset)
