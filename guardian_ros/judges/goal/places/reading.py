"""What a close-up shows in a place: nothing, a seated part, or something else."""

from dataclasses import dataclass, field, replace

import numpy as np

from guardian_ros.judges.goal.places.fixture import Pair
from guardian_ros.judges.goal.places.layout import Layout
from guardian_ros.judges.goal.places.looks import CloseUp, Look, Match
from guardian_ros.judges.goal.places.pictures import Array, grown, length
from guardian_ros.judges.goal.seeing.appearance import Mask

SEATED, EMPTY = "seated", "empty"
SOMETHING, FILLED = 0.2, 0.5
"""Shares of the smallest part's area."""

_RIVALS = 2
_CLEARLY = 0.7  # One error is clearly less than another.
_NEARER = 0.85  # Enough to choose between two parts that both fit.
_OTHER_COLOUR = 0.15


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


def is_empty(layout: Layout, close: CloseUp, share: float) -> bool:
    place = layout.places[close.place]
    filled = (close.new > layout.strong) & close.clear & place.footprint
    return bool(filled.sum() * np.linalg.det(place.transform) < share * layout.areas[0])


def identified(layout: Layout, close: CloseUp, wanted: str) -> Found:
    """Which part is there, and whether it is seated."""
    place, part, here = close.place, layout.parts[wanted], layout.mask_of(close.place)
    match = part.match(close)
    deviation = part.deviation(match, place)
    figures = {
        "flaw": match.flaw / part.limits(place).flaw,
        "offset": part.offset(match, place),
    }
    mask = layout.places[place].pasted(match.mask, layout.fixture.shape)
    found = Found(SEATED, mask if mask.any() else here, deviation, look=match.look)
    found = replace(found, figures=figures)
    for key, rival in _likely(layout, close, [k for k in layout.parts if k != wanted]):
        other = layout.parts[key]
        fits = other.deviation(rival, place) < 1
        margin = _CLEARLY**2 if not fits else 1.0 if deviation >= 1 else _NEARER
        if rival.error < margin * match.error:
            worse = max(deviation, match.error / (margin * rival.error + 1e-6))
            return replace(found, what="wrong_part", instead=other.name, deviation=worse)
    if deviation < 1:
        return found
    return replace(found, what="wrong_part" if _differs(close, match) else "not_seated")


def occupant(layout: Layout, place: str, picture: Array) -> str | None:
    """`EMPTY`, the key of the part that is seated there, or None."""
    return _occupant(layout, layout.state_at(place, picture))[0]


def _occupant(layout: Layout, close: CloseUp) -> tuple[str | None, Match | None]:
    if is_empty(layout, close, SOMETHING):
        return EMPTY, None
    for key, match in _likely(layout, close, [*layout.parts])[:1]:
        if layout.parts[key].deviation(match, close.place) < 1:
            return key, match
    return None, None


def keeps_its_seat(layout: Layout, place: str, pair: Pair) -> bool:
    """Whether a part was seated there, and still is.

    It must also look as it did. A part that was never shown in this place is given some slack,
    which would hide that it has tipped; against its own start it needs none.
    """
    before, after = (layout.state_at(place, picture) for picture in (pair.start, pair.end))
    key, match = _occupant(layout, before)
    if key is None or match is None or key != _occupant(layout, after)[0]:
        return False
    part = layout.parts[key]
    itself = replace(match.look, place=place, tones=before.tones, mask=match.mask & before.clear)
    return after.match([itself], part.most_turn, part.shown.slack).flaw < part.shown.flaw


def labelled(layout: Layout, pair: Pair, place: str, wanted: str, found: Found) -> Found:
    """With what the recorded failures have to say."""
    passed = found.what == SEATED
    alike = [f for f in layout.failures if f.kind == ("" if passed else found.what)]
    alike = [f for f in alike if f.part == wanted] or ([] if passed else alike)
    if not alike:
        return found
    close, part = layout.change_at(place, pair), layout.parts[wanted]
    match = close.match([failure.look for failure in alike], part.most_turn)
    category = next(failure.category for failure in alike if failure.look is match.look)
    if not passed:
        return replace(found, category=category)
    good = part.match(close)
    away = np.linalg.norm(match.centre - match.look.centre) / match.look.size
    nearer = (good.flaw + part.offset(good, place)) / (match.flaw + away + 1e-6)
    if nearer * _CLEARLY < 1:
        return found
    return replace(found, what="like_failure", category=category, deviation=nearer * _CLEARLY)


def _likely(layout: Layout, close: CloseUp, keys: list[str]) -> list[tuple[str, Match]]:
    """Of these parts, the few that fit best, the best first."""
    parts = layout.parts
    if len(keys) > _RIVALS:
        firsts = close.costs([parts[key].looks[0] for key in keys], np.eye(3))
        keys = [keys[n] for n in np.argsort([cost for cost, _ in firsts])[:_RIVALS]]
    matches = [(key, parts[key].match(close)) for key in keys]
    return sorted(matches, key=lambda pair: pair[1].error)


def _differs(close: CloseUp, match: Match) -> bool:
    """Whether what arrived has another colour than the part, however it lies."""
    arrived = grown(match.mask, 2) & (close.new > close.new[grown(match.mask, 2)].max() / 3)
    if not arrived.any():
        return False
    known = np.median(match.look.tones[match.look.mask].astype(np.float32), axis=0)
    apart = np.median(close.tones[arrived], axis=0) - known
    return bool(length(apart - 0.7 * apart.mean()) > _OTHER_COLOUR)
