"""What the examples leave in doubt, and what would settle it."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from guardian_ros.core.verdict import Judgement, Outcome
from guardian_ros.judges.goal.learning.suspects import smaller_group
from guardian_ros.judges.goal.learning.teaching import Learned

_ENOUGH_FAILURES, _ENOUGH_SUCCESSES = 5, 15
_MOSTLY = 0.7
_WANTED = {
    "stayed": "the robot goes through its motions and the object stays as it was",
    "displaced": "the object ends in a wrong place",
    "other_object": "it is a wrong object",
}


def uncaught(learned: Learned) -> list[str]:
    """The recorded failures that pass, even after learning."""
    worst = (learned.task.findings(learned.learner.attempt(n))[0] for n in learned.learner.bad)
    return [n for n, found in zip(learned.learner.bad, worst, strict=True) if found.deviation < 1]


def notes(learned: Learned) -> Iterator[str]:
    if group := smaller_group(learned.learner, learned.good):
        yield (
            f"The demonstrations disagree: {', '.join(group)} end in one way, and the rest in "
            "another. If these are two tasks, give each its own instruction. If both ways are "
            "right, record five of each."
        )


def requests(learned: Learned, made_up: Mapping[str, Sequence[Judgement]]) -> Iterator[str]:
    """For real failures of each kind that it missed when they were made up, or could not be."""
    if learned.bad and len(learned.good) < _ENOUGH_SUCCESSES:
        yield (
            "Label some successes from the same runs as the failures, so that it learns the fault "
            "and not what else those runs share."
        )
    if len(learned.bad) >= _ENOUGH_FAILURES:
        return
    for kind, words in _WANTED.items():
        caught = [found.outcome is Outcome.FAIL for found in made_up[kind]]
        if np.mean(caught) < _MOSTLY if caught else kind == "stayed":
            yield f"Show three attempts in which {words}, and label them as failures."
