"""Turns a task's findings into a verdict."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import expit

from guardian_ros.core.verdict import Fault, Judgement, Outcome
from guardian_ros.judges.goal.checks.change import widened
from guardian_ros.judges.goal.checks.earlier import Earlier
from guardian_ros.judges.goal.reasons import box, explained
from guardian_ros.judges.goal.scene import Novelty
from guardian_ros.judges.goal.seeing.alignment import UNMOVED, movement
from guardian_ros.judges.goal.seeing.appearance import Aspect
from guardian_ros.judges.goal.seeing.objects import apart_from_edge
from guardian_ros.judges.goal.seeing.patches import Patches
from guardian_ros.judges.goal.seeing.seen import Seen
from guardian_ros.judges.goal.task import Finding, Task, TaskView

_STEEPNESS = 5.0  # The log odds of success of a usual success. It is not calibrated.
_LEAST_VISIBLE = 0.1
_LEAST_GAP = 0.1  # If starts and ends differ less in a result, it cannot be known from one frame.
_SMALL_THING = 40  # Pixels of the colour map.


def judgement_of(
    task: Task, attempt: Sequence[Seen], names: Sequence[str], folder: Path
) -> Judgement:
    """The verdict on `attempt`, whose views have these names.

    Args:
        folder: The task's, which holds the examples' pictures.
    """
    named = zip(task.views, names, strict=True)
    task = replace(task, views=[replace(v, camera=replace(v.camera, name=n)) for v, n in named])
    findings = task.findings(attempt)
    worst = findings[0].deviation
    fixed = [seen for view, seen in zip(task.views, attempt, strict=True) if view.camera.fixed]
    figures = {
        "deviation": worst,
        "novelty": max(seen.condition.excess for seen in attempt),
        "moved": max((movement(seen.framing.transform) for seen in fixed), default=0.0),
        "light": 1 / (fixed or attempt)[0].framing.gain.mean(),
    }
    details = {name: f"{figure:.3f}" for name, figure in figures.items()}
    if (doubt := _doubt(task, attempt, findings)) is not None:
        return replace(doubt, details=details)
    found = Judgement(
        outcome=Outcome.PASS if worst < 1 else Outcome.FAIL,
        p_success=float(expit(_STEEPNESS * (1 - worst))),
        details=details,
    )
    return explained(found, task, attempt, findings, folder)


def result_holds(task: Task, since: Sequence[Seen]) -> Judgement:
    """PASS if the result has not changed since the step ended.

    The robot may be part of what these checks learned, so a change does not show that it is gone.
    """
    results = [
        seen.before["shape"].nearest(view.result().values)
        for view, seen in zip(task.views, since, strict=True)
        if view.camera.fixed
    ]
    if any(map(len, results)) and not any(result.changed.any() for result in results):
        return Judgement(outcome=Outcome.PASS, reasoning="The step's result has not changed.")
    why = "This judge cannot tell whether the step's result is still there."
    return Judgement(outcome=Outcome.UNKNOWN, fault=Fault.NO_JUDGE, reasoning=why)


def passes(task: Task, attempt: Sequence[Seen], limit: float) -> bool:
    """Whether the verdict would be PASS, with a deviation under `limit`, which is at most 1."""
    findings = task.findings(attempt)
    return findings[0].deviation < limit and _doubt(task, attempt, findings) is None


def _doubt(task: Task, attempt: Sequence[Seen], findings: Sequence[Finding]) -> Judgement | None:
    failing = [finding for finding in findings if finding.deviation >= 1]
    for view, seen in zip(task.views, attempt, strict=True):
        if change := _scene_change(view, seen, passed=not failing):
            new = seen.condition.new
            return Judgement(
                outcome=Outcome.UNKNOWN,
                fault=Fault.UNFAMILIAR,
                reasoning=f"The scene has changed: in the {view.camera.name} view, {change}. "
                "Restore it, or add successes from the new scene.",
                evidence=(box(view.camera, new, seen.framing.transform, "new"),)
                if len(new)
                else (),
            )
    if failing and _was_done(task, attempt, failing):
        return Judgement(
            outcome=Outcome.UNKNOWN,
            fault=Fault.ALREADY_DONE,
            reasoning="The result was there before the step began, and the step added nothing.",
        )
    return None


def _scene_change(view: TaskView, seen: Seen, *, passed: bool) -> str:
    """An end that passes every check shows the goal, so less is asked of its scene."""
    if seen.condition.change and (seen.condition.blinding or not passed):
        return seen.condition.change
    places = view.result().places
    shown = np.all((places >= seen.visible[0]) & (places <= seen.visible[1]), axis=1)
    if len(places) and shown.mean() < _LEAST_VISIBLE:
        return "the camera has moved, and no longer sees where the task ends"
    # In a close-up, the robot's own hand may fill the picture.
    whole = view.camera.fixed and np.array_equal(view.camera.window, UNMOVED)
    if whole and not passed and view.scene.is_other(Novelty.of(seen.after["shape"], view.memory)):
        return "something hid or changed most of the picture during the attempt"
    return ""


def _was_done(task: Task, attempt: Sequence[Seen], failing: Sequence[Finding]) -> bool:
    """Whether all that it lacks is the change, and the start shows the result already."""
    if not all(finding.check.measure.of_change for finding in failing):
        return False
    for view, seen in zip(task.views, attempt, strict=True):
        if view.camera.fixed and apart_from_edge(widened(seen.changed)).sum() > _SMALL_THING:
            return False  # Something was moved, and it did not arrive.
    if all(_is_there(v, s, "shape", v.result()) for v, s in zip(task.views, attempt, strict=True)):
        return True
    there = []
    for finding in failing:
        view, seen, measure = task.views[finding.view], attempt[finding.view], finding.check.measure
        lacking = measure.evidence(seen, view.memory)
        there.append(isinstance(measure, Earlier) or _is_there(view, seen, *lacking))
    return True in there and False not in there


def _is_there(view: TaskView, seen: Seen, aspect: Aspect, result: Patches) -> bool | None:
    """Whether the start shows `result`; None if one frame cannot say."""
    if not len(result):
        return None
    ends, starts = (
        [e.patches[aspect] for e in own] for own in (view.memory.ends, view.memory.starts)
    )
    whole = [Patches.joined([s, e.that_stayed]) for s, e in zip(starts, ends, strict=True)]
    done, undone, own = (
        np.median([frame.distances(result.values).mean() for frame in frames])
        for frames in (ends[:-1], whole, [seen.before[aspect]])
    )
    return bool(own < done + (undone - done) / 3) if undone - done > _LEAST_GAP else None
