"""Decision trees as plain arrays, so that a judge holds no pickle."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from guardian_ros.core.timeline.signal import Numbers


@dataclass(frozen=True, eq=False)
class Forest:
    """Every tree's nodes in one list. A leaf is its own child.

    Attributes:
        children: Shape (nodes, 2): the next if `feature` is at most `threshold`, and if not.
        success: The share of successes at each node.
    """

    roots: NDArray[np.int64]
    children: NDArray[np.int64]
    feature: NDArray[np.int64]
    threshold: Numbers
    success: Numbers

    def predict(self, features: Numbers) -> tuple[float, Numbers]:
        """P(success), and how much each feature added to it."""
        nodes, effects = self.roots, np.zeros(len(features))
        while True:
            used = self.feature[nodes]
            after = self.children[nodes, (features[used] > self.threshold[nodes]).astype(int)]
            if (after == nodes).all():
                return float(self.success[nodes].mean()), effects / len(nodes)
            np.add.at(effects, used, self.success[after] - self.success[nodes])
            nodes = after
