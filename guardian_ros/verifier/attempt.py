"""One attempt's way from its start frames to a judgement."""

from __future__ import annotations

import dataclasses
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial

from guardian_ros.core.errors import Undecided
from guardian_ros.core.recovery import Advised
from guardian_ros.core.request import PendingRequest, Report, Request
from guardian_ros.core.verdict import Fault, Judgement, Kind, Outcome, undecided
from guardian_ros.plans.rules import RULES
from guardian_ros.sensing.history import Trail
from guardian_ros.sensing.selection import End, Start
from guardian_ros.sensing.stamps import Moment
from guardian_ros.verifier.early import Ahead, same_ends
from guardian_ros.verifier.queue import Job
from guardian_ros.verifier.station import Station, Views


@dataclass(eq=False)
class Look:
    """One try at judging an attempt that has ended. After UNKNOWN there can be another.

    Attributes:
        ended: When the subtask ended, or when the planner asked again.
        deadline: In steady seconds. It holds only while nobody waits.
        told: The partial judgement that the waiters last got.
    """

    ended: Moment
    deadline: float
    waiters: list[PendingRequest] = field(default_factory=list)
    end: End | None = None
    decoding: Future[tuple[Views, Job | None]] | None = None
    job: Job | None = None
    told: Judgement | None = None
    details: dict[str, str] = field(default_factory=dict)


class Attempt:
    """Starts each piece of work as soon as it can be done. `advance` never blocks.

    Attributes:
        look: The look in progress.
        unknown: The last look's report, if that was UNKNOWN.
        unread: Whether nobody has been given `unknown` yet.
        trail: Frames from along the way, for a diagnosis.
    """

    def __init__(self, station: Station, request: Request, start: Start) -> None:
        self.request = request
        self.start = start
        self.look: Look | None = None
        self.unknown: Report | None = None
        self.unread = False
        self.trail = Trail()
        self._station = station
        # Not `self`: a reference cycle would hold the frames until Python's rare full collection.
        self._owner = object()
        self._starts: Future[Views] | None = None
        self._prepare: Job | None = None
        self._ahead: Ahead | None = None

    @property
    def moving(self) -> bool:
        """Whether the planner has yet to end it."""
        return self.look is None and self.unknown is None

    @property
    def finding(self) -> Judgement | None:
        """The look's judgement so far."""
        found = self.look.job.latest if self.look and self.look.job else None
        if found is not None and self.start.fault:
            # A plan with no scene. Only the exact rules can decide without one.
            by_rules = found.outcome is Outcome.FAIL and found.judge == RULES
            if not by_rules:
                return undecided(self.start.fault.fault, str(self.start.fault), found.judge)
        return found

    def advance(self, now: Moment, *, judge_ahead: bool) -> None:
        """Do what has become possible.

        Raises:
            Undecided: The look in progress cannot get its frames.
        """
        station, start = self._station, self.start
        start.update(now)
        if self._starts is None and start.settled and not start.fault:
            self._starts = station.offload(partial(station.decode_starts, start.frames))
        if self.look:
            if start.settled and self.look.job is None:
                self._gather(self.look, now)
        elif self.moving and self._starts and self._starts.done() and not self._starts.exception():
            if self._prepare is None:
                question = self.request.question(self._starts.result())
                self._prepare = station.jobs.add(Job(question, self._owner, prepare=True))
            if judge_ahead:
                self._ahead = self._ahead or Ahead(station, self._prepare.question, self._owner)
                self._ahead.advance(now)
            else:
                self._drop_ahead()

    def timeout_reason(self, now: Moment, waited_s: float) -> Judgement:
        """Why the look has no outcome after `waited_s` seconds."""
        end = self.look.end if self.look else None
        if end and (silence := end.silence(now)):
            return undecided(silence.fault, str(silence))
        if self.look and self.look.job:
            running = self.look.job is self._station.jobs.running
            cause = "The judge was still working." if running else "The judge was busy."
        else:
            cause = "The frames were still to come: check settle_s, and that ROS time is running."
        return undecided(Fault.TIMEOUT, f"No outcome in {waited_s:.1f} s. {cause}")

    def report(
        self, judgement: Judgement, advised: Advised, now: Moment, *, complete: bool = True
    ) -> Report:
        look = self.look
        views = look.job.question.views if look and look.job else ()
        names = tuple(view.name for view in views)
        details = {**judgement.details, **(look.details if look else {})}
        verdict = self.request.verdict(
            dataclasses.replace(judgement, details=details),
            advised,
            latency_s=now.steady - look.ended.steady if look else 0.0,
            complete=complete,
            views=names,
        )
        starts = tuple(self.start.frames[name].stamp for name in names)
        ends = tuple(look.end.frames[name].stamp for name in names) if look and look.end else ()
        trail = self.trail.moments if verdict.outcome is Outcome.FAIL else ()
        return Report(verdict, views, starts, ends, self.request.plan, trail)

    def stop_work(self) -> None:
        """End the look, and withdraw every job."""
        self._drop_ahead()
        for job in (self._prepare, self.look.job if self.look else None):
            if job:
                job.stop.set()
        self.look = None

    def _gather(self, look: Look, now: Moment) -> None:
        """Take the next step towards `look.job`."""
        station = self._station
        if self.request.kind is Kind.PLAN:
            if self._starts is None or self._starts.done():
                self._ask(look, self._starts.result() if self._starts else ())
            return
        if self.start.fault:
            raise Undecided(self.start.fault.fault, str(self.start.fault))
        if look.end is None:
            ended = look.ended if look.ended.ros >= self.start.moment.ros else self.start.moment
            look.end = End(station.feeds, ended, station.settings, self.start.frames)
        look.end.update(now)
        if look.end.fault:
            raise Undecided(look.end.fault.fault, str(look.end.fault))
        if look.decoding is None and look.end.settled and self._starts and self._starts.done():
            early = self._ahead.job if self._ahead else None
            work = partial(self._read_ends, self._starts.result(), look.end, early)
            look.decoding = station.offload(work)
        if look.decoding and look.decoding.done():
            self._ask(look, *look.decoding.result())

    def _read_ends(self, starts: Views, end: End, early: Job | None) -> tuple[Views, Job | None]:
        """The true views, and the early job if it holds for them. This is slow."""
        views = self._station.usable(self._station.decode_ends(starts, end.frames))
        return views, early if early and same_ends(early.question.views, views) else None

    def _ask(self, look: Look, views: Views, early: Job | None = None) -> None:
        station = self._station
        usable = self._ahead.job if self._ahead else None
        if early and early is usable and (early.done or early is station.jobs.running):
            look.job, self._ahead = early, None
            look.details["judged_ahead"] = "finished" if early.done else "under way"
        else:
            self._drop_ahead()
            look.job = station.jobs.add(Job(self.request.question(views), self._owner))
        look.job.awaited = True
        if self._prepare and self._prepare is not station.jobs.running:
            self._prepare.stop.set()
        if look.end:
            seen = {v.name: v.end for v in look.job.question.views if v.end is not None}
            station.last_ends = seen
            if absent := [c.name for c in station.settings.cameras if c.name not in seen]:
                look.details["cameras_left_out"] = ", ".join(absent)

    def _drop_ahead(self) -> None:
        if self._ahead:
            self._ahead.cancel()
        self._ahead = None
