"""Whether a frame is like those that a camera showed in teaching."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from guardian_ros.runtimes.export.checkpoint import Floats

_STORED_AS = ("gists", "spread", "limits")
_KEPT = 128
_MARGIN = 1.5
_LEAST_LIMIT = 0.05  # Scenes that never vary must not make sensor noise unfamiliar.


@dataclass(frozen=True)
class Familiarity:
    """Frames are compared by the mean of their patches' features.

    Attributes:
        mean_features: Of some taught frames, shape (views, kept, features).
        spread: Each feature's usual size, by which they are divided.
        limits: For each view, the cosine distance to the nearest one past which a frame is new.
    """

    mean_features: Floats
    spread: Floats
    limits: Floats

    @classmethod
    def learn(cls, mean_features: Floats, groups: Sequence[str], seed: int) -> Familiarity:
        """From (frames, views, features). A limit is set by how far other scenes' frames lie."""
        spread = np.sqrt(np.square(mean_features).mean(axis=(0, 1))) + 1e-6
        kept = np.random.default_rng(seed).permutation(len(mean_features))[:_KEPT]
        names = np.array(groups)
        own = names[:, None] == names[kept]
        limits = []
        for view in (mean_features / spread).transpose(1, 0, 2):
            nearest = np.where(own, np.inf, cdist(view, view[kept], "cosine")).min(axis=1)
            usual = np.quantile([0.0, *nearest[np.isfinite(nearest)]], 0.99)
            limits.append(max(_MARGIN * usual, _LEAST_LIMIT))
        return cls(mean_features[kept].transpose(1, 0, 2), spread, np.array(limits, np.float32))

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, Floats]) -> Familiarity:
        return cls(*(arrays[name] for name in _STORED_AS))

    def arrays(self) -> dict[str, Floats]:
        return dict(zip(_STORED_AS, vars(self).values(), strict=True))

    def distance(self, view: int, mean_feature: Floats) -> float:
        """Above 1 for a frame that is unlike what was taught."""
        distances = cdist(
            [mean_feature / self.spread], self.mean_features[view] / self.spread, "cosine"
        )
        return float(distances.min() / self.limits[view])
