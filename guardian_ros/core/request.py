"""What a planner asks, and what it gets back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Final

from guardian_ros.core.errors import InputError, Undecided
from guardian_ros.core.question import MAX_TEXT_CHARS, Question, check_text
from guardian_ros.core.recovery import Advised, uncounted
from guardian_ros.core.timeline import Frame, Timeline, View
from guardian_ros.core.verdict import Judgement, Kind, Verdict

MAX_ID_CHARS: Final = 256
DEMONSTRATION: Final = "demonstration-"
"""How the `episode_id` of an attempt that was shown from the console begins."""


@dataclass(frozen=True)
class Request:
    """One try at a subtask, or one plan."""

    attempt_id: str
    subtask: str = ""
    task: str = ""
    episode_id: str = ""
    plan: tuple[str, ...] = ()
    kind: Kind = Kind.SUBTASK

    @property
    def key(self) -> tuple[Kind, str]:
        return self.kind, self.attempt_id

    @property
    def subject(self) -> tuple[str, str, Kind, str]:
        """What its retries are counted under."""
        return self.episode_id, self.subtask, self.kind, self.task

    def check(self) -> None:
        """Raise `InputError` if a field is missing or past its limit."""
        if not self.attempt_id:
            raise InputError("The attempt_id is empty. Give each try a new one.")
        for name, value in (("attempt_id", self.attempt_id), ("episode_id", self.episode_id)):
            if len(value) > MAX_ID_CHARS:
                raise InputError(
                    f"The {name} has {len(value)} characters; the limit is {MAX_ID_CHARS}."
                )
        check_text(self.task, self.subtask, self.plan)

    def question(self, views: tuple[View, ...]) -> Question:
        """All that the judge is told. Not even the ids are in it."""
        return Question(self.task, self.subtask, views, self.plan)

    def verdict(
        self, judgement: Judgement, advised: Advised | None = None, **about: object
    ) -> Verdict:
        """`judgement` as the answer to this request. Text past its limit is not echoed."""
        return Verdict.of(
            judgement,
            kind=self.kind,
            attempt_id=self.attempt_id[:MAX_ID_CHARS],
            episode_id=self.episode_id[:MAX_ID_CHARS],
            task=self.task[:MAX_TEXT_CHARS],
            subtask=self.subtask[:MAX_TEXT_CHARS],
            **vars(advised or uncounted(judgement)),
            **about,
        )


@dataclass(frozen=True)
class Receipt:
    """The answer to `begin`. It is true if the start frames are held and the robot may move.

    Attributes:
        fault: A `Fault` code if it was refused, and `message` then says why.
    """

    attempt_id: str
    fault: str = ""
    message: str = ""

    def __bool__(self) -> bool:
        return not self.fault


@dataclass(frozen=True)
class Report:
    """A verdict with the frames behind it.

    Attributes:
        timeline: Each view begins and ends with what the judge saw. Empty in a kept report.
        start_stamps: For each of the verdict's views, in nanoseconds; `end_stamps` likewise.
    """

    verdict: Verdict
    timeline: Timeline = field(default_factory=Timeline)
    start_stamps: tuple[int, ...] = ()
    end_stamps: tuple[int, ...] = ()
    plan: tuple[str, ...] = ()

    def bare(self) -> "Report":
        """This report without its frames."""
        return replace(self, timeline=Timeline())

    def readable(self) -> "Report":
        """This report without the frames that cannot be decoded. It is slow."""
        views = (replace(v, frames=list(filter(_decodes, v.frames))) for v in self.timeline.views)
        return replace(self, timeline=replace(self.timeline, views=tuple(views)))


def _decodes(frame: Frame) -> bool:
    try:
        frame.read()
    except Undecided:
        return False
    return True


Reply = Callable[[Report], object]


@dataclass(eq=False)
class PendingRequest:
    """One unanswered request for a verdict.

    Attributes:
        reply: Gets each partial report, and then exactly one that is complete.
        since: When it was asked, in steady seconds; `deadline` likewise.
    """

    attempt_id: str
    reply: Reply
    since: float
    deadline: float
