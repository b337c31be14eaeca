"""One recorded attempt, whose frames stay on disk until they are asked for."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final

from guardian_ros.core.errors import InputError
from guardian_ros.core.question import MAX_VIEWS, Question, check_text
from guardian_ros.core.timeline import HasTimeline, Signal, Timeline, View

PART_OF_FAILURE: Final = "part_of_failure"
"""The key in `extra` of an unlabelled step of a run that failed. It is no demonstration."""

_ON_THE_ARM = re.compile(r"wrist|gripper|(?<![a-z])hand(?![a-z])", re.IGNORECASE)


def sounds_moving(name: str) -> bool:
    """Whether a camera's name says that it rides on the arm, for data that does not say."""
    return bool(_ON_THE_ARM.search(name))


def instruction_of(folder: Path) -> str:
    """The folder's name as words, for data that has no instruction."""
    return re.sub(r"[_-]+", " ", folder.resolve().name)


@dataclass(frozen=True, kw_only=True)
class Episode(HasTimeline):
    """One try at a subtask or, when `plan` has steps, one plan for the task `instruction`.

    Attributes:
        success: The true outcome; None when nobody labelled it.
        source: The robot, site or data set. Scores are given for each source.
        category: The true kind of failure.
        extra: The row's other keys, unchanged.
        where: The file and line that it came from, for messages.

    Raises:
        InputError: The text is empty, or something is past its limit.
    """

    id: str
    instruction: str
    views: tuple[View, ...] = ()
    signals: tuple[Signal, ...] = ()
    task: str = ""
    plan: tuple[str, ...] = ()
    success: bool | None = None
    source: str = ""
    category: str = ""
    reasoning: str = ""
    extra: Mapping[str, Any] = field(default_factory=dict)
    where: str = ""

    def __post_init__(self) -> None:
        if not self.instruction.strip():
            raise InputError("The instruction is empty.")
        check_text(self.task, self.instruction, self.plan)
        if not self.timeline.streams and not self.plan:
            raise InputError("There are no views, and no signals.")
        if len(self.views) > MAX_VIEWS:
            raise InputError(f"There are {len(self.views)} views; the limit is {MAX_VIEWS}.")

    @property
    def synthetic(self) -> bool:
        """Whether it was made from another episode, and not recorded."""
        return bool(self.extra.get("synthetic"))

    @property
    def group(self) -> str:
        """The scene or task run that the recording says it is from; empty if it does not say."""
        named = (self.extra.get(key) for key in ("group", "episode_id"))
        return next((str(name) for name in named if name not in (None, "")), "")

    def question(self) -> Question:
        """Read the frames. The label, the reasoning and the other keys stay behind.

        Raises:
            InputError: A frame is missing or damaged.
        """
        if self.plan:
            scene = Timeline(self.views).at_start().judged()
            return Question(self.instruction, plan=self.plan).with_timeline(scene)
        return Question(self.task, self.instruction).with_timeline(self.timeline.judged())


@dataclass(frozen=True)
class Skipped:
    """What a reader yields in place of an episode that it cannot read."""

    where: str
    reason: str

    def __str__(self) -> str:
        return f"{self.where}: {self.reason}"
