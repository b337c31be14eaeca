"""The tray or jig that holds the places. Frames are moved and relit until it is as it was."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from guardian_ros.core.pixels import Pixels
from guardian_ros.core.verdict import Region
from guardian_ros.judges.goal.places.pictures import (
    Array,
    colours,
    moved,
    resized,
    shifted,
    tones,
    warped,
)
from guardian_ros.judges.goal.places.registration import edges, located
from guardian_ros.judges.goal.seeing.alignment import UNMOVED, find_transform
from guardian_ros.judges.goal.seeing.appearance import Mask

_LEAST_FIT = 0.55  # Of the usual fit.
_FAIR_FIT, _SURE_FIT = 0.65, 0.9
_GREY, _SWAPPED = 2, 0.5
_STILL = 1.0  # Pixels.


@dataclass(frozen=True, eq=False)
class Sight:
    """One frame.

    Attributes:
        picture: At the fixture's size.
        transform: From the fixture's reference to the picture.
        fit: How well the fixture fits there. The usual is 1.
    """

    picture: Array
    transform: Array
    fit: float

    @property
    def found(self) -> bool:
        return self.fit >= _LEAST_FIT


@dataclass(frozen=True, eq=False)
class Pair:
    """The tones of two frames, in the place and the light of the fixture's reference.

    Attributes:
        unshifted: If the fixture moved between the two, the end with the start's transform.
        transform: From the reference to the end's picture.
        shown: The pixels that the camera still sees.
    """

    start: Array
    end: Array
    unshifted: Array | None
    transform: Array
    shown: Mask
    fit: float

    def region(self, view: str, mask: Mask, label: str) -> Region:
        """Around `mask`, in the end frame."""
        points = moved(np.argwhere(mask), self.transform)
        corners = np.array([points.min(axis=0) - 1, points.max(axis=0) + 2]) / mask.shape
        top, left, bottom, right = (round(float(edge), 3) for edge in corners.clip(0, 1).ravel())
        return Region(view, left, top, right, bottom, label)


@dataclass(frozen=True, eq=False)
class Fixture:
    """Attributes:
    reference: The tones of the usual start.
    pattern, weights: The edges around the places, and how steady each is.
    corner: Where the pattern's first pixel is in the reference.
    reach: How many pixels it is looked for from where it was.
    """

    reference: Array
    pattern: Array
    weights: Array
    corner: Sequence[int]
    reach: int
    usual_fit: float = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return self.reference.shape[:2]

    def see(self, frame: Pixels, guess: Array | None = None) -> Sight:
        picture = resized(frame, self.shape)
        seen = edges(tones(picture))
        sight = self.sight(picture, seen, np.eye(3) if guess is None else guess)
        if sight.fit < _SURE_FIT and guess is None:
            nudge = camera_move(self.reference, picture)
            sight = max(sight, self.sight(picture, seen, nudge), key=lambda own: own.fit)
        return sight

    def sight(self, picture: Array, seen: Array, guess: Array) -> Sight:
        """`seen` is the picture's edges."""
        corner = shifted(self.corner)
        transform, fit = located(self.pattern, self.weights, seen, guess @ corner, self.reach)
        return Sight(picture, transform @ np.linalg.inv(corner), fit / self.usual_fit)

    def pair(self, start: Sight, frame: Pixels | None = None) -> Pair:
        """With no `frame`, the start is the end too. An arm may hide the fixture in one of them."""
        end = start if frame is None else self.see(frame, start.transform if start.found else None)
        best = max(start, end, key=lambda own: own.fit)
        corners = self.corner + np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * self.pattern.shape
        slid = np.abs(moved(corners, start.transform) - moved(corners, end.transform)).mean()
        apart = slid > _STILL and min(start.fit, end.fit) > _FAIR_FIT
        first, last = (start.transform, end.transform) if apart else (best.transform,) * 2
        before = tones(warped(start.picture, first, self.shape), self.reference)

        def after(transform: Array) -> Array:
            return tones(warped(end.picture, transform, self.shape), before)

        rows, columns = moved(np.indices(self.shape).transpose(1, 2, 0), last).transpose(2, 0, 1)
        shown = (rows > -1) & (rows < self.shape[0]) & (columns > -1) & (columns < self.shape[1])
        ended = before if frame is None else after(last)
        fit = 0.0 if self._is_miscoloured(start) else best.fit
        return Pair(before, ended, after(first) if apart else None, last, shown, fit)

    def _is_miscoloured(self, sight: Sight) -> bool:
        """Whether a driver has made it grey, or swapped red and blue. Light does neither."""
        picture = warped(
            sight.picture, sight.transform @ shifted((0, 0), 4), np.add(self.shape, 3) // 4
        )
        usual = self.reference[::4, ::4]
        if np.ptp(picture, axis=2).max() <= _GREY:
            return bool(np.ptp(colours(usual), axis=2).max() > 5 * _GREY)
        then, now = (own[..., 0] - own[..., 2] for own in (usual, tones(picture)))
        then, now = then - np.median(then), now - np.median(now)
        return bool(np.abs(then + now).mean() < _SWAPPED * np.abs(then - now).mean())


def is_found(pair: Pair) -> bool:
    return pair.fit >= _LEAST_FIT


def camera_move(reference: Array, picture: Array) -> Array:
    """The transform from the tones `reference` to `picture`, by all that is in them."""
    then, now = (own.clip(0, 255).astype(np.uint8) for own in (colours(reference), picture))
    if (found := find_transform(then, now)) is UNMOVED:
        return np.eye(3)
    height, width = picture.shape[:2]
    fractions = np.array([[0, 1 / width, 0.5 / width], [1 / height, 0, 0.5 / height], [0, 0, 1]])
    return np.linalg.inv(fractions) @ found @ fractions
