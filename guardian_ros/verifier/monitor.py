"""Has the newest running attempt looked at, as often as the judge has time for."""

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Final

from guardian_ros.core.errors import Undecided
from guardian_ros.core.progress import Progress
from guardian_ros.core.stop import Stop
from guardian_ros.core.timeline import Frame, Timeline, View
from guardian_ros.core.verdict import Fault, Kind
from guardian_ros.judges.watch.watch import CANNOT_WATCH, Watch
from guardian_ros.sensing.signals.collector import signal_of
from guardian_ros.sensing.stamps import NS, Encoded, Moment, Stamped
from guardian_ros.verifier.attempt import Attempt
from guardian_ros.verifier.events import Events, Progressed
from guardian_ros.verifier.queue import Job
from guardian_ros.verifier.resources import Resources
from guardian_ros.verifier.states import State

_OFF: Final = "Nothing is watched, because watch_hz is 0."
_OVERTAKEN: Final = "A newer attempt is open, and only the newest is watched."


class Monitor:
    """Emits `Progressed`. Its jobs give way to any verdict, and at most one is ever queued."""

    def __init__(self, shared: Resources, events: Events) -> None:
        self._shared, self._events = shared, events
        self._watched: _Watched | None = None

    def advance(self, attempts: Iterable[Attempt], now: Moment) -> None:
        """`attempts` are the open ones, oldest first."""
        subtasks = [attempt for attempt in attempts if attempt.request.kind is Kind.SUBTASK]
        newest = subtasks[-1] if subtasks and subtasks[-1].state is State.RUNNING else None
        if (old := self._watched) and (old.attempt, old.judge) != (newest, self._shared.judge):
            if old.attempt is not newest and old.attempt.state is State.RUNNING:
                self._events.emit(old.suspended(Undecided(Fault.BUSY, _OVERTAKEN), now))
            old.cancel()
            self._watched = None
        if newest:
            self._watched = self._watched or _Watched(self._shared, newest)
            if event := self._watched.advance(now):
                self._events.emit(event)


class _Watched:
    """One attempt and one judge. `_watch` is used by the job or by `advance`, never by both."""

    def __init__(self, shared: Resources, attempt: Attempt) -> None:
        self.attempt, self.judge = attempt, shared.judge
        self._shared, self._origin = shared, attempt.start.moment.ros
        self._watch: Watch | None = None
        self._job: Job | None = None
        self._found: Progressed | None = None
        self._shown = attempt.start.chosen
        self._felt_until = self._origin
        self._due = -float("inf")
        self._was_done = False

    def advance(self, now: Moment) -> Progressed | None:
        jobs = self._shared.jobs
        if job := self._job:
            if job is jobs.running or not (job.done or job.stop.is_set()):
                return None
            found, self._job, self._found = self._found, None, None
            # Frames that a slow look rested on say nothing of a camera that has since died.
            if found and not job.stop.is_set():
                return self._unless_stale(found, now)
        if now.steady < self._due:
            return None
        if self.judge.watcher is None or not self._shared.settings.watch_hz:
            self._due, why = float("inf"), _OFF if self.judge.watcher else CANNOT_WATCH
            return self.suspended(Undecided(Fault.NO_JUDGE, why), now)
        if fault := self._fault(now):
            self._wait(now)
            return self.suspended(fault, now)
        frames = {
            buffer.source.name: buffer.newest
            for buffer in self._shared.cameras
            if buffer.newest and buffer.source.name in self.attempt.start.chosen
            if not buffer.health(now, self._shared.settings.max_frame_age_s).fault
        }
        if frames and all(frame is not self._shown.get(name) for name, frame in frames.items()):
            self._wait(now)
            self._shown, stamp = frames, max(frame.taken for frame in frames.values())
            work = partial(self._look, self._moment(frames, stamp), stamp)
            self._job = jobs.add(Job(self.attempt.request.question(()), self, work=work))
        return None

    def suspended(self, why: Undecided, now: Moment) -> Progressed:
        time_s = (now.ros - self._origin) / NS
        if self._watch and not self._job:
            self._watch.suspend(why, time_s)
        return self._event(Progress(elapsed_s=time_s, fault=why.fault, reasoning=str(why)), now.ros)

    def cancel(self) -> None:
        if self._job:
            self._job.stop.set()

    def _wait(self, now: Moment) -> None:
        """Until the next look is due. One that came a little late does not hold up the next."""
        period_s = 1 / self._shared.settings.watch_hz
        self._due = max(self._due + period_s, now.steady + period_s / 2)

    def _fault(self, now: Moment) -> Undecided | None:
        shared = self._shared
        needed = (buffer for buffer in shared.inputs if buffer.source.required)
        faults = (buffer.health(now, shared.settings.max_frame_age_s).fault for buffer in needed)
        return self.attempt.start_fault or next(filter(None, faults), None)

    def _unless_stale(self, found: Progressed, now: Moment) -> Progressed:
        fault = self._fault(now)
        return self.suspended(fault, now) if fault else found

    def _moment(self, frames: Mapping[str, Stamped[Encoded]], until: int) -> Timeline:
        signals = []
        for buffer in self._shared.signals:
            new = [row for row in buffer.samples if self._felt_until < row.taken <= until]
            if rows := new or buffer.samples[-1:]:
                signals.append(signal_of(buffer, rows, self._origin))
        self._felt_until = until
        return Timeline(self._views(frames), tuple(signals))

    def _views(self, frames: Mapping[str, Stamped[Encoded]]) -> tuple[View, ...]:
        return tuple(
            View(c.name, moving=c.moving, frames=[self._frame(frames[c.name])])
            for c in self._shared.settings.cameras
            if c.name in frames
        )

    def _frame(self, frame: Stamped[Encoded]) -> Frame:
        return Frame((frame.taken - self._origin) / NS, frame.value.decode)

    def _look(self, moment: Timeline, stamp: int, stop: Stop) -> None:
        """On the judge's thread."""
        if self._watch is None:
            views, failed = self._views(self.attempt.start.chosen), self.attempt.failed
            with contextlib.suppress(Undecided):  # The look reports a broken start frame.
                views = failed.restarted(views) if failed else views
            begun = self.attempt.request.question(views)
            self._watch = Watch(self.judge, begun, self._shared.settings, retry=failed is not None)
        progress = self._watch.look(moment, (stamp - self._origin) / NS, stop)
        # A repeated frame may be a still scene or a dead driver, so it cannot make anything done.
        repeated = any(frame.repeat for frame in self._shown.values())
        self._was_done = progress.done and (self._was_done or not repeated)
        progress = replace(progress, done=self._was_done)
        self._found = self._event(progress, stamp, moment.views)

    def _event(self, progress: Progress, stamp: int, views: tuple[View, ...] = ()) -> Progressed:
        request = self.attempt.request
        about = {name: getattr(request, name) for name in ("attempt_id", "episode_id", "subtask")}
        return Progressed(replace(progress, **about), stamp, views)
