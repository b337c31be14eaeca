"""The checks that successes alone can teach. Their bad examples are their own starts."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.cluster.hierarchy import fcluster, linkage

from guardian_ros.judges.goal.checks.base import Check
from guardian_ros.judges.goal.checks.change import Arrival, Spot, widened
from guardian_ros.judges.goal.checks.contrast import Contrast
from guardian_ros.judges.goal.checks.earlier import Earlier
from guardian_ros.judges.goal.learning.evidence import Evidence
from guardian_ros.judges.goal.seeing.alignment import UNMOVED
from guardian_ros.judges.goal.seeing.appearance import ASPECTS, Aspect, Mask
from guardian_ros.judges.goal.seeing.camera import Camera
from guardian_ros.judges.goal.seeing.objects import apart_from_edge, at
from guardian_ros.judges.goal.seeing.patches import Indices, Patches
from guardian_ros.judges.goal.task import TaskView
from guardian_ros.runtimes.export.checkpoint import Floats

Spreads = tuple[float, float]
"""How far a limit is from a usual success: in the least spread, and in the successes' own."""

_LEAST_SPREAD = 0.022  # However alike the successes were, the next may differ by this much.
_SLOPES = {"shape": 0.25, "colour": 0.0}  # See `Check`.
_EDGE = 0.15
_ROOM, _ROOM_IF_MOVING = 0.28, 0.12  # Of the way from a success to an attempt that did nothing.
_NOT_DONE = 0.8  # The limit of a change, on the way from a success to an attempt that did nothing.
_ABSENT = {"shape": 0.8, "colour": 0.6}  # Of the way from a thing to the bare background.
_EARLIER = 0.16  # The least room that `Earlier` gets.
_MARGIN = 2.5  # How many of its spreads a change must keep from that limit, or it is not asked for.
_PLAIN = 0.4  # How far a thing must be from the background, for its absence to show.
_LEAST_SPOT = 12
_THINGS = 6
_WITNESSES = 5  # What fewer successes share may be chance, so then all must have it.
_MOST_CLUSTERED = 600
_NEARLY_ALL = 0.85


@dataclass(frozen=True, eq=False)
class Guard:
    """A check, and each success's score by a measure that was not learned from it."""

    check: Check
    scores: Floats


def learn_guards(
    evidence: Evidence, view: TaskView, confirmed: Collection[str], spreads: Spreads
) -> list[Guard]:
    """From the successes in the view's memory.

    Args:
        confirmed: Those that a person labelled. No change is asked for that one of them lacks.
    """
    names = [example.id for example in view.memory.ends]
    sure = np.array([name in confirmed for name in names])
    guards = [*_contrasts(evidence, view, names, spreads), *_spots(evidence, view, names, sure)]
    for aspect in ASPECTS if view.camera.fixed else ():
        guards += _arrivals(evidence, aspect, names, sure)
    return guards


def contrast_of(camera: Camera, aspect: Aspect) -> Contrast:
    """Only a fixed camera's whole picture has an edge where arms and people come and go."""
    return Contrast(aspect, _EDGE * (camera.fixed and np.array_equal(camera.window, UNMOVED)))


def usual_and_spread(scores: Floats) -> tuple[float, float]:
    """Neither is moved by a few examples with a wrong label, or with a layout of their own."""
    usual = float(np.median(scores))
    away = np.abs(scores - usual)
    return usual, float(np.sqrt(np.square(away.clip(0, 3 * np.median(away))).mean()) * 1.1)


def _contrasts(
    evidence: Evidence, view: TaskView, names: Sequence[str], spreads: Spreads
) -> Iterator[Guard]:
    others = [view.memory.without(name) for name in names]
    for aspect in ASPECTS:
        measure, pairs = contrast_of(view.camera, aspect), [*zip(names, others, strict=True)]
        scores = np.array([measure.score(evidence.seen[n], memory) for n, memory in pairs])
        undone = np.median([measure.score(evidence.seen[n].undone, m) for n, m in pairs[:10]])
        usual, spread = usual_and_spread(scores)
        room = np.hypot(spreads[1] * spread, spreads[0] * _LEAST_SPREAD)
        share = _ROOM if view.camera.fixed else _ROOM_IF_MOVING
        limit = usual + max(room, share * (undone - usual))
        yield Guard(Check(measure, usual, float(limit), _SLOPES[aspect]), scores)
        if view.camera.fixed:
            earlier = Earlier(aspect)
            scores = np.array([earlier.score(evidence.seen[n], memory) for n, memory in pairs])
            usual, spread = usual_and_spread(scores)
            yield Guard(Check(earlier, usual, usual + max(spreads[1] * spread, _EARLIER)), scores)


