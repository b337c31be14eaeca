"""The verifier's rules, with no thread and no clock. `guardian_ros.verifier.threads` runs them.

Every method returns at once. Replies are callbacks, which must not block or call back in.
"""

import uuid
from collections.abc import Callable
from dataclasses import replace
from typing import Final

from guardian_ros.core.errors import Undecided
from guardian_ros.core.request import PendingRequest, Receipt, Report, Request
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Fault, Kind, undecided
from guardian_ros.sensing.buffer import CameraBuffer
from guardian_ros.sensing.selection import Start
from guardian_ros.sensing.stamps import MAX_AHEAD_S, NS, Moment
from guardian_ros.verifier.attempt import Attempt, Look
from guardian_ros.verifier.registry import Attempts
from guardian_ros.verifier.station import Offload, Station
from guardian_ros.verifier.store import VerdictStore, key_of

MAX_WAITERS: Final = 128
MAX_TIMEOUT_S: Final = 3600.0
FIRST_FRAME_S: Final = 2.0
"""How long `begin` and a plan wait for fresh frames, if `max_frame_age_s` is less."""
OVERTAKE_S: Final = 0.5
"""How long a request for a verdict waits for its STARTED event, which travels another way."""
_MARGIN_S: Final = 0.05  # A waiter is answered this long before its deadline.

Reply = Callable[[Report], object]


