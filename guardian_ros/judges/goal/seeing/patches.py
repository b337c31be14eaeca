"""A frame as a set of patches, which are matched wherever they lie."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from guardian_ros.judges.goal.seeing.appearance import Appearance, Aspect, Mask, grid, nearby
from guardian_ros.runtimes.export.checkpoint import Floats

Indices = NDArray[np.intp]

FAR: Final = 1.5
"""The distance to a frame that has no patches: more than between unrelated ones."""

_SAME_COLOUR = 0.1
_BLOCK = 128  # Rows whose products stay in the processor's cache.


@dataclass(frozen=True, eq=False)
class Patches:
    """A row for each patch.

    Attributes:
        values: In half precision, since a task keeps many.
        places: Each (x, y), in fractions of the judged picture.
        changed: Whether the step changed its pixels.
    """

    values: NDArray[np.float16]
    places: Floats
    changed: Mask

    @classmethod
    def of(
        cls, frame: Appearance, aspect: Aspect, changed: Mask, *, whole: bool = False
    ) -> "Patches":
        """Those in view, or of the `whole` picture. Of many with one colour, one stands for all."""
        values = frame.patches[aspect]
        places, side = grid(len(values)), round(len(values) ** 0.5)
        size = len(changed) // side
        if aspect == "colour":  # Its patches are smaller than what they take in.
            changed = nearby(np.maximum, changed, size // 2)
        marks = changed.reshape(side, size, -1).max(axis=1).reshape(-1, size).max(axis=1)
        shown = frame.shows(places) | whole
        kept = np.flatnonzero(shown | (not shown.any()))  # The verdict says if none is in view.
        if aspect == "colour":
            bins = np.column_stack([np.rint(values[kept] / _SAME_COLOUR), marks[kept]])
            rows = bins.astype(np.int8).view(f"V{bins.shape[1]}")
            kept = kept[np.unique(rows, return_index=True)[1]]
        return cls(values[kept].astype(np.float16), places[kept], marks[kept])

    @classmethod
    def joined(cls, some: list["Patches"]) -> "Patches":
        return cls(
            *map(np.concatenate, zip(*((p.values, p.places, p.changed) for p in some), strict=True))
        )

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Mask | Indices) -> "Patches":
        return Patches(self.values[rows], self.places[rows], self.changed[rows])

    @functools.cached_property
    def that_changed(self) -> "Patches":
        return self[self.changed]

    @functools.cached_property
    def that_stayed(self) -> "Patches":
        return self[~self.changed]

    def distances(self, wanted: NDArray[Any]) -> Floats:
        """From each of the values in `wanted` to the nearest of these."""
        return _distances(_offered(self.values), _asked(wanted))

    def apart_from(self, example: "Patches") -> Floats:
        """From each of these to the nearest of the example's. The checks ask for it many times."""
        if example not in self._known:
            self._known[example] = _distances(_offered_by(example), _asked_by(self))
        return self._known[example]

    def apart_from_all(self, examples: Iterable["Patches"]) -> Floats:
        return np.min([self.apart_from(example) for example in examples], axis=0)

    @functools.cached_property
    def _known(self) -> dict["Patches", Floats]:
        return {}

    def matches(self, wanted: NDArray[Any]) -> Indices:
        """The row that is most like each of the values in `wanted`; none if there are no rows."""
        if not len(self):
            return np.arange(0)
        return (_offered(self.values) @ _asked(wanted)[0]).argmax(0)

    def nearest(self, wanted: NDArray[Any]) -> "Patches":
        return self[self.matches(wanted)]


def _offered(values: NDArray[Any]) -> Floats:
    """Its product with `_asked` is greatest where a value is nearest to a wanted one."""
    own = np.empty((len(values), values.shape[1] + 1), np.float32)
    own[:, :-1] = values
    own[:, -1] = np.einsum("ij,ij->i", own[:, :-1], own[:, :-1]) / -2
    return own


def _asked(wanted: NDArray[Any]) -> tuple[Floats, Floats]:
    """A column for each value, and its squared length."""
    asked = np.ones((wanted.shape[1] + 1, len(wanted)), np.float32)
    asked[:-1] = wanted.T
    return asked, np.einsum("ij,ij->j", asked[:-1], asked[:-1])


# Only the tasks in use are held in full precision, in about 50 MB. A camera has up to 228.
_offered_by = functools.lru_cache(1024)(lambda patches: _offered(patches.values))
_asked_by = functools.lru_cache(4)(lambda patches: _asked(patches.values))


def _distances(own: Floats, asked: tuple[Floats, Floats]) -> Floats:
    columns, lengths = asked
    if not len(own):
        return np.full(len(lengths), FAR, np.float32)
    blocks = ((own[n : n + _BLOCK] @ columns).max(axis=0) for n in range(0, len(own), _BLOCK))
    return np.sqrt(np.maximum(lengths - 2 * functools.reduce(np.maximum, blocks), 0))
