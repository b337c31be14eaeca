"""Try to predict the labels of `guardian collect` from what should not give them away.

    python examples/probe_cell.py FOLDER

Each probe is a forest, fitted to half of the scenes and scored on the rest. 0.5 is chance. The
last one may see the outcome, to show that the method can find a signal where there is one.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.ensemble import ExtraTreesClassifier

from guardian_ros.episodes import read_folder
from guardian_ros.plans.steps import PRIMITIVES


def thumbnails(episode, index):
    small = (Image.open(view.files[index]).resize((24, 24)) for view in episode.views)
    return np.concatenate([np.ravel(image) for image in small])


def probe(features, success, scenes):
    """Balanced accuracy, with its 95% interval from resampling whole scenes."""
    forest = ExtraTreesClassifier(200, min_samples_leaf=3, class_weight="balanced", random_state=0)
    _, scene = np.unique(scenes, return_inverse=True)
    fit = scene % 2 == 0
    forest.fit(features[fit], success[fit])
    success, scene = success[~fit], scene[~fit]
    right = forest.predict(features[~fit]) == success
    draws = np.random.default_rng(0).poisson(1, (2000, scene.max() + 1))[:, scene]
    weights = np.vstack([np.ones(len(scene)), draws])
    scores = sum(weights @ (right & side) / (weights @ side) for side in (success, ~success)) / 2
    return scores[0], *np.nanquantile(scores[1:], [0.025, 0.975])


def main(folder):
    episodes = list(read_folder(folder))
    success = np.array([episode.success for episode in episodes])
    scenes = [episode.extra["group"] for episode in episodes]
    verbs = np.array([[e.extra["slots"]["verb"] == verb for verb in PRIMITIVES] for e in episodes])
    start, end = np.array([episode.extra["joints"] for episode in episodes]).swapaxes(0, 1)
    print(f"{len(episodes)} episodes, {success.sum()} successes, {len(set(scenes))} scenes")
    for name, features in {
        "start frames": [thumbnails(episode, 0) for episode in episodes],
        "arm pose at the start": start,
        "arm pose at the end": end,
        "both poses and their difference": np.hstack([start, end, end - start]),
        "end frames": [thumbnails(episode, -1) for episode in episodes],
    }.items():
        score, low, high = probe(np.hstack([verbs, features]), success, scenes)
        print(f"{name:32} {score:.3f} ({low:.3f} to {high:.3f})")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
