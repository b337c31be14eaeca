"""The stages of a diagnosis, in order."""

from collections.abc import Sequence

from guardian_ros.core.notices import progress
from guardian_ros.research.diagnose.clip import Clip
from guardian_ros.research.diagnose.diagnosis import (
    PIXELS,
    Diagnosis,
    Event,
    Evidence,
    Findings,
    Span,
    StepFinding,
)
from guardian_ros.research.diagnose.examiner import Examiner
from guardian_ros.research.diagnose.specialists import (
    MAX_THINGS,
    QUESTIONS_A_WINDOW,
    Specialists,
    in_a_window,
    windows_of,
)
from guardian_ros.research.diagnose.steps import JUDGED, QUESTIONS_A_STEP, StepJudging
from guardian_ros.research.diagnose.survey import (
    QUALITY,
    QUIET_S,
    SHAKE,
    SHAKE_RATE_HZ,
    Survey,
    survey,
)
from guardian_ros.research.diagnose.taxonomy import Dimension, Taxonomy
from guardian_ros.research.diagnose.watched import time_steps


class Case:
    """One clip, with its pixels surveyed. That needs no model, so a bad video fails at once.

    Raises:
        InputError: A video cannot be read.
    """

    def __init__(self, clip: Clip, taxonomy: Taxonomy) -> None:
        self.clip, self.taxonomy = clip, taxonomy
        self.surveys = [
            survey(view, checked=view.name not in clip.unchecked) for view in clip.views
        ]
        self.main = next((n for n, view in enumerate(clip.views) if not view.moving), 0)
        self.whole = Span(0.0, max(float(s.times[-1]) + s.period_s for s in self.surveys))
        self.dimensions = taxonomy.applying(generated=clip.generated)

    def diagnose(self, examiner: Examiner | None) -> Diagnosis:
        """With no `examiner`, only the picture's own faults are looked for."""
        findings, dimensions = Findings(), self.dimensions
        steps: Sequence[StepFinding] = ()
        scene, budget = {}, 0
        for view, found in zip(self.clip.views, self.surveys, strict=True):
            if view.name not in self.clip.unchecked:
                self._measure(view.name, found, findings)
            else:
                findings.miss([QUALITY], self.whole, f"'{view.name}' has check_quality off.")
        if examiner is None:
            dimensions = tuple(d for d in dimensions if d.name == QUALITY)
        else:
            specialists = Specialists(examiner, self.clip, self.main, findings)
            if examiner.has_model and not self.surveys[self.main].flaw_at(0.0):
                specialists.ground(0.0)
            judging = StepJudging(
                examiner, specialists, self.clip, self.surveys, self.taxonomy, findings
            )
            steps = judging.follow(time_steps(examiner, self.clip, self.surveys))
            scene, budget = specialists.scene, QUESTIONS_A_STEP * len(steps)
            watched = in_a_window(dimensions)
            if examiner.has_model:
                budget += MAX_THINGS + self._watch(specialists, watched, steps, findings)
            else:
                findings.miss(self._beyond_a_head(), self.whole, "Only a model can look for this.")
        return Diagnosis(
            instruction=self.clip.instruction,
            duration_s=round(self.whole.end_s, 3),
            judge=examiner.name if examiner else "the pixels alone",
            dimensions=tuple(dimension.name for dimension in dimensions),
            events=tuple(sorted(findings.events, key=lambda event: event.span)),
            not_examined=tuple(findings.gaps),
            steps=tuple(steps),
            scene=scene,
            rejected=tuple(findings.rejected),
            questions=examiner.questions if examiner else 0,
            budget=budget,
        )

    def _measure(self, view: str, found: Survey, findings: Findings) -> None:
        for stretch in found.stretches:
            kind = self.taxonomy.types[stretch.flaw.type]
            description = f"In '{view}', {stretch.flaw.evidence}."
            evidence = [Evidence(view, stretch.shown_s)]
            findings.accept(Event.of(kind, stretch.span, description, PIXELS, evidence))
        if found.period_s * SHAKE_RATE_HZ > 1.01:
            findings.miss([SHAKE], self.whole, f"It takes {SHAKE_RATE_HZ:g} frames a second.")

    def _watch(
        self,
        specialists: Specialists,
        dimensions: Sequence[Dimension],
        steps: Sequence[StepFinding],
        findings: Findings,
    ) -> int:
        """Show the model each window. Returns the most questions that this could have taken."""
        found = self.surveys[self.main]
        windows = windows_of(found)
        for times in progress(windows, "Showing the model windows", after_s=QUIET_S):
            if any(map(found.flaw_at, times)):
                names = (dimension.name for dimension in dimensions)
                findings.miss(names, Span(times[0], times[-1]), "The picture is faulty.")
            else:
                step = next((s for s in steps if times[1] <= s.end_s), steps[-1])
                specialists.observe(times, step.text, dimensions)
        return QUESTIONS_A_WINDOW * len(windows)

    def _beyond_a_head(self) -> list[str]:
        """The dimensions that a taught head knows nothing of, and types added to the others."""
        ours, names = Taxonomy.load().types, []
        for dimension in self.dimensions:
            if dimension.name in (*JUDGED, QUALITY):
                names += [kind.name for kind in dimension.types if kind.name not in ours]
            else:
                names.append(dimension.name)
        return names
