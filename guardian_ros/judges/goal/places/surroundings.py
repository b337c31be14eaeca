"""What changed around a place: the arm, a hand, the part at its source, and what must not."""

import functools

import numpy as np

from guardian_ros.judges.goal.places.changes import Change, changes_in, noticed, strengths_of
from guardian_ros.judges.goal.places.fixture import Pair
from guardian_ros.judges.goal.places.layout import Layout
from guardian_ros.judges.goal.places.looks import SIDE
from guardian_ros.judges.goal.places.pictures import (
    FAINT,
    Array,
    difference,
    grown,
    length,
    shaded,
    shifted,
    warped,
)
from guardian_ros.judges.goal.places.reading import (
    EMPTY,
    FILLED,
    SOMETHING,
    Found,
    is_empty,
    keeps_its_seat,
    occupant,
)
from guardian_ros.judges.goal.places.registration import coloured_edges, located
from guardian_ros.judges.goal.seeing.appearance import Mask

_LARGE = 2.5  # Times the largest part's area. Nothing that a step leaves is as large.
_LARGE_ON_PLACE = 1.7  # Enough, if it lies on the place and has no part's colours.
_MOSTLY = 0.7
_ALIKE = 0.6
_SPREAD = 0.25  # Of a part's size: how far its shadow may reach.


