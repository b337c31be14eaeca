"""Learns the fixture and its places from the demonstrations' arrivals."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage, spatial

from guardian_ros.core.timeline import View
from guardian_ros.judges.goal.places.changes import Change
from guardian_ros.judges.goal.places.fixture import Fixture, Pair
from guardian_ros.judges.goal.places.layout import Place
from guardian_ros.judges.goal.places.looks import CENTRE, PART, SIDE
from guardian_ros.judges.goal.places.pictures import (
    FAINT,
    Array,
    excess,
    grown,
    length,
    middle,
    resized,
    shifted,
    tones,
    warped,
)
from guardian_ros.judges.goal.places.registration import coloured_edges, edges, located
from guardian_ros.judges.goal.seeing.appearance import Mask

_AROUND = 2.0  # How many parts' lengths around the places the fixture is known by.
_ROUNDS = 3
_UNSTEADY = 0.03
_ALIKE = 0.6
_ZOOMS, _MOST_ZOOM = (1.0, 0.88, 1.14, 0.77, 1.3), 1.5
_MOST_HOLDER = 0.5  # Of the picture. A larger surface is the table.
_OF_CONTRAST = 0.3


def extent(change: Change) -> float:
    return float(np.ptp(change.points, axis=0).max() + 1)


def learn_fixture(
    views: Sequence[View], moves: Sequence[Array], arrived: Sequence[Change], ignored: Mask
) -> Fixture:
    """From some demonstrations, each with its camera's move, and all the arrivals."""
    shape, span = ignored.shape, float(np.median([extent(change) for change in arrived]))
    centres = np.zeros(shape, bool)
    centres[tuple(np.array([change.centre for change in arrived], int).T)] = True
    near = np.exp(-np.square(ndimage.distance_transform_edt(~centres) / (_AROUND * span)))
    window = ndimage.find_objects((near > np.exp(-1.5)).astype(int))[0]
    near, corner = (near * ~ignored)[window].astype(np.float32), [s.start for s in window]
    starts = [resized(view.start, shape) for view in views]
    seen = [edges(tones(start)) for start in starts]
    ends = [edges(tones(resized(view.frames[-1].read(), shape))) for view in views]
    first = warped(seen[0], moves[0] @ shifted(corner), near.shape)
    fixture, moves = Fixture(tones(starts[0]), first, near, corner, round(span)), [*moves]
    for _ in range(_ROUNDS):
        sights = [fixture.sight(*each) for each in zip(starts, seen, moves, strict=True)]
        usual = np.linalg.inv(np.median([sight.transform for sight in sights], axis=0))
        moves = [sight.transform @ usual for sight in sights]  # The reference is the usual pose.
        cut = np.array(
            [
                warped(own, move @ shifted(corner), near.shape)
                for own, move in zip([*seen, *ends], moves * 2, strict=True)
            ]
        )
        steady = _UNSTEADY / (_UNSTEADY + ndimage.uniform_filter(cut.var(axis=0), 3))
        fixture = replace(fixture, pattern=cut.mean(axis=0), weights=near * steady)
    aligned = [warped(start, move, shape) for start, move in zip(starts, moves, strict=True)]
    typical = aligned[int(np.argsort([own.mean() for own in aligned])[len(aligned) // 2])]
    reference = np.median([tones(own, tones(typical)) for own in aligned], axis=0)
    fits = [fixture.sight(*each).fit for each in zip(starts, seen, moves, strict=True)]
    usual_fit = max(float(np.median(fits)), 0.1)
    return replace(fixture, reference=reference.astype(np.float32), usual_fit=usual_fit)


def learn_places(
    pairs: Mapping[str, Sequence[Pair]], centres: Mapping[str, Array], span: float
) -> dict[str, Place]:
    """With no names yet. Places that look alike get close-ups that agree, in perspective too.

    Args:
        pairs, centres: Each place's demonstrations, and about where their parts arrived.
        span: The longest part's length.
    """
    places: dict[str, Place] = {}
    for key, own in pairs.items():
        place = _place(own, shifted(centres[key], span / PART) @ shifted(-CENTRE))
        for _ in range(2):  # The fixture was not yet in its usual pose when the centre was found.
            place = _place(own, place.transform @ shifted(middle(place.footprint) - CENTRE))
        if places:
            like = min(places.values(), key=lambda p: _distance(p, place))
            if (move := _agreement(like, place)) is not None:
                place = _place(own, place.transform @ move)
        places[key] = place
    return places


def arrival_in(new: Array) -> Mask:
    """The part's pixels in a close-up, given how much each has changed."""
    central = np.linalg.norm(np.indices(new.shape).T - CENTRE, axis=2) < PART / 2
    changed = new > max(FAINT, _OF_CONTRAST * np.quantile(new[central], 0.9))
    changed = grown(ndimage.minimum_filter(changed, 2), 1) & changed
    labels = ndimage.label(grown(changed, 2))[0]
    counts = np.bincount(labels[central & changed], minlength=2)
    own = changed & (labels == counts[1:].argmax() + 1)
    return own | (ndimage.binary_fill_holes(own) & (new > FAINT / 2))


def holder_of(reference: Array, places: Mask, size: float) -> Mask:
    """The surface that the places are in, such as a tray, with all that it encloses."""
    ring = grown(places, 0.3 * size) & ~grown(places, 0.05 * size)
    colours = reference[ring][:: max(1, ring.sum() // 40)]
    like = np.mean([length(reference - colour) < FAINT for colour in colours], axis=0) > 0.1
    labels = ndimage.label(grown(like, 1))[0]
    surface = np.isin(labels, labels[ring & like]) & like
    holder = _hull(surface | grown(places, 0.4 * size))
    return holder if holder.mean() < _MOST_HOLDER else _hull(grown(places, _AROUND * size))


def _place(pairs: Sequence[Pair], transform: Array) -> Place:
    starts = [warped(pair.start, transform, (SIDE, SIDE)) for pair in pairs]
    empty, masks = np.median(starts, axis=0), []
    for pair, start in zip(pairs, starts, strict=True):
        end = warped(pair.end, transform, (SIDE, SIDE))
        masks.append(arrival_in(np.minimum(*(length(excess(end, t, 0.5)) for t in (start, empty)))))
    footprint = np.mean(masks, axis=0) > 0.25
    footprint[tuple(CENTRE.astype(int))] |= not footprint.any()
    return Place("", transform, empty.astype(np.float16), footprint)


def _agreement(like: Place, place: Place) -> Array | None:
    """The transform from one's close-up to the other's, if they look alike when empty."""
    # Only the place itself, since what is beyond it differs between the fixture's edge and middle.
    weights = ndimage.gaussian_filter(grown(like.footprint, 2).astype(np.float32), 1.5)
    sharp = [coloured_edges(own.empty) for own in (like, place)]
    soft = [ndimage.gaussian_filter(own, (1.5, 1.5, 0)) for own in sharp]
    tried = []
    for zoom in _ZOOMS:
        move = shifted(CENTRE) @ np.diag([zoom, zoom, 1]) @ shifted(-CENTRE)
        for (pattern, seen), reach in ((soft, PART // 3), (soft, 0), (sharp, 0)):
            move, fit = located(pattern, weights, seen, move, reach, skewed=True)
        if np.abs(np.log(np.linalg.svd(move[:2, :2])[1])).max() < np.log(_MOST_ZOOM):
            tried.append((fit, move))
    fit, move = max(tried, key=lambda one: one[0], default=(0, np.eye(3)))
    return move if fit > _ALIKE else None


def _distance(one: Place, other: Place) -> float:
    return float(np.linalg.norm(one.transform[:2, 2] - other.transform[:2, 2]))


def _hull(mask: Mask) -> Mask:
    points = np.argwhere(mask & ~ndimage.minimum_filter(mask, 3, mode="constant"))
    corners = points[spatial.ConvexHull(points).vertices][:, ::-1]
    drawn = Image.new("1", mask.shape[::-1])
    ImageDraw.Draw(drawn).polygon(corners.ravel().tolist(), fill=1)
    return np.asarray(drawn, bool) | mask
