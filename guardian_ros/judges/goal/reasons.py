"""Says why, with a box on the thing, and the nearest good and bad examples beside it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from guardian_ros.core.verdict import Judgement, Reference, Region
from guardian_ros.judges.goal.checks.change import Arrival, Spot
from guardian_ros.judges.goal.checks.contrast import Contrast
from guardian_ros.judges.goal.checks.earlier import Earlier
from guardian_ros.judges.goal.checks.likeness import Likeness
from guardian_ros.judges.goal.memory import Example
from guardian_ros.judges.goal.seeing.appearance import Aspect, Mask
from guardian_ros.judges.goal.seeing.camera import Camera
from guardian_ros.judges.goal.seeing.patches import Patches
from guardian_ros.judges.goal.seeing.seen import Seen
from guardian_ros.judges.goal.task import Finding, Task, TaskView
from guardian_ros.runtimes.export.checkpoint import Floats

_CLUSTER = 0.12
_PADDING = 0.05
_CLEAREST_FIRST = (Likeness, Contrast, Spot, Arrival, Earlier)
_VIVID = 0.35
_HUES = {"red": 30, "orange": 55, "yellow": 90, "green": 150, "blue": -95, "purple": -40}
"""Each one's angle in the colour map, in degrees."""
_STAYED, _WRONG = "no_progress", "wrong_state_or_placement"


def explained(
    found: Judgement, task: Task, attempt: Sequence[Seen], findings: Sequence[Finding], folder: Path
) -> Judgement:
    """`found`, with its reasoning, its boxes and, for a failure, its category."""
    if found.passed:
        number = min(range(len(attempt)), key=lambda n: not task.views[n].camera.fixed)
        view, seen = task.views[number], attempt[number]
        aspect: Aspect = "shape"
        patches, label = seen.after[aspect].nearest(view.result().values), "as demonstrated"
    else:
        finding = _clearest(task, findings)
        view, seen = task.views[finding.view], attempt[finding.view]
        aspect, patches = finding.check.measure.evidence(seen, view.memory)
        label, category, what = _cause(finding, aspect, patches)
    region = box(view.camera, patches.places, seen.framing.transform, label)
    good = _nearest(view.memory.ends, seen)
    found = replace(
        found,
        evidence=(region,),
        reference=_shown(view, good, (aspect, patches), "demonstrated", folder),
    )
    if found.passed:
        return replace(found, reasoning=f"It ends like the successes. The nearest is {good.id}.")
    like_failures = [
        f for f in findings if f.deviation >= 1 and isinstance(f.check.measure, Likeness)
    ]
    recorded = view.memory.failures if like_failures else ()
    bad = _nearest(recorded or view.memory.starts, seen)
    kind = Reference.FAILURE if recorded else Reference.START
    why = f"At the {region.place} of the {region.view} view, {what}."
    if not any(own.changed.any() for own in attempt):
        why, category = f"Nothing changed from the start. {why}", _STAYED
    elif like_failures and (named := _category(task, attempt)):
        why, category = f"It looks like '{named}'. {why}", named
    also = f", and the recorded failure {bad.id}" if recorded else ""
    return replace(
        found,
        category=category,
        reasoning=f"{why} Compare demonstration {good.id}{also}.",
        counterexample=_shown(view, bad, (aspect, patches), kind, folder),
    )


def box(camera: Camera, places: Floats, transform: Floats, label: str) -> Region:
    """Around the densest group of `places`, in a frame that has this transform."""
    corners = np.array([[0.0, 0.0], [1.0, 1.0]], np.float32)
    if len(places):
        group = places[_densest(places)]
        corners = np.array([group.min(axis=0) - _PADDING, group.max(axis=0) + _PADDING])
    edges = camera.in_frame(corners, transform).clip(0, 1).ravel()
    left, top, right, bottom = (round(float(edge), 3) for edge in edges)
    return Region(camera.name, left, top, right, bottom, label)


def _densest(places: Floats) -> Mask:
    near = np.linalg.norm(places[:, None] - places, axis=2) <= _CLUSTER
    return np.asarray(near[near.sum(axis=1).argmax()])


def _clearest(task: Task, findings: Sequence[Finding]) -> Finding:
    """A fixed camera's, if one will do, since its picture is the easier to compare."""
    return min(
        (finding for finding in findings if finding.deviation >= 1),
        key=lambda f: (
            not task.views[f.view].camera.fixed,
            _CLEAREST_FIRST.index(type(f.check.measure)),
        ),
    )


def _cause(finding: Finding, aspect: Aspect, patches: Patches) -> tuple[str, str, str]:
    """A box's label, a category, and words."""
    measure, hue = finding.check.measure, _hue(patches) if aspect == "colour" else ""
    thing = f"something {hue}".strip()
    if isinstance(measure, Spot):
        return "unchanged", _STAYED, "a spot that changes in every success has not changed"
    if isinstance(measure, Earlier):
        return "there before", _STAYED, "the result was there before the step, which added none"
    if isinstance(measure, Arrival):
        return "missing", _STAYED, f"every success brings {thing}, and this step brought none"
    if len(patches) and patches.changed.mean() < 0.5 and isinstance(measure, Contrast):
        return "not moved", _STAYED, f"{thing} is still as it was before the step"
    if isinstance(measure, Likeness):
        return "like a failure", _WRONG, "it ends as the recorded failures do"
    return "out of place", _WRONG, f"{thing} is in a place or a state that no success ends with"


def _hue(patches: Patches) -> str:
    """Of the patches in the box; nothing, unless they are plainly of one colour."""
    if not len(patches):
        return ""
    boxed = patches[_densest(patches.places)]
    red_green, yellow_blue = np.median(boxed.values[:, :2].astype(np.float32), axis=0)
    angle = np.degrees(np.arctan2(yellow_blue, red_green))
    name = min(_HUES, key=lambda hue: abs((angle - _HUES[hue] + 180) % 360 - 180))
    return name if np.hypot(red_green, yellow_blue) > _VIVID else ""


def _category(task: Task, attempt: Sequence[Seen]) -> str:
    fits = {
        name: view.deviation(check, seen)
        for view, seen in zip(task.views, attempt, strict=True)
        for name, check in view.categories.items()
    }
    return max(fits, key=fits.__getitem__) if max(fits.values(), default=0) >= 1 else ""


def _nearest(examples: Sequence[Example], seen: Seen) -> Example:
    """By what the step changed, if anything."""
    own = seen.after["shape"]
    counted = own.changed | (not own.changed.any())
    return min(examples, key=lambda e: own.apart_from(e.patches["shape"])[counted].mean())


def _shown(
    view: TaskView, example: Example, evidence: tuple[Aspect, Patches], label: str, folder: Path
) -> Reference:
    """With a box on the same thing in the example."""
    aspect, patches = evidence
    own = example.patches[aspect].that_changed
    places = own.nearest(patches.values).places
    region = box(view.camera, places, example.transform, label)
    return Reference(example.id, str(folder / example.picture), region)
