"""Turns a judge's own probability into PASS, FAIL or UNKNOWN, by thresholds set on episodes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Final

from guardian_ros.core.errors import Undecided
from guardian_ros.core.question import Question
from guardian_ros.core.stop import Stop
from guardian_ros.core.verdict import Fault, Judgement, Outcome
from guardian_ros.judges.base import Judge, Wrapper

_LIMIT: Final = 1e-15


def score_of(p: float) -> float:
    """The log odds of `p`, finite even at 0 and 1."""
    return math.log(max(p, _LIMIT)) - math.log(max(1 - p, _LIMIT))


@dataclass(frozen=True)
class Calibration:
    """The default changes nothing. Thresholds are on `score_of` the judge's own probability.

    Attributes:
        pass_above: PASS needs a higher score.
        fail_up_to: FAIL needs this score or less. Between the two, the judge is unsure.
        slope, offset: The log odds of success are `slope * score + offset`.
        promised: Whether enough real failures were held out to bound the false-pass rate.
        statement: What is promised, or why nothing is.
    """

    pass_above: float = 0.0
    fail_up_to: float = 0.0
    slope: float = 1.0
    offset: float = 0.0
    promised: bool = False
    statement: str = ""

    def __post_init__(self) -> None:
        numbers = (self.pass_above, self.fail_up_to, self.slope, self.offset)
        if not all(map(math.isfinite, numbers)) or self.fail_up_to > self.pass_above:
            raise ValueError("its thresholds are not finite numbers in order")

    def outcome(self, p: float) -> Outcome:
        if score_of(p) > self.pass_above:
            return Outcome.PASS
        return Outcome.FAIL if score_of(p) <= self.fail_up_to else Outcome.UNKNOWN

    def probability(self, p: float) -> float:
        return 0.5 + 0.5 * math.tanh((self.slope * score_of(p) + self.offset) / 2)


class Calibrated(Wrapper):
    """Applies `calibration` to subtasks. Plans go through unchanged."""

    def __init__(self, inner: Judge, calibration: Calibration) -> None:
        super().__init__(inner)
        self._calibration = calibration
        self.fingerprint = f"{inner.fingerprint} {calibration}"
        if calibration.statement and not calibration.promised:
            self.warnings += (calibration.statement,)

    def judge(self, question: Question, stop: Stop) -> Iterator[Judgement]:
        for judgement in self.inner.judge(question, stop):
            if question.plan or judgement.outcome is Outcome.UNKNOWN:
                yield judgement
                continue
            calibrated = self._apply(judgement)
            yield calibrated
            if calibrated.outcome is not judgement.outcome:
                return  # What the judge would go on to say argues for the other outcome.

    def _apply(self, judgement: Judgement) -> Judgement:
        if judgement.p_success is None:
            raise Undecided(Fault.INVALID_ANSWER, "The model gave no probability to calibrate.")
        outcome = self._calibration.outcome(judgement.p_success)
        p = self._calibration.probability(judgement.p_success)
        found = replace(judgement, p_success=p, calibrated=self._calibration.promised)
        if outcome is judgement.outcome:
            return found
        if outcome is Outcome.UNKNOWN:
            why = f"P(success) {p:.2f} is between the thresholds. {judgement.reasoning}".strip()
            return replace(found, outcome=outcome, category="", fault=Fault.UNSURE, reasoning=why)
        why = (
            f"The model's own P(success) is {judgement.p_success:.2f}, which on this robot's "
            f"episodes means {outcome.name}."
        )
        return replace(found, outcome=outcome, category="", reasoning=why).settled()
