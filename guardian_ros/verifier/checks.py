"""Two questions about the scene as it is now. They open no attempt, and count nothing."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Final, Protocol, TypeVar

from guardian_ros.core.checks import Clearance, JobVerdict
from guardian_ros.core.errors import InputError, Undecided
from guardian_ros.core.question import check_text
from guardian_ros.core.recovery import Advised, uncounted
from guardian_ros.core.request import Request
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import Advice, Fault, Judgement, Outcome, undecided
from guardian_ros.judges.base import Judge
from guardian_ros.sensing.pictures import usable
from guardian_ros.verifier.passed import PassedStep, PassedSteps

A_co = TypeVar("A_co", covariant=True)

_log = logging.getLogger(__name__)
_CANNOT: Final = "This judge cannot tell whether a step's result is still there."


class Check(Protocol[A_co]):
    """`prepare` and `answer` may raise. `failed` makes an answer of what they raise."""

    def prepare(self, judge: Judge, passed: PassedSteps) -> None:
        """Do what needs no frames. It is quick."""

    def answer(self, judge: Judge, scene: Sequence[View], settings: Settings, stop: Stop) -> A_co:
        """`scene` has each camera's present frame as its start."""

    def failed(self, error: Exception) -> A_co: ...


@dataclass
class StepCheck:
    """Does anything speak against this step?"""

    subtask: str
    task: str = ""

    def prepare(self, judge: Judge, passed: PassedSteps) -> None:
        check_text(self.task, self.subtask)

    def answer(
        self, judge: Judge, scene: Sequence[View], settings: Settings, stop: Stop
    ) -> Clearance:
        if (found := _before(judge, Request("", self.subtask, self.task), scene, settings)) is None:
            return Clearance()
        fault = Fault.UNTAUGHT if found.untaught else found.fault
        return Clearance(fault, found.reasoning, found.seen_instead)

    def failed(self, error: Exception) -> Clearance:
        why = _unknown(error)
        return Clearance(why.fault, why.reasoning)


@dataclass
class JobCheck:
    """Is all that passed in this job still so? With `subtasks`, only those."""

    episode_id: str
    subtasks: Sequence[str] = ()

    def __post_init__(self) -> None:
        self._steps: list[PassedStep] = []

    def prepare(self, judge: Judge, passed: PassedSteps) -> None:
        if not judge.rechecks:
            raise Undecided(Fault.NO_JUDGE, _CANNOT)
        self._steps = passed.of(self.episode_id, self.subtasks)

    def answer(
        self, judge: Judge, scene: Sequence[View], settings: Settings, stop: Stop
    ) -> JobVerdict:
        found = []
        for step in self._steps:
            stop.check()
            found.append((step.request, _holds(judge, step, scene, settings)))
        undone = [(r, j) for r, j in found if j.outcome is Outcome.FAIL]
        unchecked = [(r, j) for r, j in found if j.outcome is Outcome.UNKNOWN]
        # A step that the judge never could check must not hide one that it should have.
        flawed = undone or sorted(unchecked, key=lambda pair: pair[1].fault == Fault.NO_JUDGE)
        if not flawed:
            why = f"Every step that passed still holds ({len(found)} checked)."
            return self._verdict(Judgement(outcome=Outcome.PASS, reasoning=why, judge=judge.name))
        request, first = flawed[0]
        state = "no longer holds" if undone else "could not be checked"
        why = f"'{request.subtask}' {state}. {first.reasoning}".strip()
        return replace(
            self._verdict(replace(first.settled(), reasoning=why), request),
            undone=tuple(request.subtask for request, _ in undone),
            unchecked=tuple(request.subtask for request, _ in unchecked),
        )

    def failed(self, error: Exception) -> JobVerdict:
        names = [step.request.subtask for step in self._steps] or self.subtasks
        return replace(self._verdict(_unknown(error)), unchecked=tuple(names))

    def _verdict(self, found: Judgement, step: Request | None = None) -> JobVerdict:
        decided = Advised(Advice.CONTINUE if found.passed else Advice.REPLAN)
        advised = uncounted(found) if found.outcome is Outcome.UNKNOWN else decided
        about = replace(step or Request(""), episode_id=self.episode_id)
        return JobVerdict(**vars(about.verdict(found, advised)))


def _before(
    judge: Judge, step: Request, scene: Sequence[View], settings: Settings
) -> Judgement | None:
    still = tuple(View(view.name, view.start, view.start, view.moving) for view in scene)
    fit = usable(step.question(still), settings)
    return judge.before(fit.with_timeline(fit.timeline.at_start()))


def _is_done(judge: Judge, step: Request, scene: Sequence[View], settings: Settings) -> Judgement:
    """For a step that has no frames, as when its result was there before it could run."""
    found = _before(judge, step, scene, settings)
    if found is None:
        return Judgement(outcome=Outcome.FAIL, reasoning="Its place is empty.", judge=judge.name)
    outcomes = {Fault.ALREADY_DONE: Outcome.PASS, Fault.PLACE_TAKEN: Outcome.FAIL}
    outcome = outcomes.get(found.fault)
    return replace(found, outcome=outcome, fault="") if outcome else found


def _holds(judge: Judge, step: PassedStep, scene: Sequence[View], settings: Settings) -> Judgement:
    now = {view.name: view.start for view in scene}
    views = tuple(View(v.name, v.start, now[v.name], v.moving) for v in step.views if v.name in now)
    if step.views and not views:
        names = ", ".join(view.name for view in step.views)
        return undecided(Fault.STALE_CAMERA, f"There is no frame of: {names}.", judge.name)
    try:
        if not views:
            return _is_done(judge, step.request, scene, settings)
        return judge.still_holds(usable(step.request.question(views), settings))
    except Undecided as error:
        return undecided(error.fault, str(error), judge.name)


def _unknown(error: Exception) -> Judgement:
    if isinstance(error, Undecided):
        return undecided(error.fault, str(error))
    if isinstance(error, InputError):
        return undecided(Fault.BAD_REQUEST, str(error))
    _log.error("The judge failed", exc_info=error)
    return undecided(Fault.MODEL_ERROR, f"{type(error).__name__}: {error}")
