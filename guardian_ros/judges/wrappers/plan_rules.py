"""Exact rules before the model, and phrases in place of 3D-LOTUS++ calls."""

import dataclasses
from collections.abc import Iterator

from guardian_ros.core.errors import InputError
from guardian_ros.core.question import Question
from guardian_ros.core.stop import Stop
from guardian_ros.core.verdict import Basis, Judgement
from guardian_ros.judges.base import Judge, Wrapper
from guardian_ros.plans.goals import Goals
from guardian_ros.plans.reader import as_phrase, read_plan
from guardian_ros.plans.rules import check_plan, rejection, unreadable


class PlanRules(Wrapper):
    """Fails a plan that breaks a rule. The inner judge gets everything else, in words.

    Args:
        goals: What taught tasks should achieve, which is one more rule.
    """

    def __init__(self, inner: Judge, goals: Goals | None = None) -> None:
        super().__init__(inner)
        self._goals = goals

    def prepare(self, question: Question, stop: Stop) -> None:
        if not question.plan:
            self.inner.prepare(_in_words(question), stop)

    def before(self, question: Question) -> Judgement | None:
        return self.inner.before(_in_words(question))

    def still_holds(self, question: Question) -> Judgement:
        return self.inner.still_holds(_in_words(question))

    def judge(self, question: Question, stop: Stop) -> Iterator[Judgement]:
        if not question.plan:
            yield from self.inner.judge(_in_words(question), stop)
            return
        try:
            plan = read_plan(question.plan)
        except InputError as error:
            yield dataclasses.replace(unreadable(error), basis=Basis.RULES)
            return
        ruling = check_plan(plan, question.task)
        if ruling.passed and self._goals and (found := self._goals.breaches(plan, question.task)):
            ruling = rejection(plan, found)
        if not ruling.passed:
            yield dataclasses.replace(ruling, basis=Basis.RULES)
            return
        # The model must know what the gripper starts with, or a good replan looks incomplete.
        task = question.task + (f" (already holding {plan.holding})" if plan.holding else "")
        yield from self.inner.judge(
            dataclasses.replace(question, task=task, plan=plan.phrases), stop
        )


def _in_words(question: Question) -> Question:
    return dataclasses.replace(question, subtask=as_phrase(question.subtask))
