"""Demonstrations' end frames, which show a model what success looks like."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from guardian_ros.core.errors import InputError
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.question import Question
from guardian_ros.episodes.kept import stored
from guardian_ros.judges.manifest import TASKS, Manifest

_THUMBNAIL = (32, 24)
_MOST = 100  # Of a task's successes, the newest.


@dataclass(frozen=True, eq=False)
class Ending:
    """How one demonstration ended: its id, and a frame for each of a question's views by name."""

    demonstration: str
    frames: Mapping[str, Pixels]


class References:
    """The pictures that a judge taught from demonstrations keeps.

    Attributes:
        digest: Differs whenever the pictures do.

    Raises:
        InputError: The judge was taught in another way.
    """

    def __init__(self, taught: Manifest) -> None:
        if not (taught.tasks and taught.cameras):
            raise InputError(
                f"reference_from needs a judge that keeps its demonstrations, and {taught.folder} "
                "does not. Teach one with `guardian teach --demos`."
            )
        self.digest, self._cameras = taught.digest, list(taught.cameras)
        self._instructions = taught.instructions
        self._kept = {}
        for key in taught.tasks:
            folder = taught.folder / TASKS / key
            tested = json.loads((folder / "validation.json").read_bytes())
            suspects = {suspect["id"] for suspect in tested["suspects"]}
            good = [e for e in stored(folder).values() if e.success and e.id not in suspects]
            ends = [[_small(view.frames[-1].read()) for view in e.views] for e in good[-_MOST:]]
            self._kept[key] = (good[-_MOST:], np.array(ends))

    def nearest(self, question: Question) -> Ending | None:
        """The demonstration that looks most like the start; None if nothing taught fits.

        The end frames play no part, so the choice can be made while the robot moves, and does
        not favour whatever the robot did.
        """
        key = None if question.plan else self._instructions.find(question.subtask)
        views = {self._cameras.index(v.name): v for v in question.views if v.name in self._cameras}
        if not views and len(question.views) == len(self._cameras):  # A video's view has no name.
            views = dict(enumerate(question.views))
        if not key or not views:
            return None
        episodes, ends = self._kept[key]
        starts = np.array([_small(view.start) for view in views.values()])
        best = episodes[np.abs(ends[:, list(views)] - starts).sum(axis=(1, 2, 3, 4)).argmin()]
        return Ending(best.id, {v.name: best.views[n].frames[-1].read() for n, v in views.items()})


def _small(frame: Pixels) -> NDArray[np.int16]:
    return np.asarray(Image.fromarray(frame).resize(_THUMBNAIL, Image.Resampling.BOX), np.int16)
