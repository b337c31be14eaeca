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
        for key in taught.details["tasks"]:
            folder = taught.folder / TASKS / key
            tested = json.loads((folder / "validation.json").read_bytes())
            suspects = {suspect["id"] for suspect in tested["suspects"]}
            kept = [e for e in stored(folder).values() if e.success and e.id not in suspects][
                -_MOST:
            ]
            paths = [[view.files[-1] for view in episode.views] for episode in kept]
            small = np.array([[_small(Image.open(path)) for path in views] for views in paths])
            self._kept[key] = ([episode.id for episode in kept], paths, small)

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
        ids, paths, small = self._kept[key]
        starts = np.array([_small(Image.fromarray(view.start)) for view in views.values()])
        best = int(np.abs(small[:, list(views)] - starts).sum(axis=(1, 2, 3, 4)).argmin())
        frames = {
            view.name: np.asarray(Image.open(paths[best][n]).convert("RGB"))
            for n, view in views.items()
        }
        return Ending(ids[best], frames)


def _small(image: Image.Image) -> NDArray[np.int16]:
    return np.asarray(image.convert("RGB").resize(_THUMBNAIL, Image.Resampling.BOX), np.int16)
