"""Whether a camera still shows the scene of the demonstrations, and what changed if not."""

from dataclasses import dataclass

import numpy as np

from guardian_ros.judges.goal.alignment import movement
from guardian_ros.judges.goal.appearance import Appearance, distances
from guardian_ros.judges.goal.camera import Framing
from guardian_ros.judges.goal.cues import places_of
from guardian_ros.runtimes.export.checkpoint import Floats

_NEW_PATCH = 0.85  # Noise and compression do not move a patch this far.
_MOST_NEW = 0.2  # Of the patches. A stray object takes far fewer.
_MOST_NOVELTY = 0.58
_NOVELTY_MARGIN = 0.2
_LEAST_FIT = 0.2  # Of the usual fit.
_MOST_MOVE = 0.15
_MOST_GAIN = 2.5


@dataclass(frozen=True, eq=False)
class Novelty:
    """How unlike the demonstrations' frames one frame is.

    Attributes:
        level: The median patch's distance. Noise, blur and compression raise it.
        new: The places of the patches that are like nothing seen.
        share: Their share of the picture.
    """

    level: float
    new: Floats
    share: float

    @classmethod
    def of(cls, frame: Appearance, memory: Floats) -> "Novelty":
        places = places_of(np.arange(len(frame.shape)), len(frame.shape))
        shown = frame.shows(places)
        if not shown.any():
            return cls(2.0, places, 1.0)
        found = distances(frame.shape[shown], memory)
        new = found > _NEW_PATCH
        return cls(float(np.median(found)), places[shown][new], float(new.mean()))


@dataclass(frozen=True, eq=False)
class Scene:
    """What one camera usually shows.

    Attributes:
        memory: The patches of some demonstrations' starts and ends.
        usual_level, usual_share: The novelty of a demonstration's start that is left out of it.
        most_excess: The most novelty above the usual that is put down to a poor image.
        usual_fit: How well a demonstration's start fits the camera's reference.
    """

    memory: Floats
    usual_level: float
    usual_share: float
    most_excess: float
    usual_fit: float

    def excess(self, start: Novelty) -> float:
        return min(max(start.level - self.usual_level, 0.0), self.most_excess)

    def is_other(self, novelty: Novelty) -> bool:
        """Whether most of the picture is unlike the demonstrations."""
        return novelty.level > max(_MOST_NOVELTY, self.usual_level + _NOVELTY_MARGIN)

    def change(self, start: Novelty, framing: Framing, fit: float) -> str:
        """What has changed too much for a failure to be believed, or nothing."""
        brightness = 1 / float(framing.gain.mean())
        if self.is_other(start) and start.share > _MOST_NEW:
            return "most of the picture is unlike the demonstrations"
        if not 1 / _MOST_GAIN < brightness < _MOST_GAIN:
            return f"the picture is much {'darker' if brightness < 1 else 'brighter'}"
        if start.share > self.usual_share + _MOST_NEW:
            return f"{start.share:.0%} of the picture shows something new"
        if (moved := movement(framing.transform)) > _MOST_MOVE:
            return f"the camera has moved by {moved:.0%} of its picture"
        if fit < _LEAST_FIT * self.usual_fit:
            return "the camera has moved, or the background is another"
        if self.is_other(start):
            return "most of the picture looks different"
        return ""
