"""Finds where each demonstration's part arrived, and which parameters say the place."""

import collections
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Final

import numpy as np

from guardian_ros.core.timeline import View
from guardian_ros.judges.goal.places.changes import Change, changes_in, noticed, strengths_of
from guardian_ros.judges.goal.places.fixture import Pair, camera_move
from guardian_ros.judges.goal.places.layout import key_of
from guardian_ros.judges.goal.places.pictures import FAINT, Array, length, resized, tones, warped
from guardian_ros.judges.goal.seeing.appearance import Mask

Values = Mapping[str, str]

NEAR: Final = 0.75
"""Two arrivals are in one place if they are nearer than this share of their size."""

_LEAST_AREA = 30
_MOST_AREA = 0.1  # Of the picture.
_MOST_CANDIDATES = 8
_PAST_SHADOW = (3 * FAINT, 6 * FAINT)
_LEFT = 0.5  # What it counts for that a change looks like something leaving.
_AS_GOOD = 0.1


@dataclass(frozen=True, eq=False)
class Surveyed:
    """One demonstration in one camera.

    Attributes:
        move: The transform from the first demonstration's picture to this one's.
        candidates: The changes that may be its part.
        apart: Those that were not even joined to the robot by a shadow.
    """

    move: Array
    candidates: Sequence[Change]
    apart: Sequence[Change]


def surveyed(view: View, first: Array, judged: Mask) -> Surveyed:
    """`first` is the tones of the first demonstration's start."""
    shape = judged.shape
    start, end = (resized(frame, shape) for frame in (view.start, view.frames[-1].read()))
    move = camera_move(first, start)
    if not np.array_equal(move, np.eye(3)):
        start, end = warped(start, move, shape), warped(end, move, shape)
    before = tones(start, first)
    pair = Pair(before, tones(end, before), None, move, np.ones(shape, bool), 1.0)
    strengths = strengths_of(pair)
    changed, levels = noticed(strengths), []
    for next_level in (*_PAST_SHADOW, np.inf):
        joined, apart = np.zeros(shape, bool), []
        for change in changes_in(pair, strengths, changed):
            if change.reaches_in or change.area > _MOST_AREA * judged.size:
                joined |= change.mask(shape)
            elif change.area >= _LEAST_AREA and change.share(judged) > 0.5:
                apart.append(change)
        levels.append([_traced(change, apart) for change in apart])
        changed = joined & (strengths > next_level)
    largest = sorted(itertools.chain(*levels), key=lambda change: -change.area)
    return Surveyed(move, largest[:_MOST_CANDIDATES], levels[0])


def _traced(change: Change, others: Sequence[Change]) -> Change:
    """A part that fills a hole in a tray of its own colour stands out less than the hole did.

    It has arrived all the same, if something of its tone and size has left another spot.
    """
    came = any(
        not other.arrived
        and other is not change
        and 1 / 2 < other.area / change.area < 2
        and length(other.tones[0] - change.tones[1]) < FAINT
        and length(other.tones[1] - change.tones[0]) > FAINT
        for other in others
    )
    return replace(change, arrived=True) if came else change


def arrivals(surveys: Mapping[str, Surveyed], values: Mapping[str, Values]) -> dict[str, Change]:
    """Each one's change that the demonstrations with a value in common share most."""
    groups = collections.defaultdict(list)
    for name in surveys:
        for item in (*values[name].items(), tuple(values[name].values())):
            groups[item].append(name)
    found = {}
    for name, survey in surveys.items():
        if not survey.candidates:
            continue
        shared = [names for names in groups.values() if name in names]
        scores = []
        for change in survey.candidates:
            alike = {n: _is_among(change, surveys[n].candidates) for n in {*sum(shared, [])}}  # noqa: RUF017
            support = max(sum(alike[n] for n in names) / (len(names) + 1) for names in shared)
            weight = float(change.strengths.sum()) ** 0.15 * (1 if change.arrived else _LEFT)
            scores.append(support * weight * (1 if change in survey.apart else 0.8))
        found[name] = survey.candidates[int(np.argmax(scores))]
    return found


def place_parameters(
    found: Mapping[str, Change], values: Mapping[str, Values], parameters: Sequence[str]
) -> list[tuple[str, ...]]:
    """The smallest sets of parameters that decide where the part arrives, the last ones first."""
    sets = [
        some[::-1]
        for count in range(len(parameters) + 1)
        for some in itertools.combinations(parameters[::-1], count)
    ]
    shares = {some: len(in_place(found, values, some)) / len(found) for some in sets}
    good = [some for some in sets if shares[some] >= max(shares.values()) - _AS_GOOD]
    fewest = [some for some in good if len(some) == len(good[0])]
    return sorted(fewest, key=lambda some: -shares[some])


def in_place(
    found: Mapping[str, Change], values: Mapping[str, Values], where: Sequence[str]
) -> dict[str, Change]:
    """Those that are where most are that have the same values of the parameters `where`."""
    groups = collections.defaultdict(list)
    for name in found:
        groups[key_of(values[name], where)].append(name)
    kept: dict[str, Change] = {}
    for names in groups.values():
        centres = np.array([found[name].centre for name in names])
        size = np.median([found[name].area for name in names]) ** 0.5
        near = np.linalg.norm(centres[:, None] - centres, axis=2) < NEAR * size
        kept |= {n: found[n] for n in itertools.compress(names, near[near.sum(axis=1).argmax()])}
    return {name: kept[name] for name in found if name in kept}


def has_second_result(surveys: Mapping[str, Surveyed], found: Mapping[str, Change]) -> bool:
    """Whether something else appears at one spot in nearly all of them, such as a lamp's light."""
    rest = [[c for c in surveys[n].apart if c.arrived and c is not found[n]] for n in found]
    shares = (np.mean([_is_among(change, own) for own in rest]) for change in rest[-1])
    return any(share > 1 - 2 * _AS_GOOD for share in shares)


def _is_among(change: Change, others: Sequence[Change]) -> bool:
    return any(
        1 / 3 < other.area / change.area < 3
        and np.linalg.norm(other.centre - change.centre) < NEAR * change.area**0.5
        for other in others
    )
