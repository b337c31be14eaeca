"""The cues: each measures one way in which an attempt's end can differ from the demonstrations'.

A cue's score is low for an end like theirs. Places are (x, y) in fractions of the judged picture.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Final

import numpy as np
from numpy.typing import NDArray

from guardian_ros.judges.goal.appearance import MAP_SIDE, Appearance, Aspect, distances, nearest
from guardian_ros.runtimes.export.checkpoint import Floats

WORST_PATCHES: Final = 4
ODD_PATCHES: Final = 8

_SAME_PLACE = 0.1
_LEAST_REACH, _REACH_SPREADS = 0.125, 4
_PIXELS = MAP_SIDE**2
_LEAST_UNDONE = 0.25
_COLOUR_NOISE = 0.01


@dataclass(frozen=True, eq=False)
class Reading:
    """What a cue makes of one attempt.

    Attributes:
        places: What decided the score, in the attempt's end.
        shown: For each demonstration, the places in its end to compare them with, if they differ.
    """

    score: float
    places: Floats
    shown: Floats | None = None


class Cue(ABC):
    """One measurement, learned from the demonstrations.

    Attributes:
        least_spread: Successes are taken to vary this much, however alike those seen were.
        ceiling: No higher score may pass, since doing nothing would score little more.
    """

    least_spread: ClassVar[float]
    ceiling: ClassVar[float]

    @abstractmethod
    def read(self, start: Appearance, end: Appearance) -> Reading: ...


@dataclass(frozen=True, eq=False)
class Missing(Cue):
    """Does the end have the landmarks: patches that the demonstrations' ends have and starts lack?

    The score is 0 if they are matched as well as usual, and 1 if no better than in a start.
    They are looked for as far from their places as the demonstrations suggest that they may lie.

    Attributes:
        landmarks: Shape (demonstrations, landmarks, channels).
        places: Where each was in its demonstration.
        present, absent: Each one's usual distance to a frame that has it, and to one that does not.
        variants: How many of the last demonstrations each show another right way to end.
    """

    least_spread = 0.03
    ceiling = 0.9

    aspect: Aspect
    landmarks: Floats
    places: Floats
    present: Floats
    absent: Floats
    variants: int

    def read(self, start: Appearance, end: Appearance) -> Reading:
        patches = end.patches(self.aspect)
        spread = float(self.places.mean(axis=1).std(axis=0).max())
        x, y = places_of(np.arange(len(patches)), len(patches)).T
        away = np.square(self.places[..., :1] - x) + np.square(self.places[..., 1:] - y)
        reach = _LEAST_REACH + _REACH_SPREADS * spread if spread < _SAME_PLACE else np.inf
        found, index = nearest(self.landmarks, patches, away > reach**2)
        lacking = (found - self.present) / (self.absent - self.present)
        lacking[~end.shows(self.places)] = 0
        worst = np.argsort(lacking, axis=1)[:, -WORST_PATCHES:]
        each = np.take_along_axis(lacking, worst, axis=1).mean(axis=1)
        regular = len(each) - self.variants
        groups = [
            np.argsort(each[:regular])[: max(1, regular // 2)]
        ]  # The half that is most alike.
        groups += [np.array([variant]) for variant in range(regular, len(each))]
        closest = min(groups, key=lambda group: each[group].mean())
        shown = np.take_along_axis(self.places, worst[..., None], axis=1)
        if spread < _SAME_PLACE:
            places = shown[closest]
        else:  # The goal may be anywhere, so point at what comes closest to it.
            places = places_of(np.take_along_axis(index, worst, axis=1)[closest], len(patches))
        return Reading(float(each[closest].mean()), places.reshape(-1, 2), shown)


@dataclass(frozen=True, eq=False)
class Unexpected(Cue):
    """Does the end have patches that are in no demonstration's end, and that the attempt made?

    What was already in the attempt's start, such as a stray object, does not count.
    """

    least_spread = 0.015
    ceiling = 2.0  # No two patches are further apart.

    memory: Floats

    def read(self, start: Appearance, end: Appearance) -> Reading:
        odd = np.minimum(distances(end.shape, self.memory), distances(end.shape, start.shape))
        odd[~end.shows(places_of(np.arange(len(odd)), len(odd)))] = 0
        worst = np.argsort(odd)[-ODD_PATCHES:]
        return Reading(float(odd[worst].mean()), places_of(worst, len(odd)))


@dataclass(frozen=True, eq=False)
class Unchanged(Cue):
    """Did each small spot change as in every demonstration, such as a lamp that lights?

    It is for fixed cameras, and finer than a patch. The score is that of the worst spot: 0 if it
    has the colour of the demonstrations' ends, and 1 if it has that of their starts.

    Attributes:
        pixels: The spots' pixels, as indices into the flattened colour map.
        spots: The number, from 0, of the spot that each pixel is in.
        before, after: Each pixel's usual colour at the start and at the end.
    """

    least_spread = 0.08
    ceiling = 0.6

    pixels: NDArray[np.int64]
    spots: NDArray[np.int64]
    before: Floats
    after: Floats

    def read(self, start: Appearance, end: Appearance) -> Reading:
        if not len(self.pixels):
            return Reading(0.0, np.empty((0, 2), np.float32))
        # Where the start was not as usual either, something is in the way.
        counted = (self.undone(start) > _LEAST_UNDONE) & end.shows(places_of(self.pixels, _PIXELS))
        sizes = np.maximum(np.bincount(self.spots, counted), np.bincount(self.spots) / 3)
        each = np.bincount(self.spots, self.undone(end) * counted) / sizes
        worst = self.pixels[self.spots == each.argmax()]
        return Reading(float(each.max()), places_of(worst, _PIXELS))

    def undone(self, frame: Appearance) -> Floats:
        """For each pixel, from 0 to 1. Its neighbours count too, since alignment is never exact."""
        padded = np.pad(frame.colour_map, ((1, 1), (1, 1), (0, 0)), "edge")
        rows, columns = np.divmod(self.pixels, MAP_SIDE)
        near = np.stack([padded[rows + y, columns + x] for y, x in np.ndindex(3, 3)])
        to_after = np.linalg.norm(near - self.after, axis=2).min(axis=0)
        to_before = np.linalg.norm(near - self.before, axis=2).min(axis=0)
        return (2 * to_after / (to_after + to_before + _COLOUR_NOISE) - 1).clip(0, 1)


def places_of(indices: NDArray[np.int64], patches: int) -> Floats:
    """The centres of patches on a square grid, shape (*indices.shape, 2)."""
    side = round(patches**0.5)
    rows, columns = np.divmod(indices, side)
    return (np.stack([columns, rows], axis=-1, dtype=np.float32) + 0.5) / side
