"""The one owner of the open attempts. It alone changes their states, and counts their verdicts."""

from dataclasses import replace
from typing import Final

from cachetools import FIFOCache

from guardian_ros.core.errors import InputError, Undecided
from guardian_ros.core.request import PendingRequest, Report, Request
from guardian_ros.core.verdict import Advice, Fault, Judgement, Kind, Outcome, undecided
from guardian_ros.sensing.history import MAX_HISTORIES
from guardian_ros.sensing.stamps import Moment
from guardian_ros.verifier.attempt import Attempt, JudgingRound
from guardian_ros.verifier.events import Concluded, Events, StateChanged, tell
from guardian_ros.verifier.ledger import Ledger
from guardian_ros.verifier.resources import Resources
from guardian_ros.verifier.states import NEXT, UNENDED, State

MAX_OPEN: Final = 32
"""Attempts that hold frames. Each has at most one awaited job, so this bounds the queue too."""

MAX_KEPT: Final = 1024
"""Verdicts of closed attempts, so that asking again costs nothing."""

LOOK_AGAIN_S: Final = 60.0
"""How long after an UNKNOWN verdict its attempt can be judged again."""

Key = tuple[Kind, str]


class Registry:
    """`open` holds them by kind and id, oldest first."""

    def __init__(self, shared: Resources, events: Events) -> None:
        self.open: dict[Key, Attempt] = {}
        self.ledger = Ledger(shared.settings)
        self._shared, self._settings = shared, shared.settings
        self._events = events
        self._newest: Key | None = None
        self._kept: FIFOCache[Key, tuple[Request | None, Report]] = FIFOCache(MAX_KEPT)

    def keep(self, report: Report, request: Request | None = None) -> None:
        self._kept[report.verdict.kind, report.verdict.attempt_id] = (request, report.bare())

    def kept(self, key: Key, request: Request | None = None) -> Report | None:
        """The kept report for `key`; with `request`, only if it answered that very request."""
        asked, report = self._kept.get(key, (None, None))
        return report if request is None or asked == request else None

    def add(self, request: Request, began: Moment, wait_s: float, now: Moment) -> Attempt:
        """Open an attempt. An id that is used again never gets its old frames or verdict.

        Args:
            wait_s: How long the planner can be kept waiting for fresh frames and samples.

        Raises:
            Undecided: The request is bad, or too many are open.
        """
        if old := self.open.get(request.key):
            if old.request == request and old.state in UNENDED:
                self._move(old, State.CLOSED)  # It only begins again, so it has no verdict.
            else:
                self.abandon(old, Fault.ABORTED, "Its attempt_id was used again.", now)
        self._kept.pop(request.key, None)
        try:
            request.check()
        except InputError as error:
            raise Undecided(Fault.BAD_REQUEST, str(error)) from error
        if request.kind is Kind.SUBTASK:
            self._newest = request.key
            for earlier in list(self.open.values()):
                earlier.overtaken = earlier.state not in UNENDED
                if earlier.state is State.UNDECIDED:
                    self._move(earlier, State.CLOSED)
        if len(self.open) >= MAX_OPEN:
            self._make_room(now)
        failed = self.ledger.begin(request, now.steady)
        attempt = self.open[request.key] = Attempt(self._shared, request, began, wait_s, failed)
        self._events.emit(StateChanged(request, attempt.state))
        return attempt

    def end(self, attempt: Attempt, ended: Moment) -> JudgingRound:
        """The attempt's round, which begins now unless one is under way."""
        if attempt.round is None:
            attempt.round, attempt.unknown = JudgingRound(ended), None
            self._move(attempt, State.ENDING)
        return attempt.round

    def expire(self, now: Moment) -> None:
        self.ledger.expire(now.steady)
        for attempt in list(self.open.values()):
            if attempt.round is None and now.steady >= attempt.expires:
                limit = f"max_attempt_s, {self._settings.max_attempt_s:g} s"
                self.abandon(attempt, Fault.EXPIRED, f"It was not ended within {limit}.", now)

    def advance(self, now: Moment, *, judge_early: bool) -> None:
        attempts = list(self.open.values())
        settings = self._settings
        wanted = settings.diagnose or (settings.record_dir and settings.watch_hz)
        sampled = attempts[-MAX_HISTORIES:] if wanted else []
        for attempt in attempts:
            if attempt not in sampled:
                attempt.history.clear()
            elif attempt.state in UNENDED:
                attempt.history.offer(self._shared.cameras, now, self._shared.offload)
            attempt.choose_start(now)
            if attempt.state is State.STARTING and attempt.has_start:
                self._move(attempt, State.RUNNING)
            if attempt.state is State.RUNNING:
                # One scene can be watched for one attempt at the cost allowed.
                newest = attempt.request.key == self._newest
                attempt.work_ahead(now, judge_early=judge_early and newest)
            if attempt.round:
                self._follow(attempt, attempt.round, now)
        self._shared.jobs.preempt()

    def leave(self, attempt: Attempt, asker: PendingRequest, why: Judgement, now: Moment) -> None:
        """Answer a request that can wait no longer: with the outcome if there is one, or `why`."""
        round_ = attempt.round
        if round_ is None or asker not in round_.waiting:
            return
        found = self._so_far(attempt, why)
        if round_.waiting == [asker] and (round_.deadline or now.steady) <= now.steady:
            self._conclude(attempt, found, now)
        else:  # Someone else has longer to wait.
            round_.waiting.remove(asker)
            tell(asker.reply, self._uncounted(attempt, found.settled(), now, complete=True))

    def abandon(self, attempt: Attempt, fault: str, message: str, now: Moment) -> None:
        """Close an attempt for good. An outcome that was already reached stands."""
        attempt.abandoned = True
        if attempt.state is not State.UNDECIDED:
            self._conclude(attempt, self._so_far(attempt, undecided(fault, message)), now)
        if attempt.state is State.UNDECIDED:
            self._move(attempt, State.CLOSED)

    def withdraw(self, attempt: Attempt, why: Undecided) -> None:
        """Close an attempt that was refused before the robot moved. Nothing is published."""
        attempt.unknown = self.refusal(attempt.request, why.fault, str(why))
        self._move(attempt, State.CLOSED)

    def refusal(self, request: Request, fault: str, message: str, *, lost: bool = False) -> Report:
        """An UNKNOWN report for a request that has no attempt, and is `lost` if it never will."""
        judgement = undecided(fault, message, self._shared.judge.name)
        return Report(request.verdict(judgement, self.ledger.advice(request, judgement, lost=lost)))

    def _follow(self, attempt: Attempt, round_: JudgingRound, now: Moment) -> None:
        if attempt.state is State.ENDING:
            try:
                attempt.gather(round_, now)
            except Undecided as error:
                self._conclude(attempt, undecided(error.fault, str(error)), now)
                return
            if round_.job:
                self._move(attempt, State.JUDGING)
        found, job = attempt.finding, round_.job
        if found is not None and job:
            if job.stop.is_set():
                found = self._so_far(attempt, undecided("another verdict was waiting", ""))
            if job.done or job.stop.is_set() or found.outcome is Outcome.UNKNOWN:
                self._conclude(attempt, found, now)
                return
            if found is not round_.last_feedback:
                round_.last_feedback = found
                for asker in round_.waiting:
                    tell(asker.reply, self._uncounted(attempt, found, now, complete=False))
        if not round_.waiting and now.steady >= (round_.deadline or now.steady):
            why = attempt.timeout_reason(now, self._settings.timeout_s)
            self._conclude(attempt, self._so_far(attempt, why), now)
        for asker in [asker for asker in round_.waiting if now.steady >= asker.deadline]:
            self.leave(attempt, asker, attempt.timeout_reason(now, now.steady - asker.since), now)

    def _so_far(self, attempt: Attempt, why: Judgement) -> Judgement:
        """The outcome if there is one, noting why its reasoning is cut short; or else `why`."""
        if (found := attempt.finding) is None:
            return why
        explain = self._settings.explain
        if explain == "always" or (explain == "on_failure" and found.outcome is Outcome.FAIL):
            return replace(found, details={**found.details, "reasoning_cut": why.fault})
        return found

    def _uncounted(
        self, attempt: Attempt, judgement: Judgement, now: Moment, *, complete: bool
    ) -> Report:
        judgement = replace(judgement, judge=judgement.judge or self._shared.judge.name)
        lost = attempt.round is not None and attempt.round.start_lost
        # A plan can always be asked about again, but an attempt's scene does not come back.
        over = attempt.request.kind is Kind.SUBTASK and (attempt.abandoned or attempt.overtaken)
        advised = self.ledger.advice(attempt.request, judgement, lost=lost or over)
        return attempt.report(judgement, advised, now, complete=complete)

    def _conclude(self, attempt: Attempt, judgement: Judgement, now: Moment) -> None:
        """Count the verdict once, and tell everyone."""
        request, round_ = attempt.request, attempt.round
        waiting = round_.waiting if round_ else []
        report = self._uncounted(attempt, judgement.settled(), now, complete=True)
        rechecks, latest = self._shared.judge.rechecks, not attempt.overtaken
        self.ledger.count(request, report, now.steady, rechecks=rechecks, latest=latest)
        self._events.emit(Concluded(report))
        if not judgement.conclusive:
            attempt.unknown, attempt.undelivered = report.bare(), not waiting
            attempt.unsure_rounds += judgement.fault == Fault.UNSURE
        else:
            self.keep(report, request)
        if attempt.unknown and round_ and request.kind is Kind.SUBTASK and not attempt.overtaken:
            attempt.expires = now.steady + LOOK_AGAIN_S
            self._move(attempt, State.UNDECIDED)
        else:
            self._move(attempt, State.CLOSED)
        for asker in waiting:
            tell(asker.reply, report)

    def _move(self, attempt: Attempt, state: State) -> None:
        assert state in NEXT[attempt.state], (attempt.state, state)
        attempt.state = state
        if state in (State.UNDECIDED, State.CLOSED):
            attempt.stop_work()
        if state is State.CLOSED:
            del self.open[attempt.request.key]
            if attempt.unknown:  # Whoever asks from now on gets this, and no new look.
                last = replace(attempt.unknown.verdict, advice=Advice.ABORT)
                self.keep(replace(attempt.unknown, verdict=last))
        self._events.emit(StateChanged(attempt.request, state))

    def _make_room(self, now: Moment) -> None:
        """Close the oldest attempt whose planner seems gone."""
        limit = f"The limit of {MAX_OPEN} open attempts was reached"
        for attempt in self.open.values():
            age_s = now.steady - attempt.start.moment.steady
            if attempt.round is None and age_s > self._settings.timeout_s:
                self.abandon(attempt, Fault.ABORTED, f"{limit}, and this was the oldest.", now)
                return
        raise Undecided(Fault.BUSY, f"{limit}. Finish or abort some.")
