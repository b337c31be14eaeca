"""One attempt's way from its start frames to a judgement. The registry sets its state."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from guardian_ros.core.errors import Undecided
from guardian_ros.core.question import Question
from guardian_ros.core.recovery import Advised
from guardian_ros.core.request import DEMONSTRATION, PendingRequest, Report, Request
from guardian_ros.core.timeline import Signal, Timeline
from guardian_ros.core.verdict import Basis, Fault, Judgement, Kind, Outcome, undecided
from guardian_ros.sensing.history import SampledHistory
from guardian_ros.sensing.pictures import SpoiltStart
from guardian_ros.sensing.selection import StartSelector
from guardian_ros.sensing.signals.collector import SignalCollector
from guardian_ros.sensing.stamps import Moment
from guardian_ros.verifier.beginning import Beginning
from guardian_ros.verifier.early import EarlyJudging
from guardian_ros.verifier.ending import Ending
from guardian_ros.verifier.ledger import RETRY_OF, FailedTry, after_looks
from guardian_ros.verifier.queue import Job
from guardian_ros.verifier.resources import Resources
from guardian_ros.verifier.states import State

_PICTURES_WAIT_S = 0.2  # A verdict from the gripper waits no longer for pictures to record.
_SHOWN_WAIT_S = 5.0  # A demonstration is only there for its pictures.


@dataclass(eq=False)
class JudgingRound:
    """One try at judging an attempt that has ended. After UNKNOWN there can be another.

    Attributes:
        ended: When the subtask ended, or when the planner asked again.
        deadline: In steady seconds, if a FINISHED event waits for the verdict on the topic.
        ending: None for a plan, which has no end.
        signals: Once they are checked. They are recorded even if the judge reads none.
        last_feedback: The partial judgement that the waiting requests last got.
        start_lost: Whether it came to nothing for want of what was sensed before its end.
    """

    ended: Moment
    deadline: float | None = None
    waiting: list[PendingRequest] = field(default_factory=list)
    ending: Ending | None = None
    signals: tuple[Signal, ...] = ()
    job: Job | None = None
    last_feedback: Judgement | None = None
    details: dict[str, str] = field(default_factory=dict)
    start_lost: bool = False


class Attempt:
    """Starts each piece of work as soon as it can be done. Nothing here blocks.

    Attributes:
        expires: The steady time at which it is closed, unless it is being judged.
        round: While it is ENDING or JUDGING.
        unknown: While it is UNDECIDED, the last round's report.
        undelivered: Whether nobody has been given `unknown` yet.
        overtaken: Whether another attempt began after its end, so that the scene is not its own.
        abandoned: Whether it is being closed for good, with or without an outcome.
        failed: The failure that it repeats, if it does.
    """

    def __init__(
        self,
        shared: Resources,
        request: Request,
        began: Moment,
        wait_s: float,
        failed: FailedTry | None,
    ) -> None:
        settings, plan = shared.settings, request.kind is Kind.PLAN
        cameras, signals = (shared.cameras[:1], []) if plan else (shared.cameras, shared.signals)
        self.request, self.failed = request, failed
        self.start = StartSelector(cameras, began, settings, wait_s)
        self.state = State.STARTING
        self.expires = began.steady + settings.max_attempt_s
        self.round: JudgingRound | None = None
        self.unknown: Report | None = None
        self.undelivered = self.overtaken = self.abandoned = False
        self.unsure_rounds = 0
        self.history = SampledHistory()
        self._shared = shared
        felt = StartSelector(signals, began, settings, wait_s)
        self._signals = SignalCollector(signals, felt, settings.max_frame_age_s)
        # Not `self`: a reference cycle would hold the frames until Python's rare full collection.
        self._owner = object()
        held = wait_s > 0 and not plan
        self._beginning = Beginning(shared, request, self.start, failed, held=held)
        self._prepare: Job | None = None
        self._early: EarlyJudging | None = None

    @property
    def has_start(self) -> bool:
        return self._beginning.settled and self._signals.start.settled

    @property
    def start_fault(self) -> Undecided | None:
        return self.start.fault or self._signals.start.fault

    @property
    def finding(self) -> Judgement | None:
        """The round's judgement so far."""
        found = self.round.job.latest if self.round and self.round.job else None
        if found is not None and self.start.fault and self.request.kind is Kind.PLAN:
            # A plan with no scene. Only the exact rules can decide without one.
            by_rules = found.outcome is Outcome.FAIL and found.basis == Basis.RULES
            if not by_rules:
                return undecided(self.start.fault.fault, str(self.start.fault), found.judge)
        return found

    def choose_start(self, now: Moment) -> None:
        self._beginning.update(now)
        self._signals.update(now)

    def work_ahead(self, now: Moment, *, judge_early: bool) -> None:
        """Give the judge the start frames and, with `judge_early`, a scene that is at rest."""
        decoding = self._beginning.question
        if not decoding or not decoding.done() or decoding.exception():
            return
        begun = decoding.result()
        if self._prepare is None:
            self._prepare = self._shared.jobs.add(Job(begun, self._owner, prepare=True))
        if judge_early:
            self._early = self._early or EarlyJudging(self._shared, begun, self._owner)
            self._early.advance(now)
        else:
            self._drop_early()

    def gather(self, round_: JudgingRound, now: Moment) -> None:
        """Take the next step towards the round's job.

        Raises:
            Undecided: It cannot get its frames.
        """
        shared, start, begun = self._shared, self.start, self._beginning.question
        if not self.has_start:
            return
        if self.request.kind is Kind.PLAN:
            if begun is None or begun.done():
                self._ask(round_, begun.result() if begun else self.request.question(()))
            return
        if round_.ending is None:
            ended = round_.ended if round_.ended.ros >= start.moment.ros else start.moment
            round_.ending = Ending(shared, start, self._signals, ended)
        bare = self.request.question(())
        try:
            felt = round_.ending.signals(bare, now)
        except Undecided:
            round_.start_lost = self._signals.lost(now)
            raise
        round_.signals, ruling = (felt.signals, felt.ruling) if felt else ((), None)
        try:
            seen = round_.ending.frames(begun, self._early.job if self._early else None, now)
        except Undecided as error:
            if felt and ruling is None:
                round_.start_lost = isinstance(error, SpoiltStart) or self._beginning.lost(now)
                raise
            seen = None  # What a gripper proves needs no camera.
        if ruling is not None:
            waited_s = now.steady - round_.ended.steady - shared.settings.settle_s
            shown = self.request.episode_id.startswith(DEMONSTRATION)
            if seen or waited_s >= (_SHOWN_WAIT_S if shown else _PICTURES_WAIT_S):
                question = seen.question if seen else bare
                round_.job = Job(question, self._owner, latest=ruling, done=True)
        elif seen and felt and felt.signals and shared.judge.reads_signals:
            self._ask(round_, replace(seen.question, signals=felt.signals))
        elif seen and felt:
            self._ask(round_, seen.question, seen.early)

    def timeout_reason(self, now: Moment, waited_s: float) -> Judgement:
        """Why the round has no outcome after `waited_s` seconds."""
        if self.round and self.round.ending and (silence := self.round.ending.silence(now)):
            return undecided(silence.fault, str(silence))
        if self.round and self.round.job:
            running = self.round.job is self._shared.jobs.running
            cause = "The judge was still working." if running else "The judge was busy."
        else:
            cause = "The frames were still to come: check settle_s, and that ROS time is running."
        return undecided(Fault.TIMEOUT, f"No outcome in {waited_s:.1f} s. {cause}")

    def report(
        self, judgement: Judgement, advised: Advised, now: Moment, *, complete: bool = True
    ) -> Report:
        round_ = self.round or JudgingRound(now)
        timeline = round_.job.question.timeline if round_.job else Timeline()
        names = tuple(view.name for view in timeline.views)
        details = {**judgement.details, **round_.details}
        first = self.failed.stamps_in(timeline.views) if self.failed else {}
        if self.failed and first:
            details[RETRY_OF] = self.failed.first
        verdict = self.request.verdict(
            after_looks(replace(judgement, details=details), self.unsure_rounds),
            advised,
            latency_s=now.steady - round_.ended.steady,
            complete=complete,
            views=names,
        )
        starts = tuple(first.get(name, self.start.chosen[name].stamp) for name in names)
        ends: tuple[int, ...] = ()
        if names and (ending := round_.ending):
            ends = tuple(ending.cameras.chosen[name].stamp for name in names)
            timeline = self.history.filling(timeline, ending.origin, max(ends))
        timeline = replace(timeline, signals=round_.signals)
        return Report(verdict, timeline, starts, ends, self.request.plan)

    def stop_work(self) -> None:
        """End the round, and withdraw every job."""
        self._drop_early()
        for job in (self._prepare, self.round.job if self.round else None):
            if job:
                job.stop.set()
        self.round = None

    def _ask(self, round_: JudgingRound, question: Question, early: Job | None = None) -> None:
        shared = self._shared
        current = self._early.job if self._early else None
        usable = early and early is current and early.judge is shared.judge
        if early and usable and (early.done or early is shared.jobs.running):
            round_.job, self._early = early, None
            round_.details["judged_ahead"] = "finished" if early.done else "under way"
        else:
            self._drop_early()
            round_.job = shared.jobs.add(Job(question, self._owner))
        round_.job.awaited = True
        if self._prepare and self._prepare is not shared.jobs.running:
            self._prepare.stop.set()
        if round_.ending:
            round_.job.lead_up = round_.ending.with_lead_up(round_.job.question)
            shared.decoder.last_end = round_.job.question.timeline.reversed().at_start()
            seen = {view.name for view in question.views}
            if absent := [c.name for c in shared.settings.cameras if c.name not in seen]:
                round_.details["cameras_left_out"] = ", ".join(absent)

    def _drop_early(self) -> None:
        if self._early:
            self._early.cancel()
        self._early = None
