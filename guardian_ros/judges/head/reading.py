"""Compares what the head saw with what was asked, and says it in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np
from scipy import special

from guardian_ros.core.verdict import OTHER, SUBTASK_CATEGORIES, Region
from guardian_ros.judges.categories import MEANINGS
from guardian_ros.judges.head.vocabulary import Phrase, Vocabulary
from guardian_ros.runtimes.export.checkpoint import Floats
from guardian_ros.runtimes.patch_encoder import GRID

CATEGORIES: Final = SUBTASK_CATEGORIES
"""The order of the head's scores for them."""

_WORD_WEIGHT = 0.5  # The head is surer of words than it should be, having fitted every one.
_BOX = 3  # The least side of a region, in patches.


@dataclass(frozen=True)
class Sighting:
    """What the head saw where the instruction has `phrase`.

    Attributes:
        p: That it is what was asked for.
        seen: The likeliest words; none if nothing that it knows was there.
    """

    phrase: Phrase
    p: float
    seen: tuple[str, ...]
    region: Region


@dataclass(frozen=True)
class Reading:
    """The head's description of one attempt.

    Attributes:
        worked: The probability that the action itself worked, whatever it was done to.
        mishap: The likeliest category if it did not.
        region: Where the head looked to tell.
    """

    worked: float
    mishap: str
    region: Region
    sightings: Sequence[Sighting]

    @property
    def p_success(self) -> float:
        return self.worked * float(np.prod([sighting.p for sighting in self.sightings]))

    def _blamed(self) -> Sighting | None:
        """The phrase that is at fault, if the action is not."""
        worst = min(self.sightings, key=lambda sighting: sighting.p, default=None)
        return worst if worst and self.worked >= 0.5 and worst.p < self.worked else None

    @property
    def category(self) -> str:
        """The kind of failure, supposing that it is one."""
        if (blamed := self._blamed()) is None:
            return self.mishap
        return "wrong_state_or_placement" if blamed.phrase.place else "wrong_object"

    @property
    def instead(self) -> str:
        """What was seen in place of the phrase at fault, if that is something that it knows."""
        blamed = self._blamed()
        return " ".join(blamed.seen) if blamed and blamed.seen != blamed.phrase.words else ""

    def explain(self, *, passed: bool) -> tuple[str, tuple[Region, ...]]:
        """The reasoning, and the regions that it speaks of."""
        worked = f"(P {self.worked:.2f})"
        if passed:
            seen = "".join(f" {_said(sighting)}" for sighting in self.sightings)
            regions = tuple(sighting.region for sighting in self.sightings) or (self.region,)
            how = "looks done" if self.worked >= 0.5 else "is doubtful, but above the threshold"
            return f"The action {how} {worked}.{seen}", regions
        if (blamed := self._blamed()) and blamed.seen != blamed.phrase.words:
            return f"{MEANINGS[self.category]} {_said(blamed)}", (blamed.region,)
        if self.worked >= 0.5:
            why = f"The action looks done {worked}, but less surely than a PASS needs."
            return why, (self.region,)
        why = f"The action does not look done {worked}, by the {self.region.view} view."
        return f"{MEANINGS.get(self.mishap, '')} {why}".strip(), (self.region,)


def read_outputs(
    outputs: Mapping[str, Floats],
    instruction: str,
    vocabulary: Vocabulary,
    views: Sequence[str],
    categories: Sequence[str],
) -> Reading:
    """`outputs` are those of the head's graph; `categories` are the ones that were taught."""
    outcome, names = outputs["outcome"].astype(np.float64), [*vocabulary.slots, ""]
    sightings = []
    for n, phrase in enumerate(vocabulary.phrases(instruction)):
        scores = outputs["words"][:, n].astype(np.float64)
        p, seen, support = 1.0, [], np.zeros(len(views))
        for word in phrase.words:
            rivals = [*vocabulary.rivals(word), len(names) - 1]
            shares = special.softmax(scores[:, rivals].sum(axis=0))
            p *= shares[rivals.index(names.index(word))]
            seen.append(names[rivals[shares.argmax()]])
            support += special.log_softmax(scores[:, rivals], axis=1)[:, shares.argmax()]
        view = int(support.argmax())
        found = tuple(seen) if all(seen) else ()
        label = " ".join(found) or f"no {' '.join(phrase.words)}"
        region = _region(views[view], outputs["finds"][view, n], label)
        sightings.append(Sighting(phrase, float(p**_WORD_WEIGHT), found, region))
    worked, *mishaps = outcome.sum(axis=0)
    mishap = max(categories, key=lambda name: mishaps[CATEGORIES.index(name)], default=OTHER)
    view = int((np.sign(worked) * outcome[:, 0]).argmax())
    region = _region(views[view], outputs["looks"][view], "looked here")
    return Reading(float(special.expit(worked)), mishap, region, sightings)


def _said(sighting: Sighting) -> str:
    seen = f"'{' '.join(sighting.seen)}'" if sighting.seen else "nothing that it knows"
    return (
        f"Asked for '{' '.join(sighting.phrase.words)}' (P {sighting.p:.2f}), it saw {seen} in the "
        f"{sighting.region.view} view."
    )


def _region(view: str, attention: Floats, label: str) -> Region:
    """A box around the patches, near the peak, that have much of `attention` (..., patches)."""
    grid = attention.reshape(-1, GRID, GRID).sum(axis=0)
    rows, columns = np.indices(grid.shape)
    row, column = np.unravel_index(grid.argmax(), grid.shape)
    near = (np.hypot(rows - row, columns - column) <= GRID / 4) & (grid >= grid.max() / 4)
    (left, right), (top, bottom) = (_span(axis[near]) for axis in (columns, rows))
    return Region(view, left, top, right, bottom, label)


def _span(places: Floats) -> tuple[float, float]:
    low, high = float(places.min()), float(places.max()) + 1
    spare = max(0.0, _BOX - (high - low)) / 2
    return max(0.0, low - spare) / GRID, min(GRID, high + spare) / GRID
