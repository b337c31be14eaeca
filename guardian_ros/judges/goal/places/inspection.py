"""What one camera shows of an attempt: what is in the place, and what else has changed."""

import functools
from dataclasses import dataclass, field, replace

import numpy as np

from guardian_ros.core.verdict import Fault
from guardian_ros.judges.goal.places.changes import (
    Change,
    changes_in,
    noticed,
    strengths_of,
)
from guardian_ros.judges.goal.places.fixture import Pair, is_found
from guardian_ros.judges.goal.places.layout import Layout
from guardian_ros.judges.goal.places.looks import CENTRE, SIDE, CloseUp, Look, Match
from guardian_ros.judges.goal.places.pictures import (
    FAINT,
    difference,
    grown,
    length,
    moved,
    shaded,
    shifted,
    warped,
)
from guardian_ros.judges.goal.places.registration import edges, located
from guardian_ros.judges.goal.seeing.appearance import Mask
from guardian_ros.runtimes.export.checkpoint import Floats

SEATED, EMPTY = "seated", "empty"

_SOMETHING, _FILLED = 0.2, 0.5  # Of the smallest part's area.
_LARGE = 2.5  # Times the largest part's. Nothing that a step leaves is as large.
_RIVALS = 2
_CLEARLY = 0.7  # One error is clearly less than another.
_NEARER = 0.85  # Enough to choose between two parts that both fit.
_OTHER_COLOUR = 0.15
_ALIKE = 0.6
_SPREAD = 0.25  # Of a part's size: how far its shadow may reach.


@dataclass(frozen=True, eq=False)
class Found:
    """Attributes:
    what: `SEATED`, `EMPTY`, a kind of failure, or a fault.
    mask: Where, in the fixture's reference.
    deviation: Under 1 only if it is seated.
    instead: The name of the part or the place that was seen instead, if that is known.
    hidden: Whether an arm or a hand hides other parts of the fixture.
    """

    what: str
    mask: Mask
    deviation: float = 2.0
    instead: str = ""
    look: Look | None = None
    category: str = ""
    hidden: bool = False
    figures: dict[str, float] = field(default_factory=dict)


