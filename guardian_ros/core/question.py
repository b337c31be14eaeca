"""Everything that a judge may see: the task, the subtask or plan, and the timeline."""

import json
from dataclasses import dataclass
from typing import Final

from guardian_ros.core.errors import InputError
from guardian_ros.core.timeline import HasTimeline, Signal, View
from guardian_ros.core.timeline.signal import MAX_SIGNALS
from guardian_ros.core.verdict import Kind

MAX_VIEWS: Final = 8
MAX_TEXT_CHARS: Final = 2000
MAX_PLAN_STEPS: Final = 100
MAX_PLAN_CHARS: Final = 8000


@dataclass(frozen=True, eq=False)
class Question(HasTimeline):
    """Did `subtask` work or, when `plan` has steps, would the plan do `task`?

    It has no field for logs, status or earlier verdicts, because they sway judges. For the
    same reason, signals are never put in a language model's prompt.

    Raises:
        InputError: The text is empty, or something is past its limit.
    """

    task: str
    subtask: str = ""
    views: tuple[View, ...] = ()
    plan: tuple[str, ...] = ()
    signals: tuple[Signal, ...] = ()

    def __post_init__(self) -> None:
        check_text(self.task, self.subtask, self.plan)
        if len(self.views) > MAX_VIEWS:
            raise InputError(f"There are {len(self.views)} views; the limit is {MAX_VIEWS}.")
        if len(self.signals) > MAX_SIGNALS:
            raise InputError(f"There are {len(self.signals)} signals; the limit is {MAX_SIGNALS}.")

    @property
    def kind(self) -> Kind:
        return Kind.PLAN if self.plan else Kind.SUBTASK

    def digest(self) -> str:
        """Differs whenever the text or the timeline does."""
        return self.timeline.digest(json.dumps([self.task, self.subtask, self.plan]).encode())


def check_text(task: str, subtask: str = "", plan: tuple[str, ...] = ()) -> None:
    """Raise `InputError` unless this is text that a `Question` takes."""
    if not plan and not subtask.strip():
        raise InputError("There is nothing to check: the subtask or plan is empty.")
    for what, size, limit, unit in (
        ("task", len(task), MAX_TEXT_CHARS, "characters"),
        ("subtask", len(subtask), MAX_TEXT_CHARS, "characters"),
        ("plan", len(plan), MAX_PLAN_STEPS, "steps"),
        ("plan", sum(map(len, plan)), MAX_PLAN_CHARS, "characters"),
    ):
        if size > limit:
            raise InputError(f"The {what} has {size} {unit}; the limit is {limit}.")
