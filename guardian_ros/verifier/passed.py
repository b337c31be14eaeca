"""The steps that have passed in each job, with the frames that showed their results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Final

from guardian_ros.core.errors import Undecided
from guardian_ros.core.question import MAX_PLAN_STEPS
from guardian_ros.core.recovery import spelling
from guardian_ros.core.request import Request
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import Fault

MAX_JOBS: Final = 64
MAX_STEPS: Final = 10 * MAX_PLAN_STEPS
MAX_BYTES: Final = 256 * 2**20
"""Past these, the oldest job or frames go."""


@dataclass(frozen=True)
class PassedStep:
    """Each of its `views` starts with the frame that the step ended on."""

    request: Request
    views: tuple[View, ...] = ()

    @property
    def bytes(self) -> int:
        return sum(view.start.nbytes for view in self.views)


class PassedSteps:
    """By episode. A step that passes again replaces its earlier self. Not thread-safe."""

    def __init__(self) -> None:
        self._jobs: dict[str, dict[str, PassedStep]] = {}
        self._bytes = 0

    def add(self, request: Request, views: Sequence[View]) -> None:
        steps = self._jobs[request.episode_id] = self._jobs.pop(request.episode_id, {})
        if len(self._jobs) > MAX_JOBS:
            self._bytes -= sum(s.bytes for s in self._jobs.pop(next(iter(self._jobs))).values())
        name = spelling(request.subtask)
        if name not in steps and len(steps) > MAX_STEPS:
            return  # `of` refuses this job already.
        ends = tuple(
            View(v.name, end, moving=v.moving) for v in views if (end := v.end) is not None
        )
        self._put(steps, name, PassedStep(request, ends))
        for job in self._jobs.values():
            for name, step in job.items():
                if self._bytes <= MAX_BYTES:
                    return
                self._put(job, name, replace(step, views=()))

    def of(self, episode_id: str, subtasks: Sequence[str] = ()) -> list[PassedStep]:
        """These steps of a job, or else all. One that is not known to have passed has no frames.

        Raises:
            Undecided: There is nothing to check, or too much.
        """
        steps = self._jobs.get(episode_id, {})
        if not episode_id:
            raise Undecided(Fault.BAD_REQUEST, "A job needs the episode_id that its steps had.")
        if max(len(steps), len(subtasks)) > MAX_STEPS:
            raise Undecided(Fault.BAD_REQUEST, f"The job is past the limit of {MAX_STEPS} steps.")
        if not (steps or subtasks):
            raise Undecided(Fault.UNKNOWN_ATTEMPT, "No step is known to have passed in this job.")
        asked = {spelling(text): PassedStep(Request("", text)) for text in subtasks}
        return [steps.get(name, absent) for name, absent in (asked or steps).items()]

    def _put(self, steps: dict[str, PassedStep], name: str, step: PassedStep) -> None:
        self._bytes += step.bytes - (steps[name].bytes if name in steps else 0)
        steps[name] = step
