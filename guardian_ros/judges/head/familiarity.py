"""Whether a frame is like those that a camera showed in teaching."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from guardian_ros.runtimes.export.checkpoint import Floats

_KEPT = 128
_MARGIN = 1.5
_LEAST_LIMIT = 0.05  # Scenes that never vary must not make sensor noise unfamiliar.


@dataclass(frozen=True)
class Familiarity:
    """A frame's gist is its mean feature.

    Attributes:
        gists: Of some taught frames, shape (views, kept, features).
        spread: Each feature's usual size, by which gists are divided.
        limits: For each view, the cosine distance to the nearest gist past which a frame is new.
    """

    gists: Floats
    spread: Floats
    limits: Floats

    @classmethod
    def learn(cls, gists: Floats, groups: Sequence[str], seed: int) -> Familiarity:
        """From (frames, views, features). A limit is set by how far other scenes' frames lie."""
        spread = np.sqrt(np.square(gists).mean(axis=(0, 1))) + 1e-6
        kept = np.random.default_rng(seed).permutation(len(gists))[:_KEPT]
        names = np.array(groups)
        own = names[:, None] == names[kept]
        limits = []
        for view in (gists / spread).transpose(1, 0, 2):
            nearest = np.where(own, np.inf, cdist(view, view[kept], "cosine")).min(axis=1)
            usual = np.quantile([0.0, *nearest[np.isfinite(nearest)]], 0.99)
            limits.append(max(_MARGIN * usual, _LEAST_LIMIT))
        return cls(gists[kept].transpose(1, 0, 2), spread, np.array(limits, np.float32))

    def strangeness(self, view: int, gist: Floats) -> float:
        """Above 1 for a frame that is unlike what was taught."""
        distances = cdist([gist / self.spread], self.gists[view] / self.spread, "cosine")
        return float(distances.min() / self.limits[view])
