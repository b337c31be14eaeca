"""The closed loop: plan, check the plan, run and verify each subtask, and check the whole job."""

import contextlib
import inspect
import logging
import threading
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, cast, runtime_checkable

from guardian_ros.core.checks import Clearance, JobVerdict
from guardian_ros.core.errors import GuardianError, InputError
from guardian_ros.core.feed import STOPS, Feed, checked_stops
from guardian_ros.core.progress import Progress
from guardian_ros.core.request import Receipt
from guardian_ros.core.verdict import Advice, Fault, Kind, Outcome, Verdict
from guardian_ros.plans.reader import read_plan
from guardian_ros.plans.rules import unreadable
from guardian_ros.plans.steps import Step
from guardian_ros.plans.stopping import StopRequest

_log = logging.getLogger(__name__)

Planner = Callable[[str, Verdict | None], str | Sequence[str] | None]
"""Takes the task and, on a replan, the verdict that caused it. Gives the steps that are left, as
a text or its lines, or None if it can see that the task is already done."""

Skill = Callable[[Step], object]
"""Runs one step, and returns once the robot has stopped. It raises to end the task."""

StoppableSkill = Callable[[Step, StopRequest], object]
"""A `Skill` that also brings the robot to rest, and returns, once its second argument is set."""


class VerifierClient(Protocol):
    """The part of `guardian_ros.ros.client.Client` that the loop uses. Each call must end."""

    def verify_plan(self, task: str, plan: Sequence[str], *, episode_id: str) -> Verdict: ...

    def begin(self, subtask: str, *, task: str, episode_id: str) -> Receipt: ...

    def verify(self, attempt: Receipt) -> Verdict: ...

    def abort(self, attempt: Receipt) -> None: ...


class WatchingClient(VerifierClient, Protocol):
    """What `stop_early` needs besides."""

    def watch(self, attempt: Receipt, *, stop_on: Collection[str]) -> Feed: ...


@runtime_checkable
class CheckingClient(Protocol):
    """What `check_steps` and `check_job` need. A verifier without it is not asked."""

    def check(self, subtask: str, *, task: str) -> Clearance: ...

    def verify_job(self, episode_id: str, *, subtasks: Sequence[str]) -> JobVerdict: ...


@dataclass(frozen=True)
class Result:
    """How a task ended.

    Attributes:
        completed: Whether nothing is left to do, and no step that passed was found undone.
        reason: Why the task was given up; empty when completed.
        verdicts: Every verdict, in order.
        stops: With `stop_early`, the progress behind each request to stop.
    """

    completed: bool
    reason: str = ""
    verdicts: tuple[Verdict, ...] = ()
    stops: tuple[Progress, ...] = ()

    def __bool__(self) -> bool:
        return self.completed


@dataclass(frozen=True)
class Executor:
    """Follows the verifier's advice within limits of its own, so that every task ends.

    Attributes:
        max_retries: Further tries at a failed step, before a replan.
        max_replans: New plans for one task, before it is given up.
        max_looks: Further requests after UNKNOWN, before the task is given up.
        look_wait_s: The pause before each of those.
        on_verdict: Called with each verdict as it arrives.
        stop_early: Whether the skill takes a `StopRequest` too. The step is verified as usual.
        stop_on: `done` and the warnings that set that request.
        check_steps: Replan, without moving, if a step is untaught, blocked or already done.
        check_job: Replan if, at the end, the result of a step that passed is gone.
    """

    planner: Planner
    skill: Skill | StoppableSkill
    verifier: VerifierClient
    max_retries: int = 3
    max_replans: int = 3
    max_looks: int = 3
    look_wait_s: float = 0.5
    on_verdict: Callable[[Verdict], object] | None = None
    stop_early: bool = False
    stop_on: Collection[str] = STOPS
    check_steps: bool = True
    check_job: bool = True

    def __post_init__(self) -> None:
        for name in ("max_retries", "max_replans", "max_looks", "look_wait_s"):
            if not 0 <= getattr(self, name) <= 255:
                raise InputError(f"'{name}' must be from 0 to 255, not {getattr(self, name)}.")
        checked_stops(self.stop_on)
        if self.stop_early and not hasattr(self.verifier, "watch"):
            raise InputError("'stop_early' needs a verifier with the client's `watch` method.")
        if self.stop_early and not _takes_two(self.skill):
            raise InputError("With 'stop_early', the skill takes two arguments: skill(step, stop).")

    def run(
        self, task: str, *, episode_id: str = "", cancel: threading.Event | None = None
    ) -> Result:
        """Do one task. An error in the planner, a skill or the verifier becomes the `reason`.

        Args:
            episode_id: New for every run; one is made if it is empty.
            cancel: Once this is set, no further step starts. With `stop_early`, the running
                skill is asked to stop too.
        """
        episode = _Episode(self, task, episode_id or uuid.uuid4().hex, cancel or threading.Event())
        try:
            episode.run()
        except _GiveUp as reason:
            return Result(False, str(reason), tuple(episode.verdicts), tuple(episode.stops))
        return Result(True, verdicts=tuple(episode.verdicts), stops=tuple(episode.stops))


