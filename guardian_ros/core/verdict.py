"""What a judge finds (`Judgement`) and what a planner is told (`Verdict`)."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, ClassVar, Final


class _Word(str, Enum):
    """An enum that prints, compares and serialises as its value."""

    def __str__(self) -> str:
        return str(self.value)


class Outcome(_Word):
    UNKNOWN = "unknown"
    PASS = "pass"
    FAIL = "fail"


class Advice(_Word):
    LOOK_AGAIN = "look_again"
    CONTINUE = "continue"
    RETRY = "retry"
    REPLAN = "replan"
    ABORT = "abort"


class Kind(_Word):
    """What was judged."""

    SUBTASK = "subtask"
    PLAN = "plan"


class Fault:
    """Why nothing was decided. Plain strings, since later releases may add more."""

    STALE_CAMERA: Final = "stale_camera"
    FROZEN_CAMERA: Final = "frozen_camera"
    BAD_IMAGE: Final = "bad_image"
    UNUSABLE_FRAME: Final = "unusable_frame"
    QOS_MISMATCH: Final = "qos_mismatch"
    CLOCK_JUMP: Final = "clock_jump"
    UNKNOWN_ATTEMPT: Final = "unknown_attempt"
    BAD_REQUEST: Final = "bad_request"
    BUSY: Final = "busy"
    INACTIVE: Final = "inactive"
    ABORTED: Final = "aborted"
    CANCELLED: Final = "cancelled"
    TIMEOUT: Final = "timeout"
    MODEL_ERROR: Final = "model_error"
    SERVER_ERROR: Final = "server_error"
    INVALID_ANSWER: Final = "invalid_answer"
    UNAVAILABLE: Final = "unavailable"
    UNSURE: Final = "unsure"
    UNFAMILIAR: Final = "unfamiliar"
    EXPIRED: Final = "expired"
    NO_JUDGE: Final = "no_judge"
    STALE_SIGNAL: Final = "stale_signal"
    FROZEN_SIGNAL: Final = "frozen_signal"
    BAD_SIGNAL: Final = "bad_signal"
    ALREADY_DONE: Final = "already_done"
    PLACE_TAKEN: Final = "place_taken"
    COVERED: Final = "covered"
    UNTAUGHT: Final = "untaught"


class Basis:
    """What a judgement rests on, where that is not simply the judge that was configured."""

    RULES: Final = "rules"
    FALLBACK: Final = "fallback"
    GUESS: Final = "guess"


SUBTASK_CATEGORIES: Final = (
    "no_gripper_close",
    "imprecise_grasp_or_push",
    "wrong_object",
    "wrong_state_or_placement",
    "no_progress",
)
PLAN_CATEGORIES: Final = (
    "wrong_object",
    "wrong_state_or_placement",
    "wrong_order",
    "missing_subtask",
    "contradictory_subtasks",
)
OTHER: Final = "other"
CATEGORIES: Final = tuple(dict.fromkeys((*SUBTASK_CATEGORIES, *PLAN_CATEGORIES, OTHER)))

FAILURE_KINDS: Final = {
    "nothing_placed": "no_progress",
    "dropped": "imprecise_grasp_or_push",
    "wrong_part": "wrong_object",
    "wrong_place": "wrong_state_or_placement",
    "not_seated": "wrong_state_or_placement",
    "disturbed": "wrong_state_or_placement",
}
"""The finer names of a failure to place a part, each with the category that it is a kind of."""


@dataclass(frozen=True)
class Region:
    """A box in one view, in fractions (0 to 1) of the whole image from its top left corner."""

    view: str
    left: float
    top: float
    right: float
    bottom: float
    label: str = ""

    @property
    def place(self) -> str:
        """In words, such as "top left"."""
        row = ("top", "", "bottom")[min(2, int(1.5 * (self.top + self.bottom)))]
        column = ("left", "", "right")[min(2, int(1.5 * (self.left + self.right)))]
        return f"{row} {column}".strip() or "centre"


@dataclass(frozen=True)
class Reference:
    """An example to compare an attempt with: its id, its picture's file, and a box in that.

    The label of a bad example's box says what it is. `START` means that the picture is the first
    frame of the episode with that id, and `FAILURE` the last. With any other, it was made up.
    """

    START: ClassVar[str] = "before the step"
    FAILURE: ClassVar[str] = "recorded failure"

    demonstration: str
    picture: str
    region: Region


@dataclass(frozen=True, kw_only=True)
class Judgement:
    """A judge's finding about one question.

    Attributes:
        p_success: None when the judge gives no probability.
        calibrated: Whether `p_success` was calibrated on this robot's episodes.
        category: The kind of failure. Empty unless FAIL, and on a FAIL that is still being judged.
        fault: A `Fault` code. Empty unless UNKNOWN.
        judge: The model and the runtime that really answered.
        failed_step: For a plan, the index from 0 of the step at fault, when one is known.
        evidence: The parts of the end frames that the reasoning speaks of.
        reference: The nearest good example, if the reasoning speaks of one.
        counterexample: The nearest bad one.
        basis: A `Basis`, or empty.
        seen_instead: What a taught judge saw in place of the object or place that was asked for.
        details: Further findings by name, for people and logs. Only the keys `kind` and `damage`
            are a contract. See `failure_kind` and `damage`.
    """

    outcome: Outcome
    p_success: float | None = None
    calibrated: bool = False
    category: str = ""
    fault: str = ""
    reasoning: str = ""
    judge: str = ""
    failed_step: int | None = None
    evidence: tuple[Region, ...] = ()
    reference: Reference | None = None
    counterexample: Reference | None = None
    basis: str = ""
    seen_instead: str = ""
    details: Mapping[str, str] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return self.outcome is Outcome.PASS

    @property
    def failure_kind(self) -> str:
        """One of `FAILURE_KINDS`, if the judge can be more exact than `category`."""
        return self.details.get("kind", "")

    @property
    def damage(self) -> bool:
        """Whether the failure left something that a retry cannot mend, such as a stray part."""
        return self.details.get("damage") == "1"

    @property
    def untaught(self) -> bool:
        """Whether it is `unfamiliar` for a cause that does not pass, such as the instruction."""
        return self.fault == Fault.UNFAMILIAR and self.details.get("untaught") == "1"

    @property
    def provisional(self) -> bool:
        """Whether the category, and so the advice, is still to come."""
        return self.outcome is Outcome.FAIL and not self.category

    @property
    def conclusive(self) -> bool:
        """Whether it is the attempt's last word, because looking again could not change it."""
        out_of_step = self.fault in (Fault.ALREADY_DONE, Fault.PLACE_TAKEN)
        return self.outcome is not Outcome.UNKNOWN or out_of_step

    @property
    def examples(self) -> list[tuple[str, Reference]]:
        """The good and the bad example, each with a caption."""
        good, bad = self.reference, self.counterexample
        found = [(f"demonstration {good.demonstration}", good)] if good else []
        if bad:
            found.append((f"{bad.region.label or 'bad example'}: {bad.demonstration}", bad))
        return found

    def settled(self) -> Judgement:
        """This judgement as the last word: a failure with no category gets `other`."""
        return dataclasses.replace(self, category=OTHER) if self.provisional else self

    def __bool__(self) -> bool:
        """True only for PASS, so that `if verdict:` never continues past a failure."""
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        """The fields as values that `json.dumps` takes."""
        return dataclasses.asdict(self)


