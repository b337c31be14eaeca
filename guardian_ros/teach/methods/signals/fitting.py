"""Fits a signal model to some examples."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Final

import numpy as np
from scipy import stats
from sklearn.ensemble import ExtraTreesClassifier

from guardian_ros.core.timeline import Samples
from guardian_ros.core.timeline.signal import Numbers
from guardian_ros.judges.signals.band import Band
from guardian_ros.judges.signals.features import MOST_HZ, Layout
from guardian_ros.judges.signals.felt import Felt, reach_of
from guardian_ros.judges.signals.forest import Forest
from guardian_ros.judges.signals.model import SignalModel
from guardian_ros.judges.signals.sensor import Sensor
from guardian_ros.teach.methods.signals.made_up import made_up_failures

_ENOUGH_FAILURES: Final = 4  # With fewer, an attempt must also stay near the successes' band.
_TREES: Final = 200
_FALSE_FAILS: Final = (0.03, 0.01)  # By each of the band's two distances.
_LEAST_LIMITS: Final = (0.5, 4.0)
_MOST_LEFT_OUT: Final = 30


def layout_of(name: str, examples: Sequence[Samples]) -> Layout | None:
    """The channels that are finite in every example and change in some; None if there are none."""
    columns = [dict(zip(s.channels, s.values.T, strict=True)) for s in examples]
    finite = [
        c for c in columns[0] if all(c in own and np.isfinite(own[c]).all() for own in columns)
    ]
    channels = [c for c in finite if any(np.ptp(own[c]) for own in columns)]
    if not channels or not all(np.ptp(s.times) for s in examples):
        return None
    rate_hz = np.median([(len(s.times) - 1) / np.ptp(s.times) for s in examples])
    return Layout(name, channels, min(MOST_HZ, float(rate_hz)))


def fit_band(
    sensors: Sequence[Sensor], successes: Sequence[Felt], failures: Sequence[Felt]
) -> SignalModel:
    """A model with no forest, which has no use for `failures`."""
    phases = [felt.phases for felt in successes]
    reach = reach_of(successes, sensors)
    return SignalModel(sensors, Band.around(phases), reach, limits=_limits(phases))


def fit(
    sensors: Sequence[Sensor], successes: Sequence[Felt], failures: Sequence[Felt]
) -> SignalModel:
    examples = (*successes, *failures, *made_up_failures(successes, sensors))
    trees = ExtraTreesClassifier(_TREES, max_features=0.33, class_weight="balanced", random_state=0)
    features = [felt.features.ravel() for felt in examples]
    trees.fit(features, np.arange(len(features)) < len(successes))
    model = replace(fit_band(sensors, successes, failures), forest=as_arrays(trees))
    return model if len(failures) < _ENOUGH_FAILURES else replace(model, limits=())


def _limits(phases: Sequence[Numbers]) -> list[float]:
    """How far the next success may stray: a prediction bound on how far those left out did."""
    if len(phases) < 3:
        return [2 * least for least in _LEAST_LIMITS]
    strayed = [
        Band.around([*phases[:n], *phases[n + 1 :]]).distances(phases[n])
        for n in range(min(len(phases), _MOST_LEFT_OUT))
    ]
    logs, count = np.log(np.maximum(strayed, np.divide(_LEAST_LIMITS, 4))), len(strayed)
    reach = stats.t.ppf(1 - np.array(_FALSE_FAILS), count - 1) * np.sqrt(1 + 1 / count)
    return np.maximum(
        np.exp(logs.mean(axis=0) + reach * logs.std(axis=0, ddof=1)), _LEAST_LIMITS
    ).tolist()


def as_arrays(forest: ExtraTreesClassifier) -> Forest:
    trees = [estimator.tree_ for estimator in forest.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = []
    for root, tree in zip(roots, trees, strict=True):
        own = np.column_stack([tree.children_left, tree.children_right])
        children.append(root + np.where(own < 0, np.arange(tree.node_count)[:, None], own))
    weights = np.vstack([tree.value[:, 0] for tree in trees])
    return Forest(
        roots,
        np.vstack(children),
        np.concatenate([np.maximum(tree.feature, 0) for tree in trees]),
        np.concatenate([tree.threshold for tree in trees]),
        weights[:, 1] / weights.sum(axis=1),
    )
