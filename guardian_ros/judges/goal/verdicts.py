"""Turns a task's findings into a judgement that a person can check against a demonstration."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import expit

from guardian_ros.core.verdict import OTHER, Fault, Judgement, Outcome, Reference, Region, undecided
from guardian_ros.judges.goal.alignment import UNMOVED
from guardian_ros.judges.goal.appearance import distances
from guardian_ros.judges.goal.camera import Camera
from guardian_ros.judges.goal.cues import Missing, Unchanged, Unexpected
from guardian_ros.judges.goal.scene import Novelty
from guardian_ros.judges.goal.task import Finding, Seen, Task, TaskView
from guardian_ros.runtimes.export.checkpoint import Floats

_STEEPNESS = 5.0  # The log odds of success of a usual demonstration. It is not calibrated.
_CLUSTER = 0.15
_PADDING = 0.05
_LEAST_VISIBLE = 0.1
_STILL_SHAPE, _STILL_COLOUR = 0.45, 0.06


def judgement_of(
    task: Task, attempt: Sequence[Seen], names: Sequence[str], folder: Path
) -> Judgement:
    """The verdict on `attempt`, whose views have these names.

    Args:
        folder: The task's, which holds the demonstrations' pictures.
    """
    named = zip(task.views, names, strict=True)
    task = replace(task, views=[replace(v, camera=replace(v.camera, name=n)) for v, n in named])
    findings = task.findings(attempt)
    worst = findings[0]
    passed = worst.deviation < 1
    for view, seen in zip(task.views, attempt, strict=True):
        if (changed := _scene_change(view, seen, passed=passed)) is not None:
            return changed
    telling = [f for f in findings if f.telling and not isinstance(f.check.cue, Unexpected)]
    if passed and not any(len(finding.reading.places) for finding in telling):
        why = "In these pictures, no check can tell this task done from not done."
        return undecided(Fault.UNSURE, why)
    found = Judgement(
        outcome=Outcome.PASS if passed else Outcome.FAIL,
        p_success=float(expit(_STEEPNESS * (1 - worst.deviation))),
        details={"deviation": f"{worst.deviation:.2f}"},
    )
    finding = _to_show(task, findings, passed=passed)
    view, seen = task.views[finding.view], attempt[finding.view]
    nearest, reading = _nearest(view, seen), finding.reading
    name = task.demonstrations[nearest]
    shown = reading.places if reading.shown is None else reading.shown[nearest]
    label = "as demonstrated" if passed else _label(finding)
    region = _region(view.camera, reading.places, seen.start.framing.transform, label)
    reference = Reference(
        name,
        str(folder / task.pictures[nearest][finding.view]),
        _region(view.camera, shown, view.transforms[nearest], "demonstrated"),
    )
    found = replace(found, evidence=(region,), reference=reference)
    if passed:
        return replace(found, reasoning=f"It ends like the demonstrations. The nearest is {name}.")
    why, category = _cause(finding, region), finding.check.category or OTHER
    if all(map(_is_still, attempt)):
        why, category = f"Nothing changed from the start. {why}", "no_progress"
    return replace(found, category=category, reasoning=f"{why} Compare demonstration {name}.")


def _scene_change(view: TaskView, seen: Seen, *, passed: bool) -> Judgement | None:
    """An end that passes every check shows the goal, so less is asked of its scene."""
    camera, scene, start = view.camera, view.scene, seen.start
    novelty, change = start.novelty, ""
    if not passed or (camera.fixed and scene.is_other(novelty)):
        change = scene.change(novelty, start.framing, start.fit)
    landmarks = [check.cue.places for check in view.checks if isinstance(check.cue, Missing)]
    if landmarks and max(seen.end.shows(places).mean() for places in landmarks) < _LEAST_VISIBLE:
        change = "the camera has moved, and no longer sees where the task ends"
    # In a close-up, the robot's own hand may fill the picture.
    if not (passed or change) and camera.fixed and np.array_equal(camera.window, UNMOVED):
        novelty = Novelty.of(seen.end, scene.memory)
        if scene.is_other(novelty):
            change = "something hid or changed most of the picture during the attempt"
    if not change:
        return None
    marked = [novelty.new] if len(novelty.new) else []
    return Judgement(
        outcome=Outcome.UNKNOWN,
        fault=Fault.UNFAMILIAR,
        reasoning=f"The scene has changed: in the {camera.name} view, {change}. Restore it, or "
        "teach the task again in the new scene.",
        evidence=tuple(_region(camera, new, start.framing.transform, "new") for new in marked),
    )


def _to_show(task: Task, findings: Sequence[Finding], *, passed: bool) -> Finding:
    """A fixed camera's, if one will do, since its picture is the easier to compare."""
    if passed:
        fitting = [f for f in reversed(findings) if isinstance(f.check.cue, Missing)]
    else:
        fitting = [f for f in findings if f.deviation >= 1]
    fitting = fitting or [f for f in findings if len(f.reading.places)]
    return min(fitting, key=lambda f: (not f.check.category, not task.views[f.view].camera.fixed))


def _nearest(view: TaskView, seen: Seen) -> int:
    memory = next(check.cue.memory for check in view.checks if isinstance(check.cue, Unexpected))
    ends = memory.reshape(-1, *seen.end.shape.shape)
    return int(np.square(ends - seen.end.shape).sum(axis=(1, 2)).argmin())


def _is_still(seen: Seen) -> bool:
    start, end = seen.start.appearance, seen.end
    return bool(
        np.quantile(distances(end.shape, start.shape), 0.9) < _STILL_SHAPE
        and np.abs(end.colour - start.colour).max() < _STILL_COLOUR
    )


def _label(finding: Finding) -> str:
    if isinstance(finding.check.cue, Unexpected):
        return "out of place"
    return "unchanged" if isinstance(finding.check.cue, Unchanged) else "missing"


def _cause(finding: Finding, region: Region) -> str:
    cue, where = finding.check.cue, f"At the {region.place} of the {region.view} view"
    if finding.check.failure:
        return f"{where}, it ends like the recorded failure {finding.check.failure}."
    if isinstance(cue, Missing):
        return f"{where}, a {cue.aspect} that the demonstrations end with is missing."
    if isinstance(cue, Unchanged):
        return f"{where}, a spot that changes in every demonstration has not changed."
    return f"{where}, something is out of place: no demonstration ends with it."


def _region(camera: Camera, places: Floats, transform: Floats, label: str) -> Region:
    """The box around the densest group of `places`, in a frame that has this transform."""
    near = np.linalg.norm(places[:, None] - places, axis=2) <= _CLUSTER
    group = places[near[near.sum(axis=1).argmax()]]
    corners = np.array([group.min(axis=0) - _PADDING, group.max(axis=0) + _PADDING])
    box = camera.in_frame(corners, transform).clip(0, 1).ravel()
    left, top, right, bottom = (round(float(edge), 3) for edge in box)
    return Region(camera.name, left, top, right, bottom, label)
