"""One learner, from no labels to thousands: it fits a task to any subset of the examples."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from guardian_ros.episodes import Episode
from guardian_ros.judges.goal.learning.cameras import Boxes
from guardian_ros.judges.goal.learning.evidence import Evidence
from guardian_ros.judges.goal.learning.guards import learn_guards
from guardian_ros.judges.goal.learning.landmarks import Rule, Separator
from guardian_ros.judges.goal.seeing.camera import Encode
from guardian_ros.judges.goal.seeing.seen import Seen
from guardian_ros.judges.goal.task import Task, TaskView
from guardian_ros.runtimes.export.checkpoint import Floats

_SPREADS = 2.5
_MOST_RULES = 6
_TRIED_ALONE = 16


@dataclass(frozen=True, eq=False)
class Fit:
    """A task, and what each example's deviation is when it has no part in the checks.

    Attributes:
        guards: The task without what the failures taught it.
        guarded: For each remembered success, its worst deviation by those, and in which view.
        ruled: For each example, its deviation by the rule for all failures, if there is one.
    """

    task: Task
    guards: Task
    guarded: Mapping[str, tuple[float, int]]
    ruled: Mapping[str, float]


class Learner:
    """Examples are known by their ids.

    Args:
        confirmed: The successes that a person labelled.
        regions, ignored: By a view's name, the only parts of it to judge, and those never to.
    """

    def __init__(
        self,
        instruction: str,
        examples: Sequence[Episode],
        confirmed: Collection[str],
        folder: Path,
        encode: Encode,
        regions: Mapping[str, Boxes],
        ignored: Mapping[str, Boxes],
    ) -> None:
        self.instruction, self._confirmed = instruction, confirmed
        self.good, self.bad = ([e.id for e in examples if e.success is s] for s in (True, False))
        self._categories = {e.id: e.category for e in examples if not e.success}
        self.cameras = [
            Evidence(
                {e.id: e.views[number] for e in examples if e.success},
                {e.id: e.views[number] for e in examples if not e.success},
                folder,
                encode,
                (regions.get(view.name, ()), ignored.get(view.name, ())),
            )
            for number, view in enumerate(examples[0].views)
        ]
        self.separators = [Separator(evidence) for evidence in self.cameras]

    def attempt(self, name: str) -> list[Seen]:
        return [evidence.seen[name] for evidence in self.cameras]

    def fit(self, good: Sequence[str], bad: Sequence[str]) -> Fit:
        # Each camera is one more chance for a success to fail. And the more failures it has been
        # shown, the less likely is one of a new kind, so the more the successes may vary.
        least = _SPREADS + float(np.log(len(self.cameras))) / 2
        spreads = (least, least + float(np.log1p(len(bad))))
        views, guarded = [], dict[str, tuple[float, int]]()
        for number, evidence in enumerate(self.cameras):
            view = evidence.view({*good, *bad})
            guards = learn_guards(evidence, view, self._confirmed, spreads)
            views.append(replace(view, checks=[guard.check for guard in guards]))
            for guard in guards:
                for example, score in zip(view.memory.ends, guard.scores.tolist(), strict=True):
                    excess = evidence.seen[example.id].condition.excess
                    own = (guard.check.deviation(score, excess), number)
                    guarded[example.id] = max(guarded.get(example.id, own), own)
        plain = Task(self.instruction, [*views])
        ruled = self._add_rules(views, good, bad)
        return Fit(Task(self.instruction, views), plain, guarded, ruled)

    def stands_out(self, good: Sequence[str], name: str) -> bool:
        """Whether it is further from the successes than one of them would be."""
        return self._oddness(good, [name])[0] > 1

    def named(self, task: Task, good: Sequence[str], bad: Sequence[str]) -> Task:
        """With the user's categories of failure."""
        views = [*task.views]
        for category in sorted({self._categories[name] for name in bad} - {""}):
            own = [name for name in bad if self._categories[name] == category]
            others = [name for name in bad if self._categories[name] not in ("", category)]
            if best := self._best_rule(others if len(others) > 2 else [*good, *others], own):
                number, rule = best
                named = {**views[number].categories, category: rule.check}
                views[number] = replace(views[number], categories=named)
        return replace(task, views=views)

    def _add_rules(
        self, views: list[TaskView], good: Sequence[str], bad: Sequence[str]
    ) -> dict[str, float]:
        """One for all the failures, and then one for those that are left, and so on."""
        left, ruled = [*bad], {}
        for number in range(_MOST_RULES):
            if not left:
                break
            if len(left) < 2 or not (best := self._best_rule(good, left)):
                oddness = self._oddness(good, tried := left[-_TRIED_ALONE:])
                best = self._best_rule(good, [tried[oddness.argmax()]])
                if oddness.max() <= 1 or not best:
                    break
            view, rule = best
            views[view] = replace(views[view], checks=[*views[view].checks, rule.check])
            if number == 0 and len(rule.bad) > 1:
                ruled = dict(zip([*good, *bad], [*rule.good, *rule.bad], strict=True))
            missed = [name for name in left if not self._is_caught(views, name)]
            if len(missed) == len(left):
                break
            left = missed
        return ruled

    def _is_caught(self, views: Sequence[TaskView], name: str) -> bool:
        return Task(self.instruction, views).findings(self.attempt(name))[0].deviation >= 1

    def _oddness(self, good: Sequence[str], names: Sequence[str]) -> Floats:
        """1 for the oddest of some successes."""
        return np.max([separator.oddness(good, names) for separator in self.separators], axis=0)

    def _best_rule(self, good: Sequence[str], bad: Sequence[str]) -> tuple[int, Rule] | None:
        """With the index of the view that it is of."""
        rules = (separator.rule(good, bad) for separator in self.separators)
        found = [(number, rule) for number, rule in enumerate(rules) if rule]
        return max(found, key=lambda pair: pair[1].separation, default=None)
