"""What a part looks like in its place, and how well a close-up of a place shows it.

A close-up is a square of tones around a place, at one scale for all places. What is expected of it
is a demonstration's part, pasted on what was there before.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np
from scipy import fft, ndimage

from guardian_ros.judges.goal.places.pictures import (
    excess,
    grown,
    length,
    middle,
    moved,
    shifted,
    warped,
)
from guardian_ros.judges.goal.places.registration import refined
from guardian_ros.judges.goal.seeing.appearance import Mask
from guardian_ros.runtimes.export.checkpoint import Floats

PART: Final = 32
"""The pixels that the longest part spans in a close-up."""
SIDE: Final = 72
"""Of a close-up."""
CENTRE: Final = np.full(2, (SIDE - 1) / 2)

_REACH = 16
_REFINED = 2
_TURN_STEP = np.radians(14)
_ZOOM, _ZOOM_ELSEWHERE = 0.04, 0.12
_SHADE, _TINT = 0.2, 0.06  # By how much a part's lightness, and each colour, may differ.
_HALO = 5
_SPOT = 5  # The side of the smallest difference that counts in full.


@dataclass(frozen=True, eq=False)
class Look:
    """A part in one example.

    Attributes:
        id, picture, box: The example's id, its last frame's file, and the part's box in that.
        tones, mask: The close-up, and the part's pixels in it.
    """

    id: str
    picture: str
    box: Sequence[float]
    place: str
    tones: Floats
    mask: Mask

    @functools.cached_property
    def centre(self) -> Floats:
        return middle(self.mask)

    @functools.cached_property
    def size(self) -> float:
        """The side of a square of its area."""
        return float(np.sqrt(self.mask.sum()))

    @functools.cached_property
    def spectra(self) -> Floats:
        """For `CloseUp.costs`."""
        own = self.tones.astype(np.float32).transpose(2, 0, 1)
        return _spectra(self.mask * np.array([np.ones(own.shape[1:]), *own, (own**2).sum(axis=0)]))


@dataclass(frozen=True, eq=False)
class Match:
    """Attributes:
    centre, mask: Where the part is in the close-up.
    flaw: How much the spot that fits worst differs.
    error: How much all of it differs.
    """

    look: Look
    centre: Floats
    mask: Mask
    flaw: float
    error: float


@dataclass(frozen=True, eq=False)
class CloseUp:
    """Attributes:
    unshaded: What its tones may be, where a shadow falls across it.
    new: How much each pixel differs from what was there without a part.
    clear: The pixels that no neighbour hides.
    """

    place: str
    tones: Floats
    unshaded: Sequence[Floats]
    new: Floats
    clear: Mask

    def match(self, looks: Sequence[Look], most_turn: float) -> Match:
        """The best, if the part may be turned by this many radians."""
        steps = int(most_turn / _TURN_STEP)
        tried = []
        for turn in np.arange(-steps, steps + 1) * _TURN_STEP:
            turning = _about(CENTRE, turn, 1.0)
            tried += [
                (cost, look, turning @ shifted(shift))
                for look, (cost, shift) in zip(looks, self.costs(looks, turning), strict=True)
            ]
        best = sorted(tried, key=lambda one: one[0])[:_REFINED]
        matches = [self._fitted(look, guess, most_turn) for _, look, guess in best]
        return min(matches, key=lambda match: match.flaw)

    def costs(self, looks: Sequence[Look], turning: Floats) -> list[tuple[float, Floats]]:
        """For each, the least squared error that pasting it adds, and its shift there."""
        own, new, clear = (
            warped(one, turning, (SIDE, SIDE)) for one in (self.tones, self.new, self.clear)
        )
        own = own.transpose(2, 0, 1)
        terms = clear * np.array([(own**2).sum(axis=0) - 3 * new**2, *(-2 * own), new * 0 + 1])
        spectra, found = _spectra(terms), []
        for look in looks:
            costs = fft.irfft2((spectra * look.spectra.conj()).sum(axis=0), (SIDE, SIDE))
            near = np.roll(costs, (_REACH, _REACH), (0, 1))[: 2 * _REACH + 1, : 2 * _REACH + 1]
            shift = np.array(np.unravel_index(near.argmin(), near.shape)) - _REACH
            found.append((float(near.min()), shift))
        return found

    def _fitted(self, look: Look, guess: Floats, most_turn: float) -> Match:
        most_zoom = _ZOOM if look.place == self.place else _ZOOM_ELSEWHERE

        def bounded(transform: Floats) -> Floats:
            cosine, sine = transform[0, :2]
            turn = np.clip(np.arctan2(sine, cosine), -most_turn, most_turn)
            zoom = np.clip(np.hypot(sine, cosine), 1 - most_zoom, 1 + most_zoom)
            shift = moved(look.centre, transform) - look.centre
            return shifted(shift) @ _about(look.centre, turn, zoom)

        known = look.tones.astype(np.float32)
        weights = look.mask * warped(self.clear, guess, (SIDE, SIDE))
        transform = refined(known, weights, self.tones, guess, spread=0.2, bounded=bounded)
        back = np.linalg.inv(transform)
        expected, mask = warped(known, back, (SIDE, SIDE)), warped(look.mask, back, (SIDE, SIDE))
        mask = mask > 0.5
        seen = self.tones
        for other in self.unshaded:
            nearer = length(other - expected) < length(seen - expected)
            seen = np.where(nearer[..., None], other, seen)
        if (inside := mask & self.clear).any():
            offsets = np.median((seen - expected)[inside], axis=0)
            shade = offsets.mean().clip(-_SHADE, _SHADE)
            expected += shade + (offsets - shade).clip(-_TINT, _TINT)
        errors = length(excess(seen, expected, slack=0.5))
        # A part's rim is blended with whatever is behind it, so there either will do.
        core = ndimage.minimum_filter(mask, 5)
        either = np.minimum(errors, self.new)
        errors = np.where(core, errors, np.where(grown(mask, 1), either, self.new))
        errors = errors * (grown(mask, _HALO) & self.clear)
        return Match(
            look,
            moved(look.centre, transform),
            mask,
            float(ndimage.uniform_filter(errors, _SPOT).max()),
            float(np.sqrt(np.square(errors).sum()) / PART),
        )


def _spectra(pictures: Floats) -> Floats:
    return fft.rfft2(pictures.astype(np.float32))


def _about(centre: Floats, turn: float, zoom: float) -> Floats:
    cosine, sine = zoom * np.cos(turn), zoom * np.sin(turn)
    turning = np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])
    return shifted(centre) @ turning @ shifted(-centre)
