"""Finds the examples whose label looks wrong."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from guardian_ros.judges.goal.learning.learner import Fit, Learner
from guardian_ros.judges.goal.seeing.appearance import ASPECTS

_LEAST_CHANGE = 0.05  # Of what changes in a usual success.
_ODD = 1.5  # A deviation that chance seldom gives.
_NEARER = 0.65  # The share of its distance to the successes within which it is like a failure.
_FEW = 6
_ALIKE, _APART = 0.5, 0.85


def still(learner: Learner, good: Sequence[str]) -> dict[str, str]:
    """The successes whose end looks like their start in every view, each with a reason."""
    changes = np.array([[seen.changed.sum() for seen in learner.attempt(name)] for name in good])
    idle = np.all(changes <= _LEAST_CHANGE * np.median(changes, axis=0), axis=1)
    why = (
        "Its end looks like its start. Record it from before the step until the result is in view."
    )
    return {name: why for name, is_idle in zip(good, idle, strict=True) if is_idle}


def mislabelled(
    learner: Learner, fit: Fit, good: Sequence[str], bad: Sequence[str], confirmed: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Each with a reason. A success that a person labelled may be new, but not like a failure."""
    for name in good:
        if name not in confirmed and (why := _why_odd(learner, fit, name)):
            yield name, why
        elif fit.ruled.get(name, 0) > _ODD and _is_like_failures(learner, fit, name):
            yield name, "It is labelled a success, and ends like the failures. Check its label."
    for name in bad:
        unseen = fit.ruled.get(name, 0) < 1 / _ODD and not learner.stands_out(good, name)
        if unseen and fit.guards.findings(learner.attempt(name))[0].deviation < 1:
            why = (
                "It is labelled a failure, and looks like the successes. Check its label, and that "
                "a camera sees the fault."
            )
            yield name, why


def smaller_group(learner: Learner, good: Sequence[str]) -> list[str]:
    """If the ends are of two kinds, each of which lacks the other's result: the rarer kind."""
    for camera in (camera for camera in learner.cameras if camera.view(()).camera.fixed):
        names = [name for name in camera.remembered if name in good]
        for aspect in ASPECTS:
            found, lacking = camera.candidates[aspect], []
            for name in names:  # 0 where an end has what this one gained, and 1 where it has none.
                gained = np.flatnonzero(found.owners == name)[: 2 * _FEW]
                whole = camera.seen[name].before[aspect].distances(found.patches.values[gained])
                ends = np.nan_to_num([camera.to_ends[aspect][other][gained] for other in names])
                lacking.append(ends.sum(axis=1) / (whole.sum() + 1e-6))
            apart = squareform(np.maximum(lacking, np.transpose(lacking)), checks=False)
            groups = fcluster(linkage(apart, "average"), 2, "maxclust")
            same = squareform(groups[:, None] == groups, checks=False)
            rarer = np.flatnonzero(groups == 1 + np.bincount(groups, minlength=3)[1:].argmin())
            if len(rarer) > 1 and apart[same].mean() < _ALIKE and apart[~same].mean() > _APART:
                return [names[n] for n in rarer.tolist()]
    return []


def _why_odd(learner: Learner, fit: Fit, name: str) -> str:
    deviation, number = fit.guarded.get(name) or _worst(learner, fit, name)
    if deviation < _ODD:
        return ""
    for view, seen in zip(fit.task.views, learner.attempt(name), strict=True):
        if seen.condition.change:
            return (
                f"In its {view.camera.name} view, {seen.condition.change}. Record it again, with "
                "the same cameras in the same places as the others."
            )
    return (
        f"It ends unlike the other demonstrations in the {fit.task.views[number].camera.name} "
        "view. Record it again or, if it did succeed, label it a success."
    )


def _worst(learner: Learner, fit: Fit, name: str) -> tuple[float, int]:
    worst = fit.guards.findings(learner.attempt(name))[0]
    return worst.deviation, worst.view


def _is_like_failures(learner: Learner, fit: Fit, name: str) -> bool:
    """Whether some of it is far nearer to a recorded failure than to any other success."""
    for view, seen in zip(fit.task.views, learner.attempt(name), strict=True):
        memory = view.memory.without(name)
        for aspect, own in seen.after.items():
            good, bad = (
                own.apart_from_all(example.patches[aspect] for example in examples)
                for examples in (memory.ends, [*memory.failures, *memory.starts])
            )
            worst = np.argsort(bad - good)[:_FEW]
            if bad[worst].sum() < _NEARER * good[worst].sum() and good[worst].mean() > 0.2:
                return True
    return False
