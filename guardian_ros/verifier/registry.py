"""The open attempts, and the rules by which their looks end."""

from typing import Final

from guardian_ros.core.errors import InputError, Undecided
from guardian_ros.core.request import PendingRequest, Request
from guardian_ros.core.verdict import Fault, Judgement, Kind, Outcome, undecided
from guardian_ros.sensing.history import MAX_TRAILS
from guardian_ros.sensing.selection import Start
from guardian_ros.sensing.stamps import Moment
from guardian_ros.verifier.attempt import Attempt, Look
from guardian_ros.verifier.station import Station
from guardian_ros.verifier.store import Key, VerdictStore, key_of

MAX_OPEN: Final = 32
"""Attempts that hold frames. Each has at most one awaited job, so this bounds the queue too."""


class Attempts:
    """Attempts by kind and id, oldest first."""

    def __init__(self, station: Station, ledger: VerdictStore) -> None:
        self.open: dict[Key, Attempt] = {}
        self._station = station
        self._ledger = ledger

    def add(self, request: Request, start: Start, now: Moment) -> Attempt:
        """Open an attempt, or return the one that this request repeats.

        An id that is used again names a new attempt, so its old verdict is never given for it.

        Raises:
            Undecided: The request is bad, or too many are open.
        """
        key = key_of(request)
        if old := self.open.get(key):
            under_way = old.look if request.kind is Kind.PLAN else old.moving
            if old.request == request and under_way and not (old.moving and old.start.fault):
                return old
            self.abandon(old, Fault.ABORTED, "Its attempt_id was used again.", now)
        self._ledger.forget(key)
        try:
            request.check()
        except InputError as error:
            raise Undecided(Fault.BAD_REQUEST, str(error)) from error
        if len(self.open) >= MAX_OPEN:
            self._make_room(now)
        self.open[key] = Attempt(self._station, request, start)
        return self.open[key]

    def advance(self, now: Moment, *, judge_ahead: bool) -> None:
        attempts = list(self.open.values())
        # One scene can be watched for one attempt at the cost allowed.
        watched = next((a for a in reversed(attempts) if a.moving), None) if judge_ahead else None
        trailed = attempts[-MAX_TRAILS:] if self._station.settings.diagnose else []
        for attempt in attempts:
            if attempt not in trailed:
                attempt.trail.clear()
            elif attempt.moving:
                attempt.trail.offer(self._station.feeds, now)
            try:
                attempt.advance(now, judge_ahead=attempt is watched)
            except Undecided as error:
                self.end_look(attempt, undecided(error.fault, str(error)), now)
            if attempt.look:
                self._follow(attempt, attempt.look, now)
        self._station.jobs.preempt()

    def leave(self, attempt: Attempt, waiter: PendingRequest, why: Judgement, now: Moment) -> None:
        """Answer a waiter that can wait no longer: with the outcome if there is one, or `why`."""
        look = attempt.look
        if look is None or waiter not in look.waiters:
            return
        if attempt.finding is not None or look.waiters == [waiter]:
            self._cut_short(attempt, why, now)
        else:
            look.waiters.remove(waiter)
            waiter.reply(self._ledger.interim(attempt, why, now, complete=True))

    def abandon(self, attempt: Attempt, fault: str, message: str, now: Moment) -> None:
        """Close an attempt for good. An outcome that was already reached stands."""
        if attempt.look or attempt.moving:
            self._cut_short(attempt, undecided(fault, message), now)
        if self.open.pop(key_of(attempt.request), None) and attempt.unknown:
            self._ledger.keep(attempt.unknown)

    def withdraw(self, attempt: Attempt, why: Undecided) -> None:
        """Close an attempt that was refused before the robot moved. Nothing is published."""
        if self.open.get(key := key_of(attempt.request)) is attempt:
            del self.open[key]
            self._ledger.keep(self._ledger.refusal(attempt.request, why.fault, str(why)))

    def end_look(self, attempt: Attempt, judgement: Judgement, now: Moment) -> None:
        waiters = attempt.look.waiters if attempt.look else []
        report = self._ledger.conclude(attempt, judgement, now)
        attempt.stop_work()
        if judgement.outcome is not Outcome.UNKNOWN:
            del self.open[key_of(attempt.request)]
            self._ledger.keep(report, attempt.request)
        else:
            attempt.unknown, attempt.unread = report.bare(), not waiters
        for waiter in waiters:
            waiter.reply(report)

    def _follow(self, attempt: Attempt, look: Look, now: Moment) -> None:
        found, job = attempt.finding, look.job
        if found is not None and job:
            if job.stop.is_set():
                self._note_cut(look, found, "another verdict was waiting")
            if job.done or job.stop.is_set() or found.outcome is Outcome.UNKNOWN:
                self.end_look(attempt, found, now)
                return
            if found is not look.told:
                look.told = found
                report = self._ledger.interim(attempt, found, now, complete=False)
                for waiter in look.waiters:
                    waiter.reply(report)
        if not look.waiters and now.steady >= look.deadline:
            self._cut_short(
                attempt, attempt.timeout_reason(now, self._station.settings.timeout_s), now
            )
        for waiter in [w for w in look.waiters if now.steady >= w.deadline]:
            self.leave(attempt, waiter, attempt.timeout_reason(now, now.steady - waiter.since), now)

    def _cut_short(self, attempt: Attempt, why: Judgement, now: Moment) -> None:
        found = attempt.finding
        if found is not None and attempt.look:
            self._note_cut(attempt.look, found, why.fault)
        self.end_look(attempt, why if found is None else found, now)

    def _note_cut(self, look: Look, found: Judgement, cause: str) -> None:
        explain = self._station.settings.explain
        if explain == "always" or (explain == "on_failure" and found.outcome is Outcome.FAIL):
            look.details["reasoning_cut"] = cause

    def _make_room(self, now: Moment) -> None:
        """Close the oldest attempt that ended UNKNOWN, or else one whose planner seems gone."""
        patience_s = self._station.settings.timeout_s
        idle = [attempt for attempt in self.open.values() if attempt.look is None]
        spare = [a for a in idle if a.unknown] or [
            a for a in idle if now.steady - a.start.moment.steady > patience_s
        ]
        limit = f"The limit of {MAX_OPEN} open attempts was reached"
        if not spare:
            raise Undecided(Fault.BUSY, f"{limit}. Finish or abort some.")
        self.abandon(spare[0], Fault.ABORTED, f"{limit}, and this was the oldest.", now)
