"""What a method is given to learn one task from, and what it gives back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final, Literal

from guardian_ros.core.question import Question
from guardian_ros.core.verdict import Judgement
from guardian_ros.episodes import Episode

LEAST_DEMONSTRATIONS: Final = 3
"""With fewer, none can be left out to set a threshold."""
ENOUGH_DEMONSTRATIONS: Final = 5
"""With fewer, a judge is written but not recommended."""

Kind = Literal["success", "failure", "undone", "cut_short", "suspect"]
"""`undone` is a demonstration frozen at its start, and `cut_short` is its first part."""


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """One task's examples. Their ids are unique.

    Attributes:
        folder: The task's, in the new judge. It holds the examples already.
        confirmed: The ids of demonstrations that a person vouched for. They are never suspects.
        cut_short: The first part of some demonstrations, by id, only to be tested on.
    """

    instruction: str
    folder: Path
    demonstrations: Sequence[Episode]
    failures: Sequence[Episode]
    confirmed: Collection[str]
    cut_short: Mapping[str, Question]


@dataclass(frozen=True)
class Suspect:
    """A demonstration that looks wrong, and was not learned from."""

    episode: Episode
    reason: str


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A verdict on `question`, by a judge that did not learn from `episode`."""

    kind: Kind
    episode: Episode
    question: Question
    judgement: Judgement


@dataclass(frozen=True, kw_only=True)
class TaughtTask:
    """How learning one task went.

    Attributes:
        learned_from: The number of demonstrations, without the suspects.
        uncaught: The ids of the recorded failures that pass, even after learning from them.
        notes: What else the user should know about the examples, and what to do about it.
        watched_from: The number that its course was learned from; 0 if it cannot be watched.
    """

    learned_from: int
    suspects: Sequence[Suspect]
    held_out: Sequence[HeldOut]
    uncaught: Sequence[str] = ()
    notes: Sequence[str]
    watched_from: int = 0