def undecided(fault: str, reasoning: str, judge: str = "") -> Judgement:
    """An UNKNOWN judgement."""
    return Judgement(outcome=Outcome.UNKNOWN, fault=fault, reasoning=reasoning, judge=judge)


def untaught(reasoning: str, judge: str = "") -> Judgement:
    """The UNKNOWN of a judge that was never taught this step, which no further look changes."""
    found = undecided(Fault.UNFAMILIAR, reasoning, judge)
    return dataclasses.replace(found, details={"untaught": "1"})


@dataclass(frozen=True, kw_only=True)
class Verdict(Judgement):
    """A judgement, what it is about, and what to do next. It mirrors `Verdict.msg`.

    Attributes:
        retries_used: Retries of this subtask advised so far, this verdict's included.
        replans_used: Replans advised so far in this episode, this verdict's included.
        latency_s: From the end of the subtask to this verdict.
        complete: False in an action's feedback, while the category or reasoning is to come.
        views: The views that the judge saw, in order.
    """

    advice: Advice
    kind: Kind = Kind.SUBTASK
    attempt_id: str = ""
    episode_id: str = ""
    task: str = ""
    subtask: str = ""
    retries_used: int = 0
    replans_used: int = 0
    latency_s: float = 0.0
    complete: bool = True
    views: tuple[str, ...] = ()

    @classmethod
    def of(cls, judgement: Judgement, **about: Any) -> Verdict:
        """`judgement` with the fields that only a verdict has."""
        found = {f.name: getattr(judgement, f.name) for f in dataclasses.fields(Judgement)}
        return cls(**found, **about)
