"""A planner's requests, with no thread and no clock. `guardian_ros.verifier.threads` runs this.

Every method returns at once. Replies are callbacks, which must not block or call back in.
"""

import uuid
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Final, TypeVar

from guardian_ros.core.errors import GuardianError, Undecided
from guardian_ros.core.request import PendingRequest, Receipt, Reply, Report, Request
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Fault, Kind, undecided
from guardian_ros.judges.base import Judge
from guardian_ros.sensing.selection import StartSelector, is_resent
from guardian_ros.sensing.stamps import MAX_AHEAD_S, NS, Moment
from guardian_ros.verifier.attempt import Attempt
from guardian_ros.verifier.checks import Check
from guardian_ros.verifier.events import Concluded, Events, tell
from guardian_ros.verifier.inspection import Inspection
from guardian_ros.verifier.monitor import Monitor
from guardian_ros.verifier.registry import MAX_OPEN, Registry
from guardian_ros.verifier.resources import Offload, Resources
from guardian_ros.verifier.states import UNENDED, State

A = TypeVar("A")

MAX_WAITING: Final = 128
MAX_TIMEOUT_S: Final = 3600.0
FIRST_FRAME_S: Final = 2.0
"""How long `begin` and a plan wait for fresh frames, if `max_frame_age_s` is less."""
OVERTAKE_S: Final = 0.5
"""How long a request for a verdict waits for its STARTED event, which travels another way."""
_MARGIN_S: Final = 0.05  # A request is answered this long before its deadline.
_NOT_STARTED: Final = "No such attempt has started. Send STARTED or call begin_subtask first."


