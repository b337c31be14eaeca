"""What a gripper's own position proves, with no teaching and no model."""

from dataclasses import dataclass
from typing import Final

import numpy as np

from guardian_ros.core.errors import Undecided
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings, SignalSource
from guardian_ros.core.timeline import Signal
from guardian_ros.core.timeline.signal import Numbers
from guardian_ros.core.verdict import Basis, Fault, Judgement, Outcome
from guardian_ros.judges.signals.numbers import plain
from guardian_ros.plans.grips import THIN, Grip, grip_of, names_any
from guardian_ros.plans.reader import as_phrase
from guardian_ros.sensing.signals.checks import position_of

NAME: Final = "the gripper rules"

_MOVED: Final = 0.03  # Shares of the stroke.
_WIDE_OPEN: Final = 0.97
_NEARLY_OPEN: Final = 0.85
_OVERSHOOT: Final = {"gripper": 0.1, "vacuum": 0.5}
_STEADY_S, _STEADY_SAMPLES = 0.1, 5
_ONLY: Final = "That is all that was checked: no camera looked at what was handled, or where."

_NEVER_CLOSED = ("no_gripper_close", "The gripper did not close")
_EMPTY = ("imprecise_grasp_or_push", "The gripper closed on nothing")
_NO_SEAL = ("imprecise_grasp_or_push", "The suction cup holds nothing")
_LOST = ("wrong_state_or_placement", "The object was lost while it was carried")
_KEPT = ("no_progress", "The gripper did not let go")
_HOLDS, _OPENED = ("", "The gripper holds something"), ("", "The gripper let go")

_Finding = tuple[str, str]
"""A failure's category, or "" for what may pass, and the words for it."""


@dataclass(frozen=True)
class _Stroke:
    """A gripper's position over an attempt: 0 is `closed`, and 1 is `open`."""

    shares: Numbers
    start: float
    end: float
    steady: bool

    @classmethod
    def of(cls, times: Numbers, shares: Numbers) -> "_Stroke":
        first = shares[times <= times[0] + _STEADY_S][:_STEADY_SAMPLES]
        last = shares[times >= times[-1] - _STEADY_S]
        ends = (float(np.median(part)) for part in (first, last[-_STEADY_SAMPLES:]))
        return cls(shares, next(ends), next(ends), bool(np.ptp(last) < _MOVED))


def judge_grippers(question: Question, settings: Settings) -> Judgement | None:
    """FAIL if every gripper says so; PASS if one that `may_pass` does; otherwise None.

    Raises:
        Undecided: A required gripper's reading has never changed, or does not fit its `open` and
            `closed`, so it proves nothing.
    """
    signals = {signal.name: signal for signal in question.signals}
    grippers = [source for source in settings.signals if source.role]
    step = as_phrase(question.subtask)
    if not grippers or question.plan or (grip := grip_of(step)) is None:
        return None
    thin = names_any(step, (*THIN, *settings.thin_objects))
    found = [
        _judge(signals[g.name], g, grip, thin) if g.name in signals else None for g in grippers
    ]
    if passed := [judgement for judgement in found if judgement is not None and judgement.passed]:
        return passed[0]
    # On a robot with two arms, the other one may have done the step.
    return None if any(judgement is None for judgement in found) else found[0]