class Surroundings:
    """Of `place`, in `pair`."""

    def __init__(self, layout: Layout, pair: Pair, place: str) -> None:
        self._layout, self._pair, self._place = layout, pair, place
        self._here, self._least = layout.mask_of(place), layout.areas[0]

    @functools.cached_property
    def strengths(self) -> Array:
        return strengths_of(self._pair)

    @functools.cached_property
    def intruders(self) -> Mask:
        """Where an arm, a hand or their shadows were or are."""
        layout = self._layout
        found = np.zeros_like(self._here)
        for change in changes_in(self._pair, self.strengths, noticed(self.strengths)):
            large = change.area > _LARGE * layout.areas[1]
            outside, on_it = change.share(layout.holder) < _MOSTLY, change.share(self._here) > 0
            if on_it and layout.parts and change.area > _LARGE_ON_PLACE * layout.areas[1]:
                large = large or not self._has_parts_colours(change)
            if change.reaches_in or (large and (outside or on_it)):
                found |= change.mask(found.shape)
        if not (layout.parts and (found & layout.holder).any()):
            return found
        # A part that only a shadow joins to the arm is no part of the arm.
        solid = found & (self.strengths > layout.strong) & ~shaded(self._pair.start, self._pair.end)
        for change in changes_in(self._pair, self.strengths, solid):
            small = not change.reaches_in and change.area < _LARGE * layout.areas[1]
            if small and change.share(layout.holder) > 0.5 and self._has_parts_colours(change):
                found &= ~change.mask(found.shape)
        return found

    def is_covered(self, picture: Array | None = None) -> bool:
        """Whether something that is no part lies on the place in `picture`, or came there."""
        layout, among, large = self._layout, self._pair.shown, _LARGE
        if picture is None:
            picture, among, large = self._pair.end, self.intruders, _LARGE_ON_PLACE
        strengths = difference(layout.fixture.reference.astype(np.float32), picture)
        places = grown(layout.mask_of(*layout.places), 2)
        for change in changes_in(self._pair, strengths, noticed(strengths) & among):
            beyond = change.area * (1 - change.share(places))
            on_it = change.area * change.share(self._here) > SOMETHING / 4 * self._least
            if on_it and (change.reaches_in or beyond > (large - 1) * layout.areas[1]):
                return True
        return False

    def others(self, own: Mask | None = None) -> list[Change]:
        """What changed as a part does, apart from the place and from any arm or hand."""
        layout = self._layout
        near = grown(self._here if own is None else self._here | own, _SPREAD * self._least**0.5)
        changed = (self.strengths > layout.strong) & ~(near | self.intruders | layout.ignored)
        changes = changes_in(self._pair, self.strengths, changed)
        return [change for change in changes if change.area >= SOMETHING * self._least]

    def elsewhere(self, *, placed: bool, own: Mask | None = None) -> Found | None:
        """The worst that happened outside the place. Unless it was `placed`, a part is missing."""
        layout, shape, changes = self._layout, self._here.shape, self.others(own)
        places = layout.mask_of(*layout.places)
        harms = [
            change
            for change in changes
            if change.share(layout.judged) > 0.5
            and (change.share(places) > 0.5 or change.share(layout.free) < 0.5)
            and (change.share(layout.holder) > 0.5 or not change.arrived)
        ]
        if not any(not change.arrived and change not in harms for change in changes):
            taken = next((change for change in harms if self._is_source(change)), None)
            harms = [change for change in harms if change is not taken]
        for change in sorted(harms, key=lambda change: (not change.arrived, -change.area)):
            if self._was_nudged(change):
                continue
            key, mask = self._place_of(change), change.mask(shape)
            name = "" if key is None else layout.places[key].name
            was_free = self._is_like_the_place(change) if key is None else self._was_free(key)
            deviation = change.area / (SOMETHING * self._least)
            if was_free and not placed:
                return Found("wrong_place", mask, deviation, name)
            if key is None and change.arrived and not placed:
                return Found("dropped", mask, deviation, figures={"on_fixture": 1})
            return Found("disturbed", mask, deviation, name)
        if beside := self._beside_the_arm(placed=placed):
            return beside
        changes = [change for change in changes if change not in harms]
        strays = [c for c in changes if c.arrived and c.area > FILLED * self._least]
        strays = [change for change in strays if change.share(layout.busy) < 0.5]
        if strays and not placed:
            return Found("dropped", max(strays, key=lambda change: change.area).mask(shape))
        return None

    def _has_parts_colours(self, change: Change) -> bool:
        at = tuple(change.points[:: 1 + change.area // 200].T)
        seen = np.array([self._pair.start[at], self._pair.end[at]])
        apart = length(seen[:, :, None] - self._layout.colours).min(axis=(0, 2))
        return bool(np.mean(apart < FAINT) > FILLED)

    def _was_free(self, place: str) -> bool:
        return is_empty(self._layout, self._layout.state_at(place, self._pair.start), FILLED)

    def _was_nudged(self, change: Change) -> bool:
        """Whether it is a neighbour that has moved, and is still seated."""
        place = self._place_of(change)
        return place is not None and keeps_its_seat(self._layout, place, self._pair)

    def _place_of(self, change: Change) -> str | None:
        """Another place, if the change is on one."""
        layout = self._layout
        shares = {k: change.share(layout.mask_of(k)) for k in layout.places if k != self._place}
        place = max(shares, key=shares.__getitem__, default=None)
        return place if place is not None and shares[place] > SOMETHING else None

    def _beside_the_arm(self, *, placed: bool) -> Found | None:
        """A place that has lost or gained a part, though that change is joined to the arm's."""
        layout = self._layout
        for key, points in layout.footprints.items():
            at = tuple(points.T)
            if key == self._place or (self.intruders[at] & layout.judged[at]).mean() < FILLED:
                continue
            before, after = (
                occupant(self._layout, key, t) for t in (self._pair.start, self._pair.end)
            )
            if None not in (before, after) and (before == EMPTY) != (after == EMPTY):
                what = "wrong_place" if before == EMPTY and not placed else "disturbed"
                return Found(what, layout.mask_of(key), instead=layout.places[key].name)
        return None

    def _is_source(self, change: Change) -> bool:
        """Whether it is the step's own part that left, from a spot that no demonstration used."""
        layout = self._layout
        if change.arrived or not len(layout.sources) or change.share(layout.holder) > 0.5:
            return False
        seats = [place.centre for place in layout.places.values()]
        near, far = (
            np.linalg.norm(s - change.centre, axis=1).min() for s in (layout.sources, seats)
        )
        return bool(near < far)

    def _is_like_the_place(self, change: Change) -> bool:
        place = self._layout.places[self._place]
        there = shifted(change.centre - place.centre) @ place.transform
        seen = coloured_edges(warped(self._pair.start, there, (SIDE, SIDE)))
        weights = grown(place.footprint, 4).astype(np.float32)
        return located(coloured_edges(place.empty), weights, seen, np.eye(3), SIDE // 8)[1] > _ALIKE