class _GiveUp(Exception):
    """Ends the task, with the reason as its message."""


@dataclass
class _Episode:
    executor: Executor
    task: str
    id: str
    cancel: threading.Event

    def __post_init__(self) -> None:
        self.verdicts: list[Verdict] = []
        self.stops: list[Progress] = []
        self._done: list[str] = []
        verifier = self.executor.verifier
        self._checker = verifier if isinstance(verifier, CheckingClient) else None

    def run(self) -> None:
        failure = None
        for _ in range(self.executor.max_replans + 1):
            self._check_cancel()
            with _blaming("The planner"):
                plan = self.executor.planner(self.task, failure)
                lines = plan.splitlines() if isinstance(plan, str) else list(plan or ())
            failure = None if plan is None else self._follow(lines)
            if failure is None:
                failure = self._check_job()
            if failure is None:
                return
        assert failure is not None
        raise _GiveUp(f"No replans are left. {_describe(failure)}")

    def _follow(self, lines: list[str]) -> Verdict | None:
        """Check and run one plan. Return the verdict that calls for another, if there is one."""
        try:
            plan = read_plan(lines)
        except InputError as error:
            about = {"kind": Kind.PLAN, "task": self.task, "episode_id": self.id}
            return self._report(Verdict.of(unreadable(error), advice=Advice.REPLAN, **about))
        verifier = self.executor.verifier
        verdict = self._decide(lambda: verifier.verify_plan(self.task, lines, episode_id=self.id))
        if not verdict.passed:
            return verdict
        for step in plan.steps:
            if (obstacle := self._check_step(step)) is not None:
                return obstacle
            for _ in range(self.executor.max_retries + 1):
                verdict = self._attempt(step)
                if verdict.passed or verdict.advice is not Advice.RETRY:
                    break
            if not verdict.passed:
                return verdict
            self._done.append(step.phrase)
        return None

    def _check_step(self, step: Step) -> Verdict | None:
        """Why the step must not be run. If the check fails, `begin` will meet the cause."""
        if not (self._checker and self.executor.check_steps):
            return None
        self._check_cancel()
        with _blaming("The verifier"):
            found = self._checker.check(step.phrase, task=self.task)
        if not found.blocked:
            return None
        if found.fault == Fault.ALREADY_DONE:
            self._done.append(step.phrase)
        verdict = Verdict(
            outcome=Outcome.UNKNOWN,
            advice=Advice.REPLAN,
            fault=found.fault,
            reasoning=found.message,
            seen_instead=found.seen_instead,
            task=self.task,
            subtask=step.phrase,
            episode_id=self.id,
        )
        return self._report(verdict)

    def _check_job(self) -> Verdict | None:
        """The verdict that calls for another plan, if something that passed is no longer so."""
        if not ((checker := self._checker) and self.executor.check_job and self._done):
            return None
        steps = list(dict.fromkeys(self._done))
        verdict = self._decide(lambda: checker.verify_job(self.id, subtasks=steps), Fault.NO_JUDGE)
        return verdict if verdict.outcome is Outcome.FAIL else None

    def _attempt(self, step: Step) -> Verdict:
        verifier = self.executor.verifier
        attempt = self._begin(step)
        try:
            self._check_cancel()
            self._move(step, attempt)
        except BaseException:
            # The skill's error is the one to report, even if the verifier is gone too.
            with contextlib.suppress(Exception):
                verifier.abort(attempt)
            raise
        return self._decide(lambda: verifier.verify(attempt))

    def _move(self, step: Step, attempt: Receipt) -> None:
        executor, who = self.executor, f"The skill for '{step.phrase}'"
        if not executor.stop_early:
            with _blaming(who):
                cast(Skill, executor.skill)(step)
            return
        with _blaming("The verifier"):
            feed = cast(WatchingClient, executor.verifier).watch(attempt, stop_on=executor.stop_on)
        with _blaming(who):
            cast(StoppableSkill, executor.skill)(step, StopRequest(feed, self.cancel))
        if cause := feed.cause:
            self.stops.append(cause)
        elif (last := feed.latest).fault:
            _log.warning("'%s' could not be stopped early. %s", step.phrase, last.reasoning)

    def _begin(self, step: Step) -> Receipt:
        """Wait for the start frames to be held. Without them, the step is not run."""
        for look in range(self.executor.max_looks + 1):
            self._check_cancel(self.executor.look_wait_s if look else 0.0)
            with _blaming("The verifier"):
                attempt = self.executor.verifier.begin(
                    step.phrase, task=self.task, episode_id=self.id
                )
            if attempt:
                return attempt
            if attempt.fault == Fault.UNAVAILABLE:
                break
        raise _GiveUp(f"The verifier refused '{step.phrase}' ({attempt.fault}). {attempt.message}")

    def _decide(self, ask: Callable[[], Verdict], *excused: str) -> Verdict:
        """A verdict to act on, looking again while that is advised. The robot stands still.

        One with an `excused` fault is returned at once, and not reported.
        """
        for look in range(self.executor.max_looks + 1):
            if look:
                self._check_cancel(self.executor.look_wait_s)
            with _blaming("The verifier"):
                verdict = ask()
            if verdict.fault in excused:
                return verdict
            self._report(verdict)
            if verdict.advice is Advice.ABORT:
                raise _GiveUp(f"The verifier advised ABORT. {_describe(verdict)}")
            if verdict.conclusive:
                return verdict
            if verdict.fault == Fault.UNAVAILABLE:
                raise _GiveUp(f"The verifier is gone. {_describe(verdict)}")
        raise _GiveUp(f"No verdict after {look + 1} looks. {_describe(verdict)}")

    def _report(self, verdict: Verdict) -> Verdict:
        self.verdicts.append(verdict)
        if self.executor.on_verdict:
            self.executor.on_verdict(verdict)
        return verdict

    def _check_cancel(self, wait_s: float = 0.0) -> None:
        if self.cancel.wait(wait_s):
            raise _GiveUp("The task was cancelled.")


@contextlib.contextmanager
def _blaming(who: str) -> Iterator[None]:
    try:
        yield
    except GuardianError as error:
        raise _GiveUp(f"{who} failed: {error}") from error
    except Exception as error:
        _log.exception("%s failed", who)
        raise _GiveUp(f"{who} failed: {type(error).__name__}: {error}") from error


def _takes_two(skill: Callable[..., object]) -> bool:
    try:
        inspect.signature(skill).bind(None, None)
    except TypeError:
        return False
    except ValueError:  # Compiled functions may not say what they take.
        pass
    return True


def _describe(verdict: Verdict) -> str:
    what = repr(verdict.subtask) if verdict.subtask else f"The {verdict.kind}"
    cause = verdict.category or verdict.fault
    return f"{what} was {verdict.outcome.name} ({cause}). {verdict.reasoning}".strip()