class Verifier:
    """Frames and planner events in, verdicts out. Call `tick` after each change, and often.

    Args:
        judge: The judge's name.
        publish: Gets every verdict that ends a look or an attempt.
    """

    def __init__(
        self, settings: Settings, offload: Offload, judge: str, publish: Reply, *, judge_ahead: bool
    ) -> None:
        self.feeds = {c.name: CameraBuffer(c, len(settings.cameras)) for c in settings.cameras}
        self._station = Station(settings, list(self.feeds.values()), offload)
        self.jobs = self._station.jobs
        self._settings = settings
        self._judge_ahead = judge_ahead
        self._ledger = VerdictStore(settings, judge, publish)
        self._attempts = Attempts(self._station, self._ledger)
        self._receipts: list[tuple[Attempt, Callable[[Receipt], object]]] = []
        self._early: list[PendingRequest] = []
        self._latest_ros = 0

    @property
    def open_attempts(self) -> int:
        return sum(a.moving or a.look is not None for a in self._attempts.open.values())

    @property
    def busy(self) -> bool:
        """Whether the judge has work, or is about to."""
        looking = any(attempt.look for attempt in self._attempts.open.values())
        return looking or self.jobs.running is not None or len(self.jobs) > 0

    def started(self, request: Request, stamp: int, now: Moment) -> None:
        start = Start(self._station.feeds, now.stamped(stamp), self._settings)
        try:
            self._attempts.add(request, start, now)
        except Undecided as error:
            self._ledger.keep(self._ledger.announce(request, error.fault, str(error)))

    def begin(self, request: Request, reply: Callable[[Receipt], object], now: Moment) -> None:
        """`started`, with a receipt once the start frames are held."""
        request = replace(request, attempt_id=request.attempt_id or uuid.uuid4().hex)
        try:
            self._check_waiters()
            start = Start(self._station.feeds, now, self._settings, self._wait_s())
            self._receipts.append((self._attempts.add(request, start, now), reply))
        except Undecided as error:
            refusal = self._ledger.refusal(request, error.fault, str(error))
            reply(Receipt(refusal.verdict.attempt_id, error.fault, str(error)))

    def finished(self, attempt_id: str, stamp: int, now: Moment) -> None:
        """Start judging. For an attempt that ended UNKNOWN, look again."""
        key = (Kind.SUBTASK, attempt_id)
        if attempt := self._attempts.open.get(key):
            self._look(attempt, now.stamped(stamp), now)
        elif not self._ledger.kept(key):
            self._ledger.announce(Request(attempt_id), Fault.UNKNOWN_ATTEMPT, _NOT_STARTED)

    def aborted(self, attempt_id: str, now: Moment) -> None:
        if attempt := self._attempts.open.get((Kind.SUBTASK, attempt_id)):
            self._attempts.abandon(attempt, Fault.ABORTED, "The planner aborted it.", now)

    def verify(
        self, attempt_id: str, timeout_s: float, reply: Reply, now: Moment
    ) -> PendingRequest | None:
        """Ask for the verdict, and end the attempt if nothing has. A timeout of 0 is the default.

        Returns:
            The handle for `cancel`, unless the request was refused.
        """
        waiter = self._waiter(Request(attempt_id), timeout_s, reply, now)
        if waiter and not self._attach(waiter, now):
            self._early.append(waiter)
        return waiter

    def verify_plan(self, request: Request, timeout_s: float, reply: Reply, now: Moment) -> None:
        """Check a plan against the scene in the first camera."""
        name = request.attempt_id or uuid.uuid4().hex
        request = replace(request, attempt_id=name, kind=Kind.PLAN)
        if kept := self._ledger.kept(key_of(request), request):
            reply(kept)
        elif waiter := self._waiter(request, timeout_s, reply, now):
            wait_s = min(self._wait_s(), (waiter.deadline - now.steady) / 2)
            start = Start(self._station.feeds[:1], now, self._settings, wait_s)
            try:
                attempt = self._attempts.add(request, start, now)
                self._look(attempt, now, now).waiters.append(waiter)
            except Undecided as error:
                reply(self._ledger.refusal(request, error.fault, str(error)))

    def cancel(self, waiter: PendingRequest, now: Moment) -> None:
        """Answer `waiter` now, if it has not been answered."""
        why = undecided(Fault.CANCELLED, "The request was cancelled.")
        if waiter in self._early:
            self._dismiss(waiter, why.fault, why.reasoning)
        elif attempt := self._attempts.open.get((Kind.SUBTASK, waiter.attempt_id)):
            self._attempts.leave(attempt, waiter, why, now)

    def interrupt(self, fault: str, message: str, now: Moment) -> None:
        """End every open attempt and answer every request."""
        for attempt in list(self._attempts.open.values()):
            self._attempts.abandon(attempt, fault, message, now)
        for waiter in list(self._early):
            self._dismiss(waiter, fault, message)
        self._send_receipts()

    def check_clock(self, now: Moment) -> None:
        """Notice a jump back in ROS time. Call this before anything else that is given `now`."""
        back_s = (self._latest_ros - now.ros) / NS
        self._latest_ros = now.ros
        if back_s > MAX_AHEAD_S:
            for feed in self.feeds.values():
                feed.clear()
            self.interrupt(Fault.CLOCK_JUMP, f"ROS time jumped back by {back_s:.1f} s.", now)

    def tick(self, now: Moment) -> None:
        for waiter in list(self._early):
            if self._attach(waiter, now):
                self._early.remove(waiter)
            elif now.steady >= min(waiter.deadline, waiter.since + OVERTAKE_S):
                self._dismiss(waiter, Fault.UNKNOWN_ATTEMPT, _NOT_STARTED)
        self._attempts.advance(now, judge_ahead=self._judge_ahead)
        self._send_receipts()

    def _attach(self, waiter: PendingRequest, now: Moment) -> bool:
        """Answer `waiter` or join it to a look. False if its attempt is not known."""
        key = (Kind.SUBTASK, waiter.attempt_id)
        attempt = self._attempts.open.get(key)
        if attempt is None:
            if kept := self._ledger.kept(key):
                waiter.reply(kept)
            return kept is not None
        if attempt.unknown and attempt.unread and attempt.look is None:
            attempt.unread = False
            waiter.reply(attempt.unknown)
        else:
            self._look(attempt, now, now).waiters.append(waiter)
        return True

    def _look(self, attempt: Attempt, ended: Moment, now: Moment) -> Look:
        attempt.look = attempt.look or Look(ended, now.steady + self._settings.timeout_s)
        return attempt.look

    def _waiter(
        self, about: Request, timeout_s: float, reply: Reply, now: Moment
    ) -> PendingRequest | None:
        try:
            if not 0 <= timeout_s <= MAX_TIMEOUT_S:
                message = f"timeout_s must be from 0 to {MAX_TIMEOUT_S:g}, not {timeout_s:g}."
                raise Undecided(Fault.BAD_REQUEST, message)
            self._check_waiters()
        except Undecided as error:
            reply(self._ledger.refusal(about, error.fault, str(error)))
            return None
        timeout_s = timeout_s or self._settings.timeout_s
        deadline = now.steady + timeout_s - min(_MARGIN_S, timeout_s / 2)
        return PendingRequest(about.attempt_id, reply, now.steady, deadline)

    def _check_waiters(self) -> None:
        looks = (attempt.look for attempt in self._attempts.open.values())
        waiting = sum(len(look.waiters) for look in looks if look)
        if waiting + len(self._early) + len(self._receipts) >= MAX_WAITERS:
            raise Undecided(Fault.BUSY, f"The limit of {MAX_WAITERS} waiting requests was reached.")

    def _wait_s(self) -> float:
        settings = self._settings
        return min(max(FIRST_FRAME_S, settings.max_frame_age_s), settings.timeout_s / 2)

    def _dismiss(self, waiter: PendingRequest, fault: str, message: str) -> None:
        self._early.remove(waiter)
        waiter.reply(self._ledger.refusal(Request(waiter.attempt_id), fault, message))

    def _send_receipts(self) -> None:
        pending, self._receipts = self._receipts, []
        for attempt, reply in pending:
            name, start = attempt.request.attempt_id, attempt.start
            if attempt.unknown:
                verdict = attempt.unknown.verdict
                reply(Receipt(name, verdict.fault, verdict.reasoning))
            elif start.fault:
                reply(Receipt(name, start.fault.fault, str(start.fault)))
                if attempt.look is None:
                    self._attempts.withdraw(attempt, start.fault)
            elif start.lacking:
                self._receipts.append((attempt, reply))
            else:
                reply(Receipt(name))


_NOT_STARTED: Final = "No such attempt has started. Send STARTED or call begin_subtask first."
