"""Finds the demonstrations that should not be learned from."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from scipy.stats import median_abs_deviation

from guardian_ros.episodes import Episode
from guardian_ros.judges.goal.alignment import UNMOVED, resampled
from guardian_ros.judges.goal.appearance import ASPECTS, distances
from guardian_ros.judges.goal.camera import SIDE, Camera
from guardian_ros.judges.goal.cues import Unexpected
from guardian_ros.teach.methods.goal.cameras import changed_pixels
from guardian_ros.teach.methods.goal.views import Demonstrated, Trial

_LEAST_CHANGE = 0.05  # Of what changes in a usual demonstration.
_ODD, _VERY_NEW, _VERY_ODD = 4.5, 6.0, 8.0  # In deviations of the other demonstrations.
_NEW_PATCHES = 12
_ALIKE, _APART = 0.5, 0.85


def still(demonstrations: Sequence[Episode]) -> list[bool]:
    """For each, whether its end looks like its start in every view."""
    changes = np.array(
        [
            [
                changed_pixels(
                    Camera("", False, resampled(v.start, UNMOVED, SIDE), UNMOVED), v
                ).sum()
                for v in episode.views
            ]
            for episode in demonstrations
        ]
    )
    return np.all(changes <= _LEAST_CHANGE * np.median(changes, axis=0), axis=1).tolist()


def outliers(views: Sequence[Demonstrated], trials: Sequence[Sequence[Trial]]) -> dict[int, str]:
    """Those that end unlike the rest, by their place in a trial's scores, with a view to see it."""
    found = [(view.camera, t) for view, own in zip(views, trials, strict=True) for t in own]
    deviations = np.array([_deviations(trial) for _, trial in found])
    alone = np.array([[_enough_alone(camera, trial)] for camera, trial in found])
    odd = ((deviations > _ODD).sum(axis=0) >= 2) | (deviations > alone).any(axis=0)
    return {int(n): found[deviations[:, n].argmax()][0].name for n in np.flatnonzero(odd)}


def smaller_group(views: Sequence[Demonstrated], taught: Sequence[int]) -> list[int]:
    """If the ends are of two kinds, each of which lacks the other's result: the rarer kind."""
    for view in (view for view in views if view.camera.fixed):
        for aspect in ASPECTS:
            starts, ends = (
                [f[n].patches(aspect) for n in taught] for f in (view.starts, view.ends)
            )
            lacking = []  # 0 where an end has what another gained, and 1 where it has none of it.
            for start, end in zip(starts, ends, strict=True):
                novelty = distances(end, start)
                gained = np.argsort(novelty)[-_NEW_PATCHES:]
                found = np.array([distances(end[gained], other).mean() for other in ends])
                lacking.append(found / (novelty[gained].mean() + 1e-6))
            apart = squareform(np.maximum(lacking, np.transpose(lacking)), checks=False)
            groups = fcluster(linkage(apart, "average"), 2, "maxclust")
            same = squareform(groups[:, None] == groups, checks=False)
            rarer = np.flatnonzero(groups == 1 + np.bincount(groups, minlength=3)[1:].argmin())
            if len(rarer) > 1 and apart[same].mean() < _ALIKE and apart[~same].mean() > _APART:
                return [taught[n] for n in rarer.tolist()]
    return []


def _enough_alone(camera: Camera, trial: Trial) -> float:
    """What a moving camera sees varies by chance, and landmarks vary more than what is new."""
    if not camera.fixed:
        return np.inf
    return _VERY_NEW if isinstance(trial.cue, Unexpected) else _VERY_ODD


def _deviations(trial: Trial) -> Sequence[float]:
    """By the median and its deviation, which several wrong demonstrations do not move."""
    spread = np.hypot(
        median_abs_deviation(trial.scores, scale="normal"), 2 * trial.cue.least_spread
    )
    return (trial.scores - np.median(trial.scores)) / spread