def _judge(signal: Signal, source: SignalSource, grip: Grip, thin: bool) -> Judgement | None:
    samples = signal.read()
    positions = position_of(samples, source)
    stroke = _Stroke.of(samples.times, (positions - source.closed) / (source.open - source.closed))
    vacuum = source.role == "vacuum"
    finding = _suction(stroke, grip) if vacuum else _fingers(stroke, grip, source.tolerance, thin)
    # A switch that stays off is not broken, and neither are fingers that stay around an object.
    still = not (signal.has_moved or np.ptp(positions) or (vacuum and positions[0] in (0, 1)))
    name = f"Signal '{source.name}'"
    if (finding or not vacuum) and _out_of_range(stroke, source, ruled=finding is not None):
        low, high = np.quantile(positions, [0.02, 0.98])
        return _unsure(
            source,
            Fault.BAD_SIGNAL,
            f"{name} read {plain(low)} to {plain(high)}, which does not fit its range: `open` is "
            f"{source.open:g} and `closed` is {source.closed:g}. Check its unit and its sign. "
            "`guardian doctor` prints the two readings.",
        )
    if still and source.detect_frozen and (finding or stroke.end <= source.tolerance):
        return _unsure(
            source,
            Fault.FROZEN_SIGNAL,
            f"{name} never moves: it has always read {positions[0]:g}. Check that its driver "
            "publishes the real position.",
        )
    if finding is None or not (finding[0] or source.may_pass):
        return None
    category, words = finding
    start, end = (
        plain(source.closed + round(s, 2) * (source.open - source.closed))
        for s in (stroke.start, stroke.end)
    )
    scale = (
        "with nothing held, and {:g} when it holds"
        if vacuum
        else "when open, and {:g} when closed on nothing"
    )
    reasoning = (
        f"{words}: '{source.name}' went from {start} to {end}. It reads {source.open:g} "
        f"{scale.format(source.closed)}."
    )
    if finding is _LOST:
        away = np.abs(stroke.shares - stroke.start) > (
            0.5 if vacuum else min(_MOVED, stroke.start / 2)
        )
        since = len(away) - int(away[::-1].argmin()) if not away.all() else 0
        lost_s = samples.times[min(since, len(away) - 1)] - samples.times[0]
        reasoning += f" It was last held {lost_s:.1f} s after the start."
    return Judgement(
        outcome=Outcome.FAIL if category else Outcome.PASS,
        category=category,
        reasoning=reasoning if category else f"{reasoning} {_ONLY}",
        judge=NAME,
        basis=Basis.RULES,
    )


def _unsure(source: SignalSource, fault: str, why: str) -> Judgement | None:
    if source.required:
        raise Undecided(fault, why)
    return None


def _out_of_range(stroke: _Stroke, source: SignalSource, *, ruled: bool) -> bool:
    """Whether it ran past its ends or, as in a smaller unit, made a whole movement in no room."""
    if max(abs(stroke.start - 0.5), abs(stroke.end - 0.5)) > 0.5 + _OVERSHOOT[source.role]:
        return True
    if not ruled or source.role == "vacuum" or len(np.unique(stroke.shares)) < _STEADY_SAMPLES:
        return False
    noise = np.median(np.abs(np.diff(stroke.shares)))
    return bool(10 * noise < abs(stroke.end - stroke.start) and np.ptp(stroke.shares) < _MOVED)


def _fingers(stroke: _Stroke, grip: Grip, tolerance: float, thin: bool) -> _Finding | None:
    """Between `tolerance` and three times that, an object may be too thin to tell."""
    shares, start, end = stroke.shares, stroke.start, stroke.end
    empty, opened = end <= tolerance, shares.max() - start > _MOVED
    if grip is Grip.GRASP:
        closed = shares.max() - end > _MOVED
        if end > max(1, start) + _MOVED:  # Its sign may be the other way round.
            return None
        if end >= _WIDE_OPEN or (end >= _NEARLY_OPEN and not closed):
            return _NEVER_CLOSED
        if empty:
            return None if thin else _EMPTY
        return _HOLDS if closed and stroke.steady and end > 3 * tolerance else None
    if grip in (Grip.RELEASE, Grip.OPEN):
        # What it names may be no thing in its hand.
        if start >= _NEARLY_OPEN or (grip is Grip.RELEASE and start <= 3 * tolerance):
            return None
        return _KEPT if not opened else _OPENED if end - start > _MOVED else None
    if not 3 * tolerance < start < _WIDE_OPEN or thin:
        return None
    if grip is Grip.CARRY:
        return _LOST if empty or end >= max(_WIDE_OPEN, start + _MOVED) else None
    return _LOST if empty and not opened else None


def _suction(stroke: _Stroke, grip: Grip) -> _Finding | None:
    held, holds = stroke.start < 0.5, stroke.end < 0.5
    if grip is Grip.GRASP:
        return _NO_SEAL if not holds else None if held else _HOLDS
    if grip in (Grip.RELEASE, Grip.OPEN):
        return _KEPT if holds else _OPENED if held else None
    return _LOST if grip is Grip.CARRY and held and not holds else None
