"""What was learned of a step that places parts: each place and each part, once."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from guardian_ros.judges.goal.places.fixture import Fixture, Pair
from guardian_ros.judges.goal.places.looks import CENTRE, SIDE, CloseUp, Look, Match
from guardian_ros.judges.goal.places.pictures import (
    FAINT,
    Array,
    colours,
    difference,
    excess,
    grown,
    length,
    moved,
    shaded,
    tones,
    warped,
)
from guardian_ros.judges.goal.seeing.appearance import Mask

_MOST_HIDDEN = 0.5  # Of a part, by its neighbours.
_OWN_SHADOW, _LEAST_SHADOW = 10, 0.12  # How far a part's reaches, and another's share of the rest.


@dataclass(frozen=True, eq=False)
class Place:
    """Attributes:
    name: As the user wrote it.
    transform: From its close-up to the fixture's reference.
    empty: Its usual close-up before the step.
    footprint: The pixels of the close-up that its parts have changed.
    """

    name: str
    transform: Array
    empty: Array
    footprint: Mask

    @property
    def centre(self) -> Array:
        """In the reference."""
        return moved(CENTRE, self.transform)

    def cut(self, picture: Array) -> Array:
        return warped(picture, self.transform, (SIDE, SIDE))

    def pasted(self, mask: Mask, shape: Sequence[int]) -> Mask:
        """A mask of the close-up, in the reference."""
        corners = moved(SIDE * np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), self.transform)
        low, high = np.array([corners.min(axis=0), corners.max(axis=0)]).clip(0, shape).astype(int)
        back = np.linalg.inv(self.transform)
        back[:2, 2] = moved(low, back)
        whole = np.zeros(tuple(shape), bool)
        whole[low[0] : high[0], low[1] : high[1]] = warped(mask, back, high - low) > 0.5
        return whole


@dataclass(frozen=True)
class Limits:
    """Attributes:
    flaw: See `Match`.
    offset: How far off a part may sit, as a share of its size.
    slack: By how many pixels of the close-up each of its edges may be out of place.
    """

    flaw: float
    offset: float
    slack: float


@dataclass(frozen=True, eq=False)
class Part:
    """Attributes:
    seats: Where its centre is in the close-up of each place that it has two looks in.
    shown, elsewhere: The limits in those places, and in each of the others.
    most_turn: By how many radians it may be turned from one of its looks.
    """

    name: str
    looks: Sequence[Look]
    seats: Mapping[str, Array]
    shown: Limits
    elsewhere: Mapping[str, Limits]
    most_turn: float

    def limits(self, place: str) -> Limits:
        return self.elsewhere.get(place, self.shown)

    def match(self, close: CloseUp) -> Match:
        return close.match(self.looks, self.most_turn, self.limits(close.place).slack)

    def offset(self, match: Match, place: str) -> float:
        seats = [self.seats[place]] if place in self.seats else [own.centre for own in self.looks]
        nearest = np.linalg.norm([*seats, np.mean(seats, axis=0)] - match.centre, axis=1).min()
        return float(nearest / match.look.size)

    def deviation(self, match: Match, place: str) -> float:
        """Under 1 if it is this part, seated."""
        limits = self.limits(place)
        return max(match.flaw / limits.flaw, self.offset(match, place) / limits.offset)


@dataclass(frozen=True, eq=False)
class Failure:
    """A recorded one.

    Attributes:
        kind: What the checks make of it; empty if they pass it.
        category: Its label.
    """

    look: Look
    part: str
    kind: str
    category: str


@dataclass(frozen=True, eq=False)
class Layout:
    """What one camera sees. Places and parts are known by their parameters' values.

    Attributes:
        view: The camera's index.
        judged: The pixels that the user's regions leave.
        ignored: Those that the user wants never looked at.
        holder: Those of the fixture, where nothing may arrive.
        free: Those that may change, since they did in the demonstrations.
        busy: Those that changed in many of them, as a belt does.
        sources: Where the demonstrations took their parts from, shape (parts, 2).
        strong: The change of tone that counts as a part's.
        areas: The smallest part's and the largest's, in the reference's pixels.
    """

    view: int
    fixture: Fixture
    places: Mapping[str, Place]
    judged: Mask
    ignored: Mask
    holder: Mask
    strong: float
    areas: Sequence[float]
    free: Mask
    busy: Mask
    sources: Array
    parts: Mapping[str, Part] = field(default_factory=dict)
    failures: Sequence[Failure] = ()

    @functools.cached_property
    def footprints(self) -> Mapping[str, Array]:
        """Each place's points in the reference."""
        shape = self.fixture.shape
        return {k: np.argwhere(p.pasted(p.footprint, shape)) for k, p in self.places.items()}

    @functools.cached_property
    def colours(self) -> Array:
        """Some of the parts' tones, shape (tones, 3)."""
        looks = [look for part in self.parts.values() for look in part.looks[:4]]
        cores = [own.tones[ndimage.minimum_filter(own.mask, 3)] for own in looks]
        return np.concatenate([own[:: 1 + len(own) // 12] for own in cores]).astype(np.float32)

    def mask_of(self, *places: str) -> Mask:
        mask = np.zeros(self.fixture.shape, bool)
        for place in places:
            mask[tuple(self.footprints[place].T)] = True
        return mask

    def change_at(self, place: str, pair: Pair) -> CloseUp:
        """The end, beside its start. What was there at the start and stayed is a neighbour."""
        own = self.places[place]
        start, end, empty = own.cut(pair.start), own.cut(pair.end), own.empty.astype(np.float32)
        lit = _unshaded(end, start, own.footprint)
        since, unusual = (_unlike(other, (end, *lit)) for other in (start, empty))
        stayed = (since < self.strong / 2) & (difference(start, empty) > self.strong)
        return CloseUp(place, end, lit, np.minimum(since, unusual), self._clear(place, stayed))

    def state_at(self, place: str, picture: Array) -> CloseUp:
        """One picture by itself. What is in another place's footprint is a neighbour."""
        own = self.places[place]
        seen, empty = own.cut(picture), own.empty.astype(np.float32)
        lit = _unshaded(seen, empty, own.footprint)
        new = _unlike(empty, (seen, *lit))
        others = own.cut(self.mask_of(*self.places.keys() - {place})) > 0
        return CloseUp(place, seen, lit, new, self._clear(place, others & (new > self.strong / 2)))

    def _clear(self, place: str, hidden: Mask) -> Mask:
        own = self.places[place]
        if hidden[own.footprint].mean() > _MOST_HIDDEN:
            hidden = hidden & ~own.footprint
        return ~hidden & (own.cut(self.judged) > 0.5)


@dataclass(frozen=True, eq=False)
class Placing:
    """One task's judge. With no parameters it has one place and one part, and their keys are empty.

    Attributes:
        where, what: The names of the parameters that say the place, and of those that say the part.
    """

    where: Sequence[str]
    what: Sequence[str]
    layouts: Sequence[Layout]

    def keys(self, values: Mapping[str, str]) -> tuple[str, str]:
        """The place's and the part's."""
        return key_of(values, self.where), key_of(values, self.what)


def key_of(values: Mapping[str, str], parameters: Sequence[str]) -> str:
    return ", ".join(values[name] for name in parameters)


def _unlike(expected: Array, ways: Sequence[Array]) -> Array:
    return np.min([length(excess(seen, expected, slack=0.5)) for seen in ways], axis=0)


def _unshaded(seen: Array, usual: Array, footprint: Mask) -> list[Array]:
    """If a shadow falls across the close-up, it as it would be without all or half of that."""
    around = ~grown(footprint, _OWN_SHADOW)
    darker = (seen - usual).mean(axis=2) < -FAINT
    shadow = around & darker & shaded(usual, seen)
    if shadow.sum() <= _LEAST_SHADOW * around.sum():
        return []
    depth = np.median(length(colours(usual)[shadow]) / (length(colours(seen)[shadow]) + 1))
    return [tones(colours(seen) * float(depth) ** share) for share in (0.5, 1)]
