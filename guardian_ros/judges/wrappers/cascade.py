"""A fast judge first, and a general one for what the first does not know."""

from collections.abc import Iterator
from dataclasses import replace

from guardian_ros.core.question import Question
from guardian_ros.core.stop import Stop
from guardian_ros.core.verdict import Basis, Fault, Judgement, Outcome
from guardian_ros.judges.base import Judge, Wrapper
from guardian_ros.plans.rules import RULES

_ALONE = (
    "No capable model is behind the taught judge, so what it is unsure of is UNKNOWN, and plans "
    "are checked by the rules alone. Set `model` or `server_url` to add one."
)
_RULES_ALONE = Judgement(
    outcome=Outcome.PASS,
    reasoning="The plan breaks no rule. No model checked that it is complete, or fits the scene.",
    judge=RULES,
    basis=Basis.RULES,
)


class Cascade(Wrapper):
    """`general` gets plans, and subtasks that `inner` finds `unsure` or `unfamiliar`.

    It goes inside `PlanRules`: with no `general`, a plan that reaches it has passed.
    """

    def __init__(self, inner: Judge, general: Judge | None) -> None:
        super().__init__(inner)
        self._general = general
        if general is None:
            self.warnings += (_ALONE,)
        else:
            self.name = f"{inner.name}, then {general.name}"
            self.fingerprint = f"{inner.fingerprint} then {general.fingerprint}"
            self.warnings += general.warnings
            self.caveat = f"{inner.caveat} {general.caveat}".strip()
            self.runtime = general.runtime

    def prepare(self, question: Question, stop: Stop) -> None:
        # Not `general`: it is seldom asked, and its work would hold up the fast judge's answer.
        if not question.plan:
            self.inner.prepare(question, stop)

    def judge(self, question: Question, stop: Stop) -> Iterator[Judgement]:
        if question.plan:
            yield from self._general.judge(question, stop) if self._general else [_RULES_ALONE]
            return
        for first in self.inner.judge(question, stop):
            if self._general is None or first.fault not in (Fault.UNSURE, Fault.UNFAMILIAR):
                yield first
                continue
            handed = {"handed_over": f"{first.fault}: {first.reasoning}"}
            for second in self._general.judge(question, stop):
                basis = second.basis or Basis.FALLBACK
                yield replace(second, basis=basis, details={**second.details, **handed})
            return

    def before(self, question: Question) -> Judgement | None:
        found = self.inner.before(question)
        handed_over = self._general and found is not None and found.fault == Fault.UNFAMILIAR
        return None if handed_over else found

    def aside(self) -> Judge:
        return Cascade(self.inner.aside(), self._general and self._general.aside())

    def close(self) -> None:
        self.inner.close()
        if self._general:
            self._general.close()