class Verifier:
    """Frames and requests in, events out. Call `catch_up` before each change, and `tick` after.

    Args:
        judge: Only its attributes are read. Whoever runs the verifier gives it the `jobs`.
    """

    def __init__(self, settings: Settings, offload: Offload, judge: Judge, events: Events) -> None:
        self._shared = Resources(settings, offload, judge)
        self.cameras = {buffer.source.name: buffer for buffer in self._shared.cameras}
        self.signals = {buffer.source.name: buffer for buffer in self._shared.signals}
        self.buffers = {buffer.source: buffer for buffer in self._shared.inputs}
        self.jobs = self._shared.jobs
        self._settings, self._events = settings, events
        self._registry = Registry(self._shared, events)
        self._monitor = Monitor(self._shared, events)
        self._open = self._registry.open
        self._receipts: list[tuple[Attempt, Callable[[Receipt], object]]] = []
        self._early: list[PendingRequest] = []
        self._inspections: list[Inspection[Any]] = []
        self._latest_ros = 0

    @property
    def open_attempts(self) -> int:
        return sum(attempt.state is not State.UNDECIDED for attempt in self._open.values())

    @property
    def busy(self) -> bool:
        """Whether the judge has work, or is about to."""
        ended = any(attempt.round for attempt in self._open.values())
        return ended or self.jobs.running is not None or len(self.jobs) > 0

    def started(self, request: Request, stamp: int, now: Moment) -> None:
        moment, old = now.stamped(stamp), self._same(request, *UNENDED)
        if old and not old.start_fault and is_resent(old.start.moment, moment):
            return
        try:
            self._registry.add(request, moment, 0.0, now)
        except Undecided as error:
            self._registry.keep(self._announce(request, error.fault, str(error)))

    def begin(self, request: Request, reply: Callable[[Receipt], object], now: Moment) -> None:
        """`started`, with a receipt once the start frames are held."""
        request = replace(request, attempt_id=request.attempt_id or uuid.uuid4().hex)
        try:
            self._check_waiting()
            old = self._same(request, State.STARTING)
            resent = old if old and any(old is attempt for attempt, _ in self._receipts) else None
            attempt = resent or self._registry.add(request, now, self._wait_s(), now)
            self._receipts.append((attempt, reply))
        except Undecided as error:
            refusal = self._registry.refusal(request, error.fault, str(error))
            tell(reply, Receipt(refusal.verdict.attempt_id, error.fault, str(error)))

    def finished(self, attempt_id: str, stamp: int, now: Moment) -> None:
        """Start judging. For an attempt that ended UNKNOWN, look again."""
        key = (Kind.SUBTASK, attempt_id)
        if attempt := self._open.get(key):
            round_ = self._registry.end(attempt, now.stamped(stamp))
            round_.deadline = round_.deadline or now.steady + self._settings.timeout_s
        elif not self._registry.kept(key):
            self._announce(Request(attempt_id), Fault.UNKNOWN_ATTEMPT, _NOT_STARTED)

    def aborted(self, attempt_id: str, now: Moment) -> None:
        if attempt := self._open.get((Kind.SUBTASK, attempt_id)):
            self._registry.abandon(attempt, Fault.ABORTED, "The planner aborted it.", now)

    def verify(
        self, attempt_id: str, timeout_s: float, reply: Reply, now: Moment
    ) -> PendingRequest | None:
        """Ask for the verdict, and end the attempt if nothing has. A timeout of 0 is the default.

        Returns:
            The handle for `cancel`, unless the request was refused.
        """
        asker = self._pending(Request(attempt_id), timeout_s, reply, now)
        if asker and not self._attach(asker, now):
            self._early.append(asker)
        return asker

    def verify_plan(self, request: Request, timeout_s: float, reply: Reply, now: Moment) -> None:
        """Check a plan against the scene in the first camera."""
        name = request.attempt_id or uuid.uuid4().hex
        request = replace(request, attempt_id=name, kind=Kind.PLAN)
        if kept := self._registry.kept(request.key, request):
            tell(reply, kept)
        elif asker := self._pending(request, timeout_s, reply, now):
            wait_s = min(self._wait_s(), (asker.deadline - now.steady) / 2)
            try:
                resent = self._same(request, State.ENDING, State.JUDGING)
                attempt = resent or self._registry.add(request, now, wait_s, now)
                self._registry.end(attempt, now).waiting.append(asker)
            except Undecided as error:
                tell(reply, self._registry.refusal(request, error.fault, str(error)))

    def check(
        self, check: Check[A], timeout_s: float, reply: Callable[[A], object], now: Moment
    ) -> None:
        """Put a question about the scene as it is now."""
        shared = self._shared
        try:
            deadline = self._deadline(timeout_s, now)
            if len(self._inspections) >= MAX_OPEN:
                raise Undecided(Fault.BUSY, f"The limit of {MAX_OPEN} open checks was reached.")
            check.prepare(shared.judge, self._registry.ledger.passed)
        except GuardianError as error:
            tell(reply, check.failed(error))
            return
        wait_s = min(self._wait_s(), (deadline - now.steady) / 2)
        selector = StartSelector(shared.cameras, now, self._settings, wait_s)
        self._inspections.append(Inspection(shared, check, reply, selector, deadline))

    def cancel(self, asker: PendingRequest, now: Moment) -> None:
        """Answer `asker` now, if it has not been answered."""
        why = undecided(Fault.CANCELLED, "The request was cancelled.")
        if asker in self._early:
            self._dismiss(asker, why.fault, why.reasoning)
        elif attempt := self._open.get((Kind.SUBTASK, asker.attempt_id)):
            self._registry.leave(attempt, asker, why, now)

    def interrupt(self, fault: str, message: str, now: Moment) -> None:
        """End every open attempt and answer every request."""
        for attempt in list(self._open.values()):
            self._registry.abandon(attempt, fault, message, now)
        self._registry.ledger.forget_starts()
        for asker in list(self._early):
            self._dismiss(asker, fault, message)
        while self._inspections:
            self._inspections.pop().fail(Undecided(fault, message))
        self._send_receipts()

    def catch_up(self, now: Moment) -> None:
        """Close what has expired, and notice a jump back in ROS time."""
        back_s = (self._latest_ros - now.ros) / NS
        self._latest_ros = now.ros
        if back_s > MAX_AHEAD_S:
            for buffer in self.buffers.values():
                buffer.clear()
            self.interrupt(Fault.CLOCK_JUMP, f"ROS time jumped back by {back_s:.1f} s.", now)
        self._registry.expire(now)

    def tick(self, now: Moment) -> None:
        for asker in list(self._early):
            if self._attach(asker, now):
                self._early.remove(asker)
            elif now.steady >= min(asker.deadline, asker.since + OVERTAKE_S):
                self._dismiss(asker, Fault.UNKNOWN_ATTEMPT, _NOT_STARTED)
        self._inspections = [each for each in self._inspections if not each.advance(now)]
        self._registry.advance(now, judge_early=self._judges_ahead())
        self._monitor.advance(self._open.values(), now)
        self._send_receipts()

    def _judges_ahead(self) -> bool:
        settings, judge = self._settings, self._shared.judge
        wanted = {"always": True, "never": False, "auto": not judge.remote}[settings.judge_ahead]
        # Signals go on changing while the scene rests, so no early verdict could be used.
        return wanted and not (settings.signals and judge.reads_signals)

    def _same(self, request: Request, *states: State) -> Attempt | None:
        """The attempt that this very request opened, if it is in one of `states`."""
        old = self._open.get(request.key)
        return old if old and old.request == request and old.state in states else None

    def _attach(self, asker: PendingRequest, now: Moment) -> bool:
        """Answer `asker` or join it to a round. False if its attempt is not known."""
        key = (Kind.SUBTASK, asker.attempt_id)
        attempt = self._open.get(key)
        if attempt is None:
            if kept := self._registry.kept(key):
                tell(asker.reply, kept)
            return kept is not None
        if attempt.unknown and attempt.undelivered:
            attempt.undelivered = False
            tell(asker.reply, attempt.unknown)
        else:
            self._registry.end(attempt, now).waiting.append(asker)
        return True

    def _pending(
        self, about: Request, timeout_s: float, reply: Reply, now: Moment
    ) -> PendingRequest | None:
        try:
            deadline = self._deadline(timeout_s, now)
            self._check_waiting()
        except Undecided as error:
            tell(reply, self._registry.refusal(about, error.fault, str(error)))
            return None
        return PendingRequest(about.attempt_id, reply, now.steady, deadline)

    def _deadline(self, timeout_s: float, now: Moment) -> float:
        if not 0 <= timeout_s <= MAX_TIMEOUT_S:
            message = f"timeout_s must be from 0 to {MAX_TIMEOUT_S:g}, not {timeout_s:g}."
            raise Undecided(Fault.BAD_REQUEST, message)
        timeout_s = timeout_s or self._settings.timeout_s
        return now.steady + timeout_s - min(_MARGIN_S, timeout_s / 2)

    def _check_waiting(self) -> None:
        waiting = sum(len(a.round.waiting) for a in self._open.values() if a.round)
        if waiting + len(self._early) + len(self._receipts) >= MAX_WAITING:
            raise Undecided(Fault.BUSY, f"The limit of {MAX_WAITING} waiting requests was reached.")

    def _wait_s(self) -> float:
        settings = self._settings
        return min(max(FIRST_FRAME_S, settings.max_frame_age_s), settings.timeout_s / 2)

    def _announce(self, request: Request, fault: str, message: str) -> Report:
        """Publish a refusal, since an event has no other reply."""
        report = self._registry.refusal(request, fault, message, lost=True)
        self._events.emit(Concluded(report))
        return report

    def _dismiss(self, asker: PendingRequest, fault: str, message: str) -> None:
        self._early.remove(asker)
        tell(asker.reply, self._registry.refusal(Request(asker.attempt_id), fault, message))

    def _send_receipts(self) -> None:
        pending, self._receipts = self._receipts, []
        for attempt, reply in pending:
            name = attempt.request.attempt_id
            if attempt.start_fault and attempt.state is State.RUNNING:
                self._registry.withdraw(attempt, attempt.start_fault)
            if attempt.unknown:
                verdict = attempt.unknown.verdict
                tell(reply, Receipt(name, verdict.fault, verdict.reasoning))
            elif attempt.has_start:
                tell(reply, Receipt(name))
            else:  # If it has begun again meanwhile, the new start frames are waited for.
                self._receipts.append((self._open.get(attempt.request.key, attempt), reply))
