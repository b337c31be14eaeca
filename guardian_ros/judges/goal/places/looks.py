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
    Array,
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

PART: Final = 32
"""The pixels that the longest part spans in a close-up."""
SIDE: Final = 72
"""Of a close-up."""
CENTRE: Final = np.full(2, (SIDE - 1) / 2)

LEAST_SLACK: Final = 0.5
"""By how many pixels an edge may always be out of place."""

_REACH = 16
_REFINED = 2
_TURN_STEP = np.radians(14)
_BENT, _BENT_ELSEWHERE = 0.04, 0.12  # How far a look may be zoomed or skewed.
_SHADE, _TINT = 0.2, 0.06  # By how much a part's lightness, and each colour, may differ.
_HALO = 5
_PALETTE = 48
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
    tones: Array
    mask: Mask

    @functools.cached_property
    def centre(self) -> Array:
        return middle(self.mask)

    @functools.cached_property
    def size(self) -> float:
        """The side of a square of its area."""
        return float(np.sqrt(self.mask.sum()))

    @functools.cached_property
    def spectra(self) -> Array:
        """For `CloseUp.costs`."""
        own = self.tones.astype(np.float32).transpose(2, 0, 1)
        return _spectra(self.mask * np.array([np.ones(own.shape[1:]), *own, (own**2).sum(axis=0)]))


@dataclass(frozen=True, eq=False)
class Match:
    """Attributes:
    centre, mask: Where the part is in the close-up.
    flaw: How much the spot that fits worst differs.
    error: How much all of it differs, with the least slack.
    """

    look: Look
    centre: Array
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
    tones: Array
    unshaded: Sequence[Array]
    new: Array
    clear: Mask

    def match(self, looks: Sequence[Look], most_turn: float, slack: float = LEAST_SLACK) -> Match:
        """The best, if the part may be turned by so many radians, and its edges be `slack` off."""
        steps = int(most_turn / _TURN_STEP)
        tried = []
        for turn in np.arange(-steps, steps + 1) * _TURN_STEP:
            turning = _about(CENTRE, turn)
            tried += [
                (cost, look, turning @ shifted(shift))
                for look, (cost, shift) in zip(looks, self.costs(looks, turning), strict=True)
            ]
        best = sorted(tried, key=lambda one: one[0])[:_REFINED]
        matches = [self._fitted(look, guess, most_turn, slack) for _, look, guess in best]
        return min(matches, key=lambda match: match.flaw)

    def costs(self, looks: Sequence[Look], turning: Array) -> list[tuple[float, Array]]:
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

    def _fitted(self, look: Look, guess: Array, most_turn: float, slack: float) -> Match:
        skewed = look.place != self.place  # A tall part leans away from the picture's middle.
        most = _BENT_ELSEWHERE if skewed else _BENT

        def bounded(transform: Array) -> Array:
            (a, b), (c, d) = transform[:2, :2]
            turn = np.arctan2(b - c, a + d)
            bend = np.eye(3)
            bend[:2, :2] += (_about(CENTRE, -turn)[:2, :2] @ transform[:2, :2] - np.eye(2)).clip(
                -most, most
            )
            turning = _about(np.zeros(2), np.clip(turn, -most_turn, most_turn))
            return shifted(moved(look.centre, transform)) @ turning @ bend @ shifted(-look.centre)

        known = look.tones.astype(np.float32)
        weights = look.mask * warped(self.clear, guess, (SIDE, SIDE))
        transform = refined(
            known, weights, self.tones, guess, spread=0.2, skewed=skewed, bounded=bounded
        )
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

        def errors(slack: float) -> Array:
            """A part's rim is blended with whatever is behind it, so there either will do."""
            own, rim = length(excess(seen, expected, slack)), int(np.ceil(slack))
            core = ~grown(~mask, rim + 1)
            near = grown(mask, rim)
            found = np.where(near, np.minimum(own, self.new), self.new)
            if slack > LEAST_SLACK:  # From another place, a side may show that the look hides.
                edge, palette = near & ~core, known[look.mask][:: 1 + look.mask.sum() // _PALETTE]
                unlike = length(seen[edge][:, None] - palette).min(axis=1)
                found[edge] = np.minimum(found[edge], unlike)
            return np.where(core, own, found) * (grown(mask, _HALO + rim) & self.clear)

        strict = errors(LEAST_SLACK)
        spots = ndimage.uniform_filter(errors(slack) if slack > LEAST_SLACK else strict, _SPOT)
        return Match(
            look,
            moved(look.centre, transform),
            mask,
            float(spots.max()),
            float(np.sqrt(np.square(strict).sum()) / PART),
        )


def _spectra(pictures: Array) -> Array:
    return fft.rfft2(pictures.astype(np.float32))


def _about(centre: Array, turn: float) -> Array:
    cosine, sine = np.cos(turn), np.sin(turn)
    turning = np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])
    return shifted(centre) @ turning @ shifted(-centre)
