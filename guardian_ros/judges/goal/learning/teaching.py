"""From one task's examples to its judge, with the suspects left out."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Final

from guardian_ros.core.errors import InputError
from guardian_ros.judges.goal.learning import suspects
from guardian_ros.judges.goal.learning.learner import Learner
from guardian_ros.judges.goal.task import Task

LEAST_SUCCESSES: Final = 3
"""With fewer, none can be left out to set a limit."""

_ROUNDS = 2  # Of leaving suspects out. A large fault can hide a smaller one.
_FOLDS, _FOLDS_OF_FEW, _FEW = 5, 10, 14


@dataclass(frozen=True, eq=False)
class Learned:
    """Attributes:
    good, bad: The ids of the examples that it was learned from.
    suspects: Why each of the others was left out.
    """

    learner: Learner
    task: Task
    good: Sequence[str]
    bad: Sequence[str]
    suspects: Mapping[str, str]

    def folds(self) -> Iterator[tuple[Sequence[str], Task]]:
        """Every example once, with a task that was learned without it, its limits too."""
        names = [*self.good, *self.bad]
        count = min(len(names), _FOLDS_OF_FEW if len(names) <= _FEW else _FOLDS)
        for fold in range(count):
            held = set(names[fold::count])
            rest = ([name for name in some if name not in held] for some in (self.good, self.bad))
            yield names[fold::count], self.learner.fit(*rest).task


def learn(learner: Learner, confirmed: Collection[str]) -> Learned:
    """Raises `InputError` if too few of the successes show a change."""
    left_out = suspects.still(learner, learner.good)
    good, bad = [name for name in learner.good if name not in left_out], learner.bad
    if len(good) < LEAST_SUCCESSES:
        raise InputError(
            f"In {len(left_out)} of the {len(learner.good)} demonstrations of "
            f"'{learner.instruction}', such as {next(iter(left_out))}, the end looks like the "
            "start. Record each from before the step until its result is in view, with a camera "
            "that sees the result."
        )
    fit = learner.fit(good, bad)
    for _ in range(_ROUNDS):
        found = dict(suspects.mislabelled(learner, fit, good, bad, confirmed))
        rest = [name for name in good if name not in found]
        if not found or len(rest) < max(LEAST_SUCCESSES, len(good) / 2):
            break
        left_out |= found
        good, bad = rest, [name for name in bad if name not in found]
        fit = learner.fit(good, bad)
    return Learned(learner, learner.named(fit.task, good, bad), good, bad, left_out)
