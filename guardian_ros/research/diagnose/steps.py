"""Judges each step from its start and end and, with a taught judge, finds when that changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from guardian_ros.core.progress import DROPPED, STALLED
from guardian_ros.core.question import Question
from guardian_ros.core.verdict import Basis, Fault, Judgement, Outcome, undecided
from guardian_ros.plans.steps import GRASP, NEEDS_HOLD, RELEASE, Step, event_type_of
from guardian_ros.research.diagnose.clip import Clip
from guardian_ros.research.diagnose.diagnosis import (
    TAUGHT,
    Event,
    Evidence,
    Findings,
    Span,
    StepFinding,
)
from guardian_ros.research.diagnose.examiner import Examiner
from guardian_ros.research.diagnose.specialists import QUESTIONS_A_SPECIALIST, Specialists
from guardian_ros.research.diagnose.survey import Survey
from guardian_ros.research.diagnose.taxonomy import Taxonomy
from guardian_ros.research.diagnose.watched import TimedStep

JUDGED: Final = ("task_progress", "instruction_consistency")
"""The dimensions that a step's verdict speaks for."""

_WARNED: Final = {DROPPED: "failed_placement", STALLED: "premature_termination"}
_PROBES: Final = 4
QUESTIONS_A_STEP: Final = 1 + max(1 + _PROBES, QUESTIONS_A_SPECIALIST)


@dataclass
class StepJudging:
    examiner: Examiner
    specialists: Specialists
    clip: Clip
    surveys: Sequence[Survey]
    taxonomy: Taxonomy
    findings: Findings

    def follow(self, timed: Sequence[TimedStep]) -> list[StepFinding]:
        found = []
        grasp: tuple[Step, float] | None = None
        broken = False
        for step, when in zip(self.clip.steps, timed, strict=True):
            span = when.span
            # Once the object is not in hand, the steps that carry it fail for that same reason.
            if broken and step.action in NEEDS_HOLD:
                found.append(StepFinding(step.phrase, *span.rounded(), "skipped"))
                continue
            verdict, done_s = self._judge(step, *span), None
            taught = self.examiner.taught and verdict.basis not in (Basis.FALLBACK, Basis.GUESS)
            count = len(self.findings.events)
            if verdict.outcome is Outcome.UNKNOWN:
                self.findings.miss(JUDGED, span, f'"{step.phrase}": {verdict.reasoning}')
            elif verdict.passed:
                if (caveat := self.examiner.caveat) and verdict.basis != Basis.GUESS:
                    self.findings.miss(
                        JUDGED, span, f"A PASS by this judge proves nothing. {caveat}"
                    )
                if (done_s := when.done_s) is None and taught:
                    done_s = self._turn(step, span.start_s, span, to=True)
            elif taught:
                self._report(step, when, verdict, grasp)
            else:
                self._consult(step, span)
            broken = len(self.findings.events) > count
            if step.action == GRASP or step.action not in NEEDS_HOLD:
                grasp = (step, span.start_s) if step.action == GRASP and verdict.passed else None
            found.append(StepFinding(step.phrase, *span.rounded(), verdict.outcome.value, done_s))
        return found

    def _consult(self, step: Step, span: Span) -> None:
        types = [t for t in self.taxonomy.types.values() if t.dimension in JUDGED or t.whole_step]
        if not self.specialists.consult(span, step.phrase, types):
            reason = f'The judge failed "{step.phrase}", and no specialist could say how.'
            self.findings.miss(JUDGED, span, reason)

    def _report(
        self, step: Step, timed: TimedStep, verdict: Judgement, grasp: tuple[Step, float] | None
    ) -> None:
        span, warning = timed.span, timed.warning
        description, lost_s = f'"{step.phrase}" failed. {verdict.reasoning}'.strip(), None
        carries = step.action in NEEDS_HOLD and step.action != RELEASE
        if warning:
            lost_s = timed.warning_s
            description += f" It was noticed at {lost_s:.1f} s. {warning.reasoning}"
        elif carries and grasp and self._judge(*grasp, span.end_s).outcome is Outcome.FAIL:
            lost_s = self._turn(*grasp, span, to=False)
            description += f" The object was no longer held at {lost_s:.1f} s."
        elif not step.action and (lost_s := self._last_done(step, span)) is not None:
            description += f" It looked done at {lost_s:.1f} s, and was then undone."
        elsewhere = bool(verdict.seen_instead) and lost_s is None
        name = event_type_of(verdict.category, step.action, elsewhere=elsewhere)
        kind = self.taxonomy.types[_WARNED.get(warning.warning, name) if warning else name]
        view = verdict.evidence[0].view if verdict.evidence else self.clip.views[0].name
        times = sorted({*span, lost_s or span.start_s})
        when = Span(lost_s or span.start_s, span.end_s)
        self.findings.accept(
            Event.of(kind, when, description, TAUGHT, (Evidence(view, t) for t in times))
        )

    def _turn(self, step: Step, since_s: float, span: Span, *, to: bool) -> float:
        """When, within `span`, the step's being done turns to `to`, which it is at the end."""
        before, after = span
        for _ in range(_PROBES):
            middle = (before + after) / 2
            if self._judge(step, since_s, middle).passed == to:
                after = middle
            else:
                before = middle
        return round(after if to else (before + after) / 2, 3)

    def _last_done(self, step: Step, span: Span) -> float | None:
        for n in range(_PROBES, 0, -1):
            time_s = span.start_s + (span.end_s - span.start_s) * n / (_PROBES + 1)
            if self._judge(step, span.start_s, time_s).passed:
                return time_s
        return None

    def _judge(self, step: Step, start_s: float, end_s: float) -> Judgement:
        for view, survey in zip(self.clip.views, self.surveys, strict=True):
            if flaw := survey.flaw_at(start_s) or survey.flaw_at(end_s):
                return undecided(Fault.UNUSABLE_FRAME, f"In '{view.name}', {flaw.evidence}.")
        shown = self.clip.timeline.cut(start_s, end_s).judged()
        task = self.clip.instruction if len(self.clip.steps) > 1 else ""
        return self.examiner.judge(Question(task, step.phrase).with_timeline(shown))
