"""Learns what sets some recorded failures apart from other examples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import trim_mean

from guardian_ros.judges.goal.checks.base import Check, Measure
from guardian_ros.judges.goal.checks.likeness import Landmarks, Likeness
from guardian_ros.judges.goal.learning.evidence import Evidence, spaced
from guardian_ros.judges.goal.learning.guards import contrast_of, usual_and_spread
from guardian_ros.judges.goal.seeing.appearance import ASPECTS
from guardian_ros.judges.goal.seeing.patches import Indices
from guardian_ros.runtimes.export.checkpoint import Floats

_KEPT = 64  # Of each aspect.
_LEAST_SHARE = 0.5  # Of the best landmark's separation.
_NOISE = 0.06  # Of a distance, so that a small gap does not count for being steady.
_FOLDS = 5
_COMPARED, _FEW = 20, 8
_LEAST_SEPARATION, _ALONE = 1.5, 4.0
_TRIM = 0.15
_HALF, _FEW_SHARE = 0.5, 0.65
_FRESH = 0.75  # The share of a lone failure's score that another one like it is taken to get.


@dataclass(frozen=True, eq=False)
class Rule:
    """A check, with how it does on examples that it was not learned from.

    Attributes:
        good, bad: Their deviations.
        separation: How many spreads of the good ones lie between them and the bad.
    """

    check: Check
    good: Floats
    bad: Floats
    separation: float


def rule_of(measure: Measure, passing: Floats, failing: Floats) -> Rule | None:
    """With the limit between the held-out scores of the two, nearer to the steadier.

    None if the measure hardly tells them apart.
    """
    low, high = float(trim_mean(passing, _TRIM)), float(trim_mean(failing, _TRIM))
    below = max(usual_and_spread(passing)[1], 0.02)
    above = usual_and_spread(failing)[1] if len(failing) > 2 else 0.0
    if (separation := (high - low) / below) < (_LEAST_SEPARATION if len(failing) > 2 else _ALONE):
        return None
    share = (_HALF + below / (below + above)) / 2 if len(failing) > 2 else _FEW_SHARE
    limit = low + (high - low) * share
    good, bad = ((own - low) / (limit - low) for own in (passing, failing))
    return Rule(Check(measure, low, limit), good, bad, separation)


class Separator:
    """Chooses landmarks among one camera's candidates, from the table of their distances."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._owners = np.concatenate([evidence.candidates[a].owners for a in ASPECTS])
        self._oddest: dict[Sequence[str], float] = {}
        self._split = len(evidence.candidates["shape"].owners)
        self._rows = {
            name: np.concatenate([evidence.to_ends[aspect][name] for aspect in ASPECTS])
            for name in evidence.seen
        }
        self._blame = {name: self._blamed(name) for name in evidence.failures}
        # How near a thing comes to itself in another success, for a failure that has no like.
        self._again = np.zeros(len(self._owners), np.float32)
        for columns in np.split(np.arange(len(self._owners)), [self._split]):
            own = columns[np.isin(self._owners[columns], evidence.remembered)]
            if len(own):
                self._again[columns] = np.nanmedian(self._table(evidence.remembered)[:, own])

    def likeness(self, good: Sequence[str], bad: Sequence[str]) -> Likeness:
        chosen, usual, weights = self._choose(good, bad)
        landmarks = {}
        for aspect, first in zip(ASPECTS, (0, self._split), strict=True):
            patches = self._evidence.candidates[aspect].patches
            if (own := (chosen >= first) & (chosen < first + len(patches))).any():
                landmarks[aspect] = Landmarks(
                    patches[chosen[own] - first], usual[own], weights[own]
                )
        return Likeness(landmarks)

    def rule(self, good: Sequence[str], bad: Sequence[str]) -> Rule | None:
        """None if nothing sets them apart."""
        if not (measure := self.likeness(good, bad)).landmarks:
            return None
        scores = dict.fromkeys(bad, _FRESH)
        for fold in range(_FOLDS):
            held = [*good[fold::_FOLDS], *(bad[fold::_FOLDS] if len(bad) > 1 else ())]
            if held:
                rest = ([name for name in some if name not in held] for some in (good, bad))
                chosen, usual, weights = self._choose(*rest)
                found = (self._table(held)[:, chosen] - usual) @ weights
                scores.update(zip(held, found.tolist(), strict=True))
        passing, failing = (np.array([scores[name] for name in some]) for some in (good, bad))
        return rule_of(measure, passing, failing)

    def oddness(self, good: Sequence[str], names: Sequence[str]) -> Floats:
        """How far each is from the good examples, by the few landmarks that say so most.

        It is 1 for nearly the oddest of the good ones themselves.
        """
        good = tuple(spaced(good, _COMPARED))
        if good not in self._oddest:
            own = [self._oddness([n for n in good if n != name], name) for name in good]
            self._oddest[good] = float(np.quantile(own, 0.9))
        return np.array([self._oddness(good, name) for name in names]) / (self._oddest[good] + 1e-6)

    def _oddness(self, good: Sequence[str], name: str) -> float:
        return float(np.sort(self._separation(good, [name])[0])[-_FEW:].mean())

    def _choose(self, good: Sequence[str], bad: Sequence[str]) -> tuple[Indices, Floats, Floats]:
        """The landmarks' indices, their usual distances and their weights.

        A few failures may share something harmless, such as another policy's last pose. So half
        of the weight goes to landmarks on what the contrast blames, which owes them nothing.
        """
        separation, usual, gap, spread = self._separation(good, bad)
        blame = np.mean([self._blame[name] for name in bad], axis=0)
        weights = np.zeros_like(gap)
        for merit in (separation, separation * blame):
            order = np.argsort(-merit)
            best = np.concatenate([order[(order < self._split) == own][:_KEPT] for own in (1, 0)])
            strength = (merit[best] - _LEAST_SHARE * merit.max()).clip(0)
            own = np.sign(gap[best]) * strength / spread[best]
            weights[best] += own / (own @ gap[best] + 1e-9)
        chosen = np.flatnonzero(weights)
        return chosen, usual[chosen], weights[chosen] / np.float32(weights @ gap + 1e-9)

    def _blamed(self, failure: str) -> Floats:
        """How much the patch that is most like each candidate looks bad in it, from 0 to 1."""
        seen, view = self._evidence.seen[failure], self._evidence.view(self._evidence.remembered)
        found = []
        for aspect, candidates in self._evidence.candidates.items():
            contrasts = contrast_of(view.camera, aspect).contrasts(seen, view.memory)
            rows = seen.after[aspect].matches(candidates.patches.values)
            found.append(contrasts[rows] / (contrasts.max() + 1e-6))
        return np.concatenate(found)

    def _separation(self, good: Sequence[str], bad: Sequence[str]) -> tuple[Floats, ...]:
        """A success's patch must be far from the bad examples, and a failure's near to them."""
        (usual, below), (failed, above) = (self._moments(names) for names in (good, bad))
        gap, spread = failed - usual, np.sqrt(below + above + _NOISE**2)
        signs = 1.0 * np.isin(self._owners, good) - np.isin(self._owners, bad)
        return signs * gap / spread, usual, gap, spread

    def _moments(self, names: Sequence[str]) -> tuple[Floats, Floats]:
        table = self._table(names)
        if len(names) == 1:
            return np.where(np.isnan(table[0]), self._again, table[0]), np.zeros_like(table[0])
        known = len(names) - np.isin(self._owners, names).astype(np.float32)
        np.nan_to_num(table, copy=False)
        mean = table.sum(axis=0) / known
        return mean, (np.einsum("ij,ij->j", table, table) / known - mean**2).clip(0)

    def _table(self, names: Sequence[str]) -> Floats:
        return np.array([self._rows[name] for name in names])