def _spots(evidence: Evidence, view: TaskView, names: Sequence[str], sure: Mask) -> Iterator[Guard]:
    """The whole picture is one too, so an attempt in which nothing moves never passes."""
    changes = np.array([widened(evidence.seen[name].changed) for name in names])
    whole = np.ones(changes.shape[1:], bool)
    if (usual := float(np.median(changes.mean(axis=(1, 2))))) > 0:
        scores = 1 - changes.mean(axis=(1, 2)) / usual
        yield Guard(Check(Spot(whole, usual, _result(evidence, names, whole)), 0.0, 0.95), scores)
    if not view.camera.fixed:
        return
    labels, count = ndimage.label(apart_from_edge(changes.mean(axis=0) >= _NEARLY_ALL))
    for core in (labels == number for number in range(1, count + 1)):
        if (size := int(core.sum())) >= _LEAST_SPOT:  # A thing may be off by half its width.
            pixels = ndimage.maximum_filter(core, round(size**0.5))
            shares = changes[:, pixels].mean(axis=1)
            spot = Spot(pixels, float(np.median(shares)), _result(evidence, names, core))
            scores = (1 - shares / spot.usual_share).clip(0)
            if _holds(scores / _NOT_DONE, sure):
                yield Guard(Check(spot, 0.0, _NOT_DONE), scores)


def _result(evidence: Evidence, names: Sequence[str], pixels: Mask) -> Patches:
    ends = (evidence.seen[name].after["colour"].that_changed for name in names[-5:])
    there = Patches.joined([end[at(pixels, end.places)] for end in ends])
    return there[np.arange(0, len(there), 1 + len(there) // 100)]


def _arrivals(
    evidence: Evidence, aspect: Aspect, names: Sequence[str], sure: Mask
) -> Iterator[Guard]:
    """Each thing is asked for by itself, so the robot's pose cannot stand in for the object."""
    found, seen = evidence.candidates[aspect], [evidence.seen[name] for name in names]
    after = np.array([evidence.to_changes[aspect][name] for name in names])
    usable = np.isin(found.owners, names)
    if aspect == "shape":  # A robot's pose changes its shape too much.
        for name in names:
            theirs = found.owners == name
            usable[theirs] = at(evidence.brought[name], found.patches.places[theirs])
    chosen = np.flatnonzero(usable)
    backgrounds = [own.before[aspect].that_stayed for own in seen[:5]]
    absent = np.zeros(len(found.owners))
    absent[chosen] = np.median([b.distances(found.patches.values[chosen]) for b in backgrounds], 0)
    plain = absent[chosen] - np.nanmedian(after[:, chosen], axis=0) > _PLAIN
    for thing in _things(found.patches, chosen[plain]):
        if len(set(found.owners[thing])) < max(min(_WITNESSES, len(names)), len(names) / 2):
            continue
        distances = np.nanmean(after[:, thing], axis=1)
        usual, lacking = float(np.median(distances)), float(absent[thing].mean())
        held = (distances - usual) / (lacking - usual)
        versions = [found.patches[thing]]
        for number in np.flatnonzero(sure & (held >= _ABSENT[aspect])).tolist():
            theirs = found.patches[found.owners == names[number]]
            versions += [theirs[np.arange(min(len(theirs), 1 + len(thing) // len(names)))]]
        if _holds(held / _ABSENT[aspect], np.zeros_like(sure)):
            arrival = Arrival(aspect, [own for own in versions if len(own)])
            limit = usual + _ABSENT[aspect] * (lacking - usual)
            yield Guard(Check(arrival, usual, limit, _SLOPES[aspect]), distances)


def _things(patches: Patches, chosen: Indices) -> list[Indices]:
    """The chosen patches, in groups that look alike."""
    chosen = chosen[:: 1 + len(chosen) // _MOST_CLUSTERED]
    if len(chosen) < 2:
        return []
    groups = fcluster(linkage(patches.values[chosen], "ward"), _THINGS, "maxclust")
    return [chosen[groups == group] for group in np.unique(groups)]


def _holds(deviations: Floats, sure: Mask) -> bool:
    """Whether the successes make a change so reliably that an attempt must make it too."""
    made = deviations < 1
    steady = _MARGIN * usual_and_spread(deviations)[1] < 1
    return bool(steady and made.mean() >= _NEARLY_ALL and made[sure].all())
