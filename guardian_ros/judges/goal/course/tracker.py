"""Follows an attempt along a task's course, and puts what it finds into words."""

from collections.abc import Sequence

import numpy as np

from guardian_ros.core.errors import Undecided
from guardian_ros.core.progress import DROPPED, OFF_COURSE, STALLED, UNUSUAL_FORCE
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop
from guardian_ros.core.timeline import Timeline, View
from guardian_ros.core.verdict import Fault
from guardian_ros.judges.goal.arithmetic import on_one_thread
from guardian_ros.judges.goal.course.alarms import Look, Scorer, kinds_of, limits
from guardian_ros.judges.goal.course.course import Course, Measurer, spacing_s
from guardian_ros.judges.goal.course.finish import Finish
from guardian_ros.judges.goal.seeing.camera import Shot
from guardian_ros.judges.goal.seeing.encoder import Encoder
from guardian_ros.judges.goal.seeing.seen import Start
from guardian_ros.judges.goal.task import Task
from guardian_ros.judges.goal.verdicts import passes
from guardian_ros.judges.watch.base import Estimate, Tracker
from guardian_ros.runtimes.export.checkpoint import Floats

_CLOSED = 0.2  # Of its swing, from where it began.
_HELD_S = 0.3
_CLEAR = 0.5  # The deviation of a clear pass.


class GoalTracker(Tracker):
    """It looks done near the end of the way, once its verdict would be PASS.

    An attempt that has had a warning is likelier to have failed, so it must then pass clearly.

    Args:
        begun: Each of the task's cameras' start frame, under the name that it has today.
        retry: It then begins as no demonstration did, and must find its own way. So it is warned
            of only if it stands still, or meets an unusual force.
    """

    def __init__(
        self,
        task: Task,
        course: Course,
        begun: Sequence[View],
        starts: Sequence[Start],
        encoder: Encoder,
        settings: Settings,
        stop: Stop,
        *,
        retry: bool,
    ) -> None:
        self._task, self._course, self._encoder = task, course, encoder
        self._views: list[View] = []
        self._shots: list[Shot] = []
        self._passes: dict[float, bool] = {}
        self._names, self._starts = [view.name for view in begun], starts
        shots = task.shots(starts, [view.start for view in begun], encoder.for_watching(stop))
        self._measurer = Measurer(course.lenses, course.routes, course.channels, shots)
        self._scorer = Scorer(course.usual, spacing_s(course.routes))
        self._limits = limits(course.peaks, len(starts), settings.false_alarm_rate)
        # The look that begins the hold may come up to one look before it has to.
        self._finish = Finish.of(course.usual, settings.done_hold_s + 1 / (settings.watch_hz or 5))
        self._kinds = kinds_of(len(self._limits), len(starts))
        self._is_gripper = np.array([role == "gripper" for *_, role in course.channels], bool)
        self._closed_since: float | None = None
        self._has_held = False
        self._limit = 1.0
        if retry:
            still = [False, True, False]  # Of the three alarms for a stall.
            armed = np.concatenate([[False] * len(starts), still, ~self._is_gripper])
            self._limits = np.where(armed, self._limits, np.inf)

    def follow(self, moment: Timeline, time_s: float, stop: Stop) -> Estimate:
        with on_one_thread():
            return self._estimate(moment, time_s, stop)

    def _estimate(self, moment: Timeline, time_s: float, stop: Stop) -> Estimate:
        shots = self._see({view.name: view for view in moment.views}, stop)
        look = self._measurer.look(shots, moment.signals, time_s)
        excess = self._scorer.scores(look) / self._limits
        self._note_hold(look, excess[self._kinds == "channel"])
        near = look.share >= self._finish.least_share
        passed = near and self._passed(stop)
        finishing = passed or (near and not self._finish.rests)
        if passed or excess.max() < 1:
            return Estimate(look.share, finishing, passed)
        self._limit = _CLEAR
        return Estimate(look.share, False, False, *self._warning(look, excess))

    def _see(self, named: dict[str, View], stop: Stop) -> list[Shot]:
        """What was worked out still holds if these are the very views of the last look."""
        if absent := [name for name in self._names if name not in named]:
            raise Undecided(Fault.STALE_CAMERA, f"Camera '{absent[0]}' has no frame to look at.")
        views = [named[name] for name in self._names]
        if [*map(id, views)] != [*map(id, self._views)]:
            frames = [view.frames[-1].read() for view in views]
            self._shots = self._task.shots(self._starts, frames, self._encoder.for_watching(stop))
            self._views, self._passes = views, {}
        stop.check()
        return self._shots

    def _passed(self, stop: Stop) -> bool:
        if self._limit not in self._passes:
            frames = [view.frames[-1].read() for view in self._views]
            attempt = self._task.see(self._starts, frames, self._encoder.for_verdicts(stop))
            self._passes[self._limit] = passes(self._task, attempt, self._limit)
        return self._passes[self._limit]

    def _note_hold(self, look: Look, excess: Floats) -> None:
        """Whether the gripper has stayed closed, as in the demonstrations."""
        swing = np.ptp(self._course.usual.felt[:, 1], axis=(0, 1))
        moved = np.abs(look.felt - look.first).min(axis=0) > _CLOSED * swing
        if not (moved & self._is_gripper).any() or (excess[self._is_gripper] >= 1).any():
            self._closed_since = None
        elif self._closed_since is None:
            self._closed_since = look.time_s
        elif look.time_s - self._closed_since >= _HELD_S:
            self._has_held = True

    def _warning(self, look: Look, excess: Floats) -> tuple[str, str]:
        """The most telling alarm's kind and words."""
        where = f"{look.share:.0%} of the way"
        seen, felt = (excess[self._kinds == kind] for kind in ("camera", "channel"))
        if len(over := np.flatnonzero(felt >= 1)):
            number = max(over.tolist(), key=lambda n: (self._is_gripper[n], felt[n]))
            signal, channel, role = self._course.channels[number]
            low, high = (f"{value:.3g}" for value in look.felt[:, number])
            why = (
                f"At {where}, '{channel}' of '{signal}' read "
                f"{low if low == high else f'{low} to {high}'}, as in no demonstration there."
            )
            if role == "force":
                return UNUSUAL_FORCE, why
            if self._has_held:
                return DROPPED, f"The gripper had been holding something. {why}"
            return OFF_COURSE, why
        if seen.max() >= 1:
            view = self._names[seen.argmax()]
            return OFF_COURSE, f"At {where}, the {view} view looks unlike every demonstration."
        if excess[self._kinds == "stall"][1:].max() < 1:
            return STALLED, f"It has stayed at {where}, where every demonstration moves on."
        return STALLED, f"It has stayed at {where} for {look.pauses_s.max():.1f} s."
