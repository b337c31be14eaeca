"""Cuts a clip into its steps by watching each in turn, so that the robot need not pause."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from guardian_ros.core.errors import Undecided
from guardian_ros.core.progress import Progress
from guardian_ros.research.diagnose.clip import Clip
from guardian_ros.research.diagnose.diagnosis import Span
from guardian_ros.research.diagnose.examiner import Examiner
from guardian_ros.research.diagnose.segments import segment
from guardian_ros.research.diagnose.survey import Survey

_THROUGH: Final = 0.8  # A step that got this far went through its motions, if to no effect.


@dataclass(frozen=True)
class TimedStep:
    """Times are the clip's. Only a step that was watched has more than its span."""

    span: Span
    done_s: float | None = None
    warning: Progress | None = None
    warning_s: float | None = None


def time_steps(examiner: Examiner, clip: Clip, surveys: Sequence[Survey]) -> list[TimedStep]:
    """A step ends when it is done. Where watching cannot tell, it ends at a rest."""
    timed: list[TimedStep] = []
    start_s, last_s = float(surveys[0].times[0]), float(surveys[0].times[-1])
    for number, step in enumerate(clip.steps):
        left, course = len(clip.steps) - number, []
        with contextlib.suppress(Undecided):
            course = examiner.watch(step.phrase, clip.timeline, Span(start_s, last_s))
        seen = [progress for progress in course if progress.share is not None]
        furthest = max(seen, key=lambda p: (p.done, p.share), default=None)
        if left == 1:
            end_s = last_s
        elif furthest and (furthest.share or 0) >= _THROUGH:
            end_s = start_s + furthest.elapsed_s
        elif len(seen) > 1 or number:
            end_s = segment(surveys, left, start_s)[0].end_s
        else:
            return [TimedStep(span) for span in segment(surveys, left)]
        own = [progress for progress in seen if start_s + progress.elapsed_s <= end_s]
        done_s = next((round(start_s + p.elapsed_s, 3) for p in own if p.done), None)
        warning = next((progress for progress in own if progress.warning), None)
        warning_s = round(start_s + warning.elapsed_s, 3) if warning else None
        timed.append(TimedStep(Span(start_s, end_s), done_s, warning, warning_s))
        start_s = end_s
    return timed
