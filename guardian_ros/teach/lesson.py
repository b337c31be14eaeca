"""What a method is given to learn one task from, and what it gives back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final, Literal

from guardian_ros.core.question import Question
from guardian_ros.core.verdict import Judgement
from guardian_ros.episodes import Episode
from guardian_ros.judges.steps import Step

LEAST_DEMONSTRATIONS: Final = 3
"""With fewer, none can be left out to set a threshold."""
ENOUGH_DEMONSTRATIONS: Final = 5
"""With fewer, a judge is written but not recommended."""

Kind = Literal["success", "failure", "undone", "cut_short", "stayed", "displaced", "other_object"]
MADE_UP: Final[tuple[Kind, ...]] = ("undone", "cut_short", "stayed", "displaced", "other_object")
"""The failures that are made from a demonstration.

`undone` is frozen at its start, and `cut_short` is its first part. In `stayed` the robot went
through its motions and the object stayed, in `displaced` the result is in another place, and in
`other_object` it is another object.
"""

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in fractions of the picture."""


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """One task's examples. Their ids are unique.

    Attributes:
        folder: The task's, in the new judge. It holds the examples already.
        confirmed: The ids of the examples, of either outcome, that a person labelled. The others
            were only taken as successes.
        cut_short: The first part of some demonstrations, by id, only to be tested on.
        regions: By a view's name, the only parts of it to judge. Other views are judged whole.
        ignored: By a view's name, the parts of it never to judge.
        step: What `instruction` is, if it has parameters.
        values: By an example's id, each parameter's.
        tolerance: How far off a part may sit, as a share of its size, if the user has said.
    """

    instruction: str
    folder: Path
    demonstrations: Sequence[Episode]
    failures: Sequence[Episode]
    confirmed: Collection[str]
    cut_short: Mapping[str, Question]
    regions: Mapping[str, Sequence[Box]] = field(default_factory=dict)
    ignored: Mapping[str, Sequence[Box]] = field(default_factory=dict)
    step: Step | None = None
    values: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    tolerance: float | None = None


@dataclass(frozen=True)
class Suspect:
    """An example whose label looks wrong: a demonstration, or a recorded failure.

    The method chooses whether to learn from it. With no held-out verdict, it counts as wrong.
    """

    episode: Episode
    reason: str


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A verdict on `question`, by a judge that did not learn from `episode`."""

    kind: Kind
    episode: Episode
    question: Question
    judgement: Judgement

    @property
    def right(self) -> bool:
        return self.judgement.outcome == ("pass" if self.kind == "success" else "fail")


@dataclass(frozen=True, kw_only=True)
class TaughtTask:
    """How learning one task went.

    Attributes:
        learned_from: The number of demonstrations, without the suspects.
        uncaught: The ids of the recorded failures that pass, even after learning from them.
        notes: What else the user should know about the examples, and what to do about it.
        objections: The method's own reasons not to deploy. Any one rejects the judge.
        requests: What would settle a doubt, such as "Show three attempts in which ...".
        watched_from: The number that its course was learned from; 0 if it cannot be watched.
    """

    learned_from: int
    suspects: Sequence[Suspect]
    held_out: Sequence[HeldOut]
    uncaught: Sequence[str] = ()
    notes: Sequence[str]
    objections: Sequence[str] = ()
    requests: Sequence[str] = ()
    watched_from: int = 0
