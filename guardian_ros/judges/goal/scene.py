"""Whether a camera still shows the scene of the examples, and what changed if not."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from guardian_ros.core.pixels import Pixels
from guardian_ros.judges.goal.memory import Memory
from guardian_ros.judges.goal.seeing.alignment import UNMOVED, likeness, movement, resampled
from guardian_ros.judges.goal.seeing.appearance import colour_map
from guardian_ros.judges.goal.seeing.camera import Camera, Framing
from guardian_ros.judges.goal.seeing.patches import Patches
from guardian_ros.judges.goal.seeing.seen import Condition
from guardian_ros.runtimes.export.checkpoint import Floats

_NEW_PATCH = 0.85  # Noise and compression do not move a patch this far.
_MOST_NEW = 0.2  # Of the patches. A stray object takes far fewer.
_MOST_NOVELTY = 0.65
_NOVELTY_MARGIN = 0.2
_LEAST_FIT = 0.2  # Of the usual fit.
_MOST_MOVE = 0.15
_MOST_GAIN = 2.5
_GREY = 0.01  # Of the most vivid colours.
_THUMBNAIL, _CLEARLY_NEARER = 16, 0.7
_SAMPLED = 128
_QUANTILES = np.linspace(0.02, 0.98, 25)


@dataclass(frozen=True, eq=False)
class Novelty:
    """How unlike the examples' frames one frame is.

    Attributes:
        distances: From each of its patches to the nearest of theirs.
    """

    distances: Floats
    places: Floats

    @classmethod
    def of(cls, shapes: Patches, memory: Memory) -> "Novelty":
        known = (e.patches["shape"] for e in (*memory.ends, *memory.starts))
        return cls(shapes.apart_from_all(known), shapes.places)

    @property
    def level(self) -> float:
        """The median patch's distance. Noise, blur and compression raise it."""
        return float(np.median(self.distances))

    @property
    def peak(self) -> float:
        return float(np.quantile(self.distances, 0.97))

    @property
    def share(self) -> float:
        """Of the patches, those that are like nothing seen."""
        return float(np.mean(self.distances > _NEW_PATCH))


@dataclass(frozen=True, eq=False)
class Scene:
    """What one camera usually shows.

    Attributes:
        usual_level, usual_peak, usual_share: The novelty of a start that the memory lacks.
        usual_fit: How well a success's start fits the camera's reference.
    """

    usual_level: float
    usual_peak: float
    usual_share: float
    usual_fit: float

    def is_other(self, novelty: Novelty) -> bool:
        """Whether most of the picture is unlike the examples."""
        return novelty.level > max(_MOST_NOVELTY, self.usual_level + _NOVELTY_MARGIN)

    def condition(
        self, camera: Camera, start: Pixels, framing: Framing, novelty: Novelty
    ) -> Condition:
        excess = float(np.clip(novelty.level - self.usual_level, 0, _NOVELTY_MARGIN))
        other = self.is_other(novelty)
        if not (other and novelty.share > _MOST_NEW) and (fault := _colours(camera, start)):
            return Condition(excess, fault, blinding=True)
        change = self._change(camera, start, framing, novelty)
        unusual = (novelty.distances - self.usual_peak).clip(0) * camera.fixed
        new = novelty.places[novelty.distances > _NEW_PATCH]
        return Condition(excess, change, camera.fixed and other, unusual, new)

    def _change(self, camera: Camera, start: Pixels, framing: Framing, novelty: Novelty) -> str:
        brightness = 1 / float(framing.gain.mean())
        if self.is_other(novelty) and novelty.share > _MOST_NEW:
            return "most of the picture is unlike the demonstrations"
        if not 1 / _MOST_GAIN < brightness < _MOST_GAIN:
            return f"the picture is much {'darker' if brightness < 1 else 'brighter'}"
        if novelty.share > self.usual_share + _MOST_NEW:
            return f"{novelty.share:.0%} of the picture shows something new"
        if (moved := movement(framing.transform)) > _MOST_MOVE:
            return f"the camera has moved by {moved:.0%} of its picture"
        fit = likeness(camera.reference, start, framing.transform) if camera.fixed else 0.0
        if fit < _LEAST_FIT * self.usual_fit:
            return "the camera has moved, or the background is another"
        return "most of the picture looks different" if self.is_other(novelty) else ""


def swapped(cameras: Sequence[Camera], starts: Sequence[Pixels]) -> tuple[int, int] | None:
    """Two cameras each of whose frames is far more like the other's reference than its own."""
    for pair in itertools.combinations(range(len(cameras)), 2):
        then = np.array([resampled(cameras[n].reference, UNMOVED, _THUMBNAIL) for n in pair], float)
        now = np.array([resampled(starts[n], UNMOVED, _THUMBNAIL) for n in pair], float)
        straight, crossed = (np.abs(then - own).mean(axis=(1, 2, 3)) for own in (now, now[::-1]))
        if (crossed < _CLEARLY_NEARER * straight).all():
            return pair
    return None


def _palette(frame: Pixels) -> Floats:
    """How its two axes of colour are spread, wherever things lie: shape (quantiles, 2)."""
    colours = colour_map(frame, np.ones(3, np.float32))[::2, ::2, :2].reshape(-1, 2)
    return np.quantile(colours, _QUANTILES, axis=0)


def _colours(camera: Camera, start: Pixels) -> str:
    """What a driver or an encoding has done to them. New light shifts them all alike."""
    start = start[:: 1 + len(start) // _SAMPLED, :: 1 + start.shape[1] // _SAMPLED]
    then, now = _palette(camera.reference), _palette(start)
    if np.ptp(start, axis=2).max() <= 2 and np.abs(then).max() > 3 * _GREY:
        return "the picture has turned grey"
    misses = np.array([now, _palette(start[..., ::-1])]) - then
    errors, spreads = np.abs(misses).mean(axis=(1, 2)), misses.std(axis=1).mean(axis=1)
    if errors[1] < errors[0] / 3 and errors[0] > _GREY and spreads[1] < spreads[0]:
        return "red and blue are swapped, as when rgb8 is sent as bgr8"
    return ""
