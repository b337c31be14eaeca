"""The two reference arms of the demo: no verifier, and an oracle that reads the state."""

from collections.abc import Sequence

from guardian_ros.core.recovery import Recovery
from guardian_ros.core.request import Receipt
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import OTHER, Judgement, Kind, Outcome, Verdict
from guardian_ros.plans.executor import Executor
from guardian_ros.plans.reader import read_plan
from guardian_ros.sim.cell import Cell
from guardian_ros.sim.parameters import limits
from guardian_ros.sim.planner import plan_flaw


class Oracle:
    """A `Verifier` that is always right, and advises by the node's own rule."""

    def __init__(self, cell: Cell, settings: Settings) -> None:
        self._cell = cell
        self._recovery = Recovery(settings)

    def verify_plan(self, task: str, plan: Sequence[str], *, episode_id: str) -> Verdict:
        flaw = plan_flaw(read_plan(plan), self._cell.task, self._cell.facts())
        return self._verdict((self._cell.plan_failure or OTHER) if flaw else "", flaw, Kind.PLAN)

    def begin(self, subtask: str, *, task: str, episode_id: str) -> Receipt:
        return Receipt(subtask)

    def verify(self, attempt: Receipt) -> Verdict:
        label = self._cell.labels[-1]
        return self._verdict(label.category, label.reasoning, Kind.SUBTASK, attempt.attempt_id)

    def abort(self, attempt: Receipt) -> None:
        pass

    def _verdict(self, category: str, reasoning: str, kind: Kind, subtask: str = "") -> Verdict:
        outcome = Outcome.FAIL if category else Outcome.PASS
        found = Judgement(outcome=outcome, category=category, reasoning=reasoning, judge="oracle")
        advice = self._recovery.advise(found, "oracle", subtask, kind).advice
        return Verdict.of(found, advice=advice, kind=kind, subtask=subtask)


def without_verifier(cell: Cell) -> bool:
    """Whether the task gets done by running the first plan blindly."""
    for step in read_plan(cell.plan() or ()).steps:
        cell.run(step)
    return cell.done()


def with_oracle(cell: Cell, settings: Settings) -> bool:
    """Whether the executor completes the task, and it really is done."""
    oracle = Oracle(cell, settings)
    executor = Executor(lambda task, failure: cell.plan(), cell.run, oracle, **limits(settings))
    return executor.run(cell.task.text).completed and cell.done()
