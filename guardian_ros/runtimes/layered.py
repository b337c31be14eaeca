"""Runs the 8-bit encoder on a CPU, a layer at a time.

Each thread takes some tokens through a whole layer, so threads meet only between layers, and pass
each other only keys and values. None of them spins, and work that a busy core has not begun is
done by another.

OpenVINO is not used, since it is a fifth faster with AVX-512 but half as fast with AVX2. Nor are
only the changed patches encoded: an arm changes half of them, and a small object was then lost.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from guardian_ros.core.stop import Stop
from guardian_ros.runtimes.export.checkpoint import Floats
from guardian_ros.runtimes.session import Session

_MOST_PARTS = 4  # Of a frame. With fewer tokens, a thread would mostly be reading weights.


@dataclass(eq=False)
class _Part:
    """Some of one frame's tokens.

    Attributes:
        shared: The whole frame's keys and values, for an even layer and for an odd one.
    """

    tokens: NDArray[np.intp]
    shared: Floats
    inputs: dict[str, Any]
    features: list[Floats] = field(default_factory=list)

    def advance(self, stage: Session, number: int, stop: Stop) -> None:
        found = stage.run(self.inputs, stop)
        if "features" in found:
            self.features.append(found["features"])
        if "q" in found:
            keys, values = self.shared[number % 2]
            keys[self.tokens], values[self.tokens] = found["k"], found["v"]
            self.inputs = {"last_x": found["x"], "last_q": found["q"], "ks": keys, "vs": values}


class Layered:
    """The graphs that `Dinov2.in_integers` wrote. With no `threads`, it has one a core."""

    def __init__(self, graphs: Sequence[Path], threads: int) -> None:
        self._stages = [Session(path, threads=1, pooled=False) for path in graphs]
        allowed = len(os.sched_getaffinity(0)) if psutil.LINUX else os.cpu_count() or 1
        self._threads = threads or min(allowed, psutil.cpu_count(logical=False) or allowed)
        self._pool = ThreadPoolExecutor(self._threads, "guardian-encode")

    def run(self, frames: Sequence[Floats], stop: Stop, depths: int) -> list[Floats]:
        """From each frame's patches to their features at so many depths, a row each."""
        groups = [self._parts(patches) for patches in frames]
        for number, stage in enumerate(self._stages):
            self._share([partial(p.advance, stage, number, stop) for own in groups for p in own])
            if all(len(own[0].features) == depths for own in groups):
                break
        return [np.block([part.features for part in own])[1:] for own in groups]

    def _parts(self, patches: Floats) -> list[_Part]:
        rows = np.pad(patches, ((1, 0), (0, 0)))  # The class token's is blank.
        shared = np.empty((2, 2, *self._stages[1].shape_of("ks")), np.float32)
        split = np.array_split(np.arange(len(rows)), min(self._threads, _MOST_PARTS))
        return [_Part(own, shared, {"tokens": own, "patches": rows[own]}) for own in split]

    def _share(self, work: Sequence[Callable[[], None]]) -> None:
        left = iter(work)

        def take() -> None:
            for piece in left:
                piece()

        helpers = [self._pool.submit(take) for _ in range(min(self._threads, len(work)) - 1)]
        try:
            take()
        finally:
            wait(begun := [helper for helper in helpers if not helper.cancel()])
        for helper in begun:
            helper.result()
