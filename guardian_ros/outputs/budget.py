"""How much of each attempt is recorded, so that the quota lasts."""

import collections
from typing import Final

from guardian_ros.core.verdict import Verdict
from guardian_ros.episodes.writer import BRIEF, ENDS, SMALL, WHOLE, Detail

MONTH_DAYS: Final = 31

_LEAST_STEP_BYTES, _STEP_SHARE = 20 * 10**6, 0.02
_MOST_STEPS, _OVERDRAFT = 5, 2
_FILMED_PASSES: Final = 30
"""Of each step, since watching is taught from passes."""
_MOST_COUNTED: Final = 1000
_SURE: Final = 0.7
_LABELLED_FIRST: Final = 0.05
"""The share of the random sample that Review offers first."""
_LADDERS: Final[dict[bool, tuple[tuple[float, Detail], ...]]] = {
    True: ((3, WHOLE), (0, BRIEF), (-_OVERDRAFT, SMALL)),
    False: ((2, ENDS), (-1, SMALL)),
}
"""For a notable attempt and a routine one: the steps of credit that each detail needs."""


class Budget:
    """Credit comes in evenly over `days`. The less there is of it, the less is kept.

    Args:
        used_bytes: What the recording holds, and `age_s` how old it is. A restart earns nothing.
    """

    def __init__(self, quota_bytes: int, days: float, used_bytes: int, age_s: float) -> None:
        self._step = max(_LEAST_STEP_BYTES, _STEP_SHARE * quota_bytes)
        paced = quota_bytes * (1 - (_MOST_STEPS + _OVERDRAFT) * _STEP_SHARE)
        self._bytes_per_s = paced / (days * 86_400)
        earned = min(paced, max(0, age_s) * self._bytes_per_s)
        self._credit = max(0, _MOST_STEPS * self._step + earned - used_bytes)
        self._time_s: float | None = None
        self._passes = collections.Counter[str]()

    def spend(self, size: int) -> None:
        self._credit -= size

    def detail_of(self, verdict: Verdict, sample_share: float, now_s: float) -> Detail | None:
        """None for its row alone.

        Args:
            sample_share: The share of the random sample that comes before it; 1 outside it.
        """
        earned = 0 if self._time_s is None else (now_s - self._time_s) * self._bytes_per_s
        self._time_s, self._credit = now_s, min(self._credit + earned, _MOST_STEPS * self._step)
        steps = self._credit / self._step
        notable = not verdict.passed or (verdict.p_success or 1) < _SURE
        if steps >= _LADDERS[True][0][0]:
            if len(self._passes) < _MOST_COUNTED:
                self._passes[verdict.subtask] += not notable
            notable |= sample_share < 1 or 0 < self._passes[verdict.subtask] <= _FILMED_PASSES
        ladder = _LADDERS[notable or sample_share < _LABELLED_FIRST]
        return next((detail for needed, detail in ladder if steps >= needed), None)