class Inspection:
    """Of `pair`, for the step that puts `part` in `place`."""

    def __init__(self, layout: Layout, pair: Pair, place: str, part: str) -> None:
        self._layout, self._pair, self._place, self._part = layout, pair, place, part
        self._here, self._least = layout.mask_of(place), layout.areas[0]

    def verdict(self) -> Found:
        if (unseen := self._unseen()) is not None:
            return unseen
        if (self._strengths[self._here] > self._layout.strong).sum() < _SOMETHING * self._least:
            found = self._untouched(self._state(self._pair.end))
        else:
            found = self._touched()
        return self._labelled(found)

    def state(self) -> Found:
        """What the end shows in the place, whatever the start did."""
        if (unseen := self._unseen()) is not None:
            return unseen
        return self._state(self._pair.end)

    def is_unchanged(self) -> bool:
        changed = noticed(self._strengths)[self._here].sum()
        return self._unseen() is None and bool(changed < _SOMETHING / 4 * self._least)

    def _unseen(self) -> Found | None:
        if is_found(self._pair) and self._pair.shown[self._here].mean() > _ALIKE:
            return None
        return Found(Fault.UNFAMILIAR, self._here)

    def _untouched(self, there: Found) -> Found:
        if there.what == Fault.COVERED:
            return there
        elsewhere = self._elsewhere(placed=False)
        if there.what == EMPTY:
            return elsewhere or Found("nothing_placed", self._here)
        if elsewhere and elsewhere.what != "dropped":
            return elsewhere
        return replace(
            there, what=Fault.ALREADY_DONE if there.what == SEATED else Fault.PLACE_TAKEN
        )

    def _touched(self) -> Found:
        layout, place, pair = self._layout, self._place, self._pair
        found = self._identified(layout.change_at(place, pair))
        if found.what != SEATED:
            if self._is_empty(layout.state_at(place, pair.end), _SOMETHING):
                if self._state(pair.start).what in (SEATED, "wrong_part"):
                    return Found("disturbed", self._here)
                return self._elsewhere(placed=False) or Found("nothing_placed", self._here)
            return Found(Fault.COVERED, self._here) if self._is_covered(self.intruders) else found
        if elsewhere := self._elsewhere(placed=True, own=found.mask):
            return elsewhere
        before = self._state(pair.start)
        if before.what == SEATED:
            return replace(before, what=Fault.ALREADY_DONE)
        if before.instead:
            return Found("disturbed", self._here)
        hidden = (self.intruders & layout.holder).sum() > _FILLED * self._least
        return replace(found, hidden=bool(hidden))

    def _state(self, picture: Floats) -> Found:
        close = self._layout.state_at(self._place, picture)
        if self._is_empty(close, _SOMETHING):
            return Found(EMPTY, self._here)
        found = self._identified(close)
        if found.what == SEATED or found.instead:
            return found
        if self._is_covered(self._pair.shown, picture):
            return Found(Fault.COVERED, self._here)
        return Found(EMPTY, self._here) if self._is_empty(close, _FILLED) else found

    def _is_empty(self, close: CloseUp, share: float) -> bool:
        place = self._layout.places[close.place]
        filled = (close.new > self._layout.strong) & close.clear & place.footprint
        return bool(filled.sum() * np.linalg.det(place.transform) < share * self._least)

    def _identified(self, close: CloseUp) -> Found:
        """Which part is there, and whether it is seated."""
        layout, place, part = self._layout, close.place, self._layout.parts[self._part]
        match = close.match(part.looks, part.most_turn)
        deviation = part.deviation(match, place)
        figures = {
            "flaw": match.flaw / part.limits(place).flaw,
            "offset": part.offset(match, place),
        }
        mask = layout.places[place].pasted(match.mask, layout.fixture.shape)
        found = Found(SEATED, mask if mask.any() else self._here, deviation, look=match.look)
        found = replace(found, figures=figures)
        for key, rival in self._likely(close, [k for k in layout.parts if k != self._part]):
            other = layout.parts[key]
            fits = other.deviation(rival, place) < 1
            margin = _CLEARLY**2 if not fits else 1.0 if deviation >= 1 else _NEARER
            if rival.error < margin * match.error:
                worse = max(deviation, match.error / (margin * rival.error + 1e-6))
                return replace(found, what="wrong_part", instead=other.name, deviation=worse)
        if deviation < 1:
            return found
        return replace(found, what="wrong_part" if _differs(close, match) else "not_seated")

    def _likely(self, close: CloseUp, keys: list[str]) -> list[tuple[str, Match]]:
        """Of these parts, the few that fit best, the best first."""
        parts = self._layout.parts
        if len(keys) > _RIVALS:
            firsts = close.costs([parts[key].looks[0] for key in keys], np.eye(3))
            keys = [keys[n] for n in np.argsort([cost for cost, _ in firsts])[:_RIVALS]]
        matches = [(key, close.match(parts[key].looks, parts[key].most_turn)) for key in keys]
        return sorted(matches, key=lambda pair: pair[1].error)

    @functools.cached_property
    def _strengths(self) -> Floats:
        return strengths_of(self._pair)

    @functools.cached_property
    def intruders(self) -> Mask:
        """Where an arm, a hand or their shadows were or are."""
        layout = self._layout
        found = np.zeros_like(self._here)
        for change in changes_in(self._pair, self._strengths, noticed(self._strengths)):
            large = change.area > _LARGE * layout.areas[1]
            outside = change.share(layout.holder) < _CLEARLY or change.share(self._here) > 0
            if change.reaches_in or (large and outside):
                found |= change.mask(found.shape)
        if not (layout.parts and (found & layout.holder).any()):
            return found
        # A part that only a shadow joins to the arm is no part of the arm.
        solid = (
            found & (self._strengths > layout.strong) & ~shaded(self._pair.start, self._pair.end)
        )
        for change in changes_in(self._pair, self._strengths, solid):
            small = not change.reaches_in and change.area < _LARGE * layout.areas[1]
            if small and change.share(layout.holder) > 0.5 and self._has_parts_colours(change):
                found &= ~change.mask(found.shape)
        return found

    def _has_parts_colours(self, change: Change) -> bool:
        at = tuple(change.points[:: 1 + change.area // 200].T)
        seen = np.array([self._pair.start[at], self._pair.end[at]])
        apart = length(seen[:, :, None] - self._layout.colours).min(axis=(0, 2))
        return bool(np.mean(apart < FAINT) > _FILLED)

    def _is_covered(self, among: Mask, picture: Floats | None = None) -> bool:
        """Whether something that is no part lies on the place, and on pixels that are `among`."""
        layout, picture = self._layout, self._pair.end if picture is None else picture
        strengths = difference(layout.fixture.reference.astype(np.float32), picture)
        places = grown(layout.mask_of(*layout.places), 2)
        for change in changes_in(self._pair, strengths, noticed(strengths) & among):
            beyond = change.area * (1 - change.share(places))
            on_it = change.area * change.share(self._here) > _SOMETHING / 4 * self._least
            if on_it and (change.reaches_in or beyond > (_LARGE - 1) * layout.areas[1]):
                return True
        return False

    def others(self, own: Mask | None = None) -> list[Change]:
        """What changed as a part does, apart from the place and from any arm or hand."""
        layout = self._layout
        near = grown(self._here if own is None else self._here | own, _SPREAD * self._least**0.5)
        changed = (self._strengths > layout.strong) & ~(near | self.intruders | layout.ignored)
        changes = changes_in(self._pair, self._strengths, changed)
        return [change for change in changes if change.area >= _SOMETHING * self._least]

    def _elsewhere(self, *, placed: bool, own: Mask | None = None) -> Found | None:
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
            filled = change.arrived if key is None else self._was_filled(key)
            deviation = change.area / (_SOMETHING * self._least)
            if filled and not placed:
                if key is not None or self._is_like_the_place(change):
                    return Found("wrong_place", mask, deviation, name)
                return Found("dropped", mask, deviation, figures={"on_fixture": 1})
            return Found("disturbed", mask, deviation, name)
        if beside := self._beside_the_arm(placed=placed):
            return beside
        changes = [change for change in changes if change not in harms]
        strays = [c for c in changes if c.arrived and c.area > _FILLED * self._least]
        strays = [change for change in strays if change.share(layout.busy) < 0.5]
        if strays and not placed:
            return Found("dropped", max(strays, key=lambda change: change.area).mask(shape))
        return None

    def _was_filled(self, place: str) -> bool:
        return self._is_empty(self._layout.state_at(place, self._pair.start), _FILLED)

    def _occupant(self, place: str, picture: Floats) -> str | None:
        """`EMPTY`, the key of the part that is seated there, or None."""
        layout, close = self._layout, self._layout.state_at(place, picture)
        if self._is_empty(close, _SOMETHING):
            return EMPTY
        for key, match in self._likely(close, [*layout.parts])[:1]:
            if layout.parts[key].deviation(match, place) < 1:
                return key
        return None

    def _was_nudged(self, change: Change) -> bool:
        """Whether it is a neighbour that has moved, and is still seated."""
        if (place := self._place_of(change)) is None:
            return False
        before = self._occupant(place, self._pair.start)
        return before not in (None, EMPTY) and before == self._occupant(place, self._pair.end)

    def _place_of(self, change: Change) -> str | None:
        """Another place, if the change is on one."""
        layout = self._layout
        shares = {k: change.share(layout.mask_of(k)) for k in layout.places if k != self._place}
        place = max(shares, key=shares.__getitem__, default=None)
        return place if place is not None and shares[place] > _SOMETHING else None

    def _beside_the_arm(self, *, placed: bool) -> Found | None:
        """A place that has lost or gained a part, though that change is joined to the arm's."""
        layout = self._layout
        for key, points in layout.footprints.items():
            at = tuple(points.T)
            if key == self._place or (self.intruders[at] & layout.judged[at]).mean() < _FILLED:
                continue
            before, after = (self._occupant(key, t) for t in (self._pair.start, self._pair.end))
            if None not in (before, after) and (before == EMPTY) != (after == EMPTY):
                what = "wrong_place" if before == EMPTY and not placed else "disturbed"
                return Found(what, layout.mask_of(key), instead=layout.places[key].name)
        return None

    def _is_source(self, change: Change) -> bool:
        """Whether it is the step's own part that left, from a spot that no demonstration used."""
        layout = self._layout
        if change.arrived or not len(layout.sources) or change.share(layout.holder) > 0.5:
            return False
        seats = [moved(CENTRE, place.transform) for place in layout.places.values()]
        near, far = (
            np.linalg.norm(s - change.centre, axis=1).min() for s in (layout.sources, seats)
        )
        return bool(near < far)

    def _is_like_the_place(self, change: Change) -> bool:
        place = self._layout.places[self._place]
        there = shifted(change.centre - moved(CENTRE, place.transform)) @ place.transform
        seen = edges(warped(self._pair.start, there, (SIDE, SIDE)))
        weights = grown(place.footprint, 4).astype(np.float32)
        return located(edges(place.empty), weights, seen, np.eye(3), SIDE // 8)[1] > _ALIKE

    def _labelled(self, found: Found) -> Found:
        """With what the recorded failures have to say."""
        layout, passed = self._layout, found.what == SEATED
        alike = [f for f in layout.failures if f.kind == ("" if passed else found.what)]
        alike = [f for f in alike if f.part == self._part] or ([] if passed else alike)
        if not alike:
            return found
        close, part = layout.change_at(self._place, self._pair), layout.parts[self._part]
        match = close.match([failure.look for failure in alike], part.most_turn)
        category = next(failure.category for failure in alike if failure.look is match.look)
        if not passed:
            return replace(found, category=category)
        good = close.match(part.looks, part.most_turn)
        away = np.linalg.norm(match.centre - match.look.centre) / match.look.size
        nearer = (good.flaw + part.offset(good, self._place)) / (match.flaw + away + 1e-6)
        if nearer * _CLEARLY < 1:
            return found
        return replace(found, what="like_failure", category=category, deviation=nearer * _CLEARLY)


def _differs(close: CloseUp, match: Match) -> bool:
    """Whether what arrived has another colour than the part, however it lies."""
    arrived = grown(match.mask, 2) & (close.new > close.new[grown(match.mask, 2)].max() / 3)
    if not arrived.any():
        return False
    known = np.median(match.look.tones[match.look.mask].astype(np.float32), axis=0)
    apart = np.median(close.tones[arrived], axis=0) - known
    return bool(length(apart - 0.7 * apart.mean()) > _OTHER_COLOUR)
