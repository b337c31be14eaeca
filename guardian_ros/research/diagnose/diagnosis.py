"""What a diagnosis finds. Times are in seconds from the clip's first frame."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Final, NamedTuple

from guardian_ros.research.diagnose.taxonomy import EventType

VERSION: Final = 1
PIXELS, TAUGHT, MODEL = SOURCES = ("pixels", "taught", "model")


class Span(NamedTuple):
    start_s: float
    end_s: float

    def shared_s(self, other: Span) -> float:
        """Negative if there is a gap between the two."""
        return min(self.end_s, other.end_s) - max(self.start_s, other.start_s)

    def joined(self, other: Span) -> Span:
        return Span(min(self.start_s, other.start_s), max(self.end_s, other.end_s))

    def iou(self, other: Span) -> float:
        whole = self.joined(other)
        length_s = whole.end_s - whole.start_s
        return max(0.0, self.shared_s(other)) / length_s if length_s else 1.0

    def rounded(self) -> Span:
        return Span(round(float(self.start_s), 3), round(float(self.end_s), 3))


@dataclass(frozen=True)
class Evidence:
    """One frame."""

    view: str
    time_s: float


@dataclass(frozen=True, kw_only=True)
class Event:
    """Something that went wrong.

    Attributes:
        severity: From 1 to 5, the worst.
        source: What found it: one of `SOURCES`. Empty for a reference event.
    """

    dimension: str
    type: str
    start_s: float
    end_s: float
    severity: int
    description: str
    source: str = ""
    evidence: tuple[Evidence, ...] = ()

    @classmethod
    def of(
        cls,
        kind: EventType,
        span: Span,
        description: str,
        source: str = "",
        evidence: Iterable[Evidence] = (),
    ) -> Event:
        return cls(
            dimension=kind.dimension,
            type=kind.name,
            **span.rounded()._asdict(),
            severity=kind.severity,
            description=description,
            source=source,
            evidence=tuple(replace(e, time_s=round(float(e.time_s), 3)) for e in evidence),
        )

    @property
    def span(self) -> Span:
        return Span(self.start_s, self.end_s)


@dataclass(frozen=True)
class Gap:
    """A dimension or a type, in `what`, that nobody could examine over this time."""

    what: str
    start_s: float
    end_s: float
    reason: str

    def __str__(self) -> str:
        return f"{self.what}, {self.start_s:.1f} to {self.end_s:.1f} s: {self.reason}"


@dataclass(frozen=True)
class StepFinding:
    """One step of the task.

    Attributes:
        outcome: The judge's `pass`, `fail` or `unknown`; or `skipped`, after the failure of a step
            that this one depends on.
        done_s: When a taught judge first saw it done.
    """

    text: str
    start_s: float
    end_s: float
    outcome: str
    done_s: float | None = None


@dataclass
class Findings:
    """What each stage adds to. `rejected` holds the hypotheses that the critic refused."""

    events: list[Event] = dataclasses.field(default_factory=list)
    rejected: list[Event] = dataclasses.field(default_factory=list)
    gaps: list[Gap] = dataclasses.field(default_factory=list)

    def accept(self, event: Event) -> None:
        """Add `event`, or merge it into a model's earlier report of the same thing."""
        for n, other in enumerate(self.events):
            same = other.type == event.type and other.source == event.source == MODEL
            if same and other.span.shared_s(event.span) >= 0:
                evidence = (*other.evidence[:2], *event.evidence[-2:])
                span = other.span.joined(event.span)._asdict()
                self.events[n] = replace(other, evidence=tuple(dict.fromkeys(evidence)), **span)
                return
        self.events.append(event)

    def miss(self, what: Iterable[str], span: Span, reason: str) -> None:
        """Record that nobody examined `what`. Gaps that touch are joined."""
        for name in what:
            whole = span.rounded()
            for gap in [g for g in self.gaps if (g.what, g.reason) == (name, reason)]:
                if whole.shared_s(earlier := Span(gap.start_s, gap.end_s)) >= 0:
                    self.gaps.remove(gap)
                    whole = whole.joined(earlier)
            self.gaps.append(Gap(name, *whole, reason))


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """One clip's report.

    Attributes:
        dimensions: Those that were looked for.
        scene: Whether the model saw, at the start, each thing that the instruction names.
        questions: How many were put to the judge and the model, which is at most `budget`.
    """

    instruction: str
    duration_s: float
    judge: str
    dimensions: tuple[str, ...]
    events: tuple[Event, ...]
    not_examined: tuple[Gap, ...]
    steps: tuple[StepFinding, ...]
    scene: dict[str, bool]
    rejected: tuple[Event, ...]
    questions: int
    budget: int

    @property
    def clean(self) -> bool:
        """Everything was examined, and nothing was found."""
        return not self.events and not self.not_examined

    @property
    def conclusion(self) -> str:
        count = len(self.events)
        found = {0: "No event", 1: "1 event"}.get(count, f"{count} events")
        if self.not_examined:
            return f"{found}, but parts of the clip were not examined."
        return f"{found}. The clip is clean." if self.clean else f"{found}."

    def to_dict(self) -> dict[str, Any]:
        return {"version": VERSION, "clean": self.clean, **dataclasses.asdict(self)}
