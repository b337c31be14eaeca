"""A training set's frames as the head's channels, each once however many episodes share it."""

import collections
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA

from guardian_ros.core.notices import progress
from guardian_ros.core.stop import Stop
from guardian_ros.episodes import Episode
from guardian_ros.judges.head import patch_features
from guardian_ros.runtimes.export.checkpoint import Floats
from guardian_ros.runtimes.feature_cache import Encode, digest_of_frame
from guardian_ros.runtimes.patch_encoder import GRID

_PROJECTION_EPISODES = 150
_PATCHES_EACH = 24


@dataclass(frozen=True)
class Clips:
    """A clip is a start and an end frame of each view.

    Attributes:
        channels: Of each frame, shape (frames, patches, CHANNELS).
        mean_features: Each frame's mean feature, shape (frames, features).
        frames: Each clip's frames, shape (clips, views, 2).
        episodes: Those that show each clip, the recorded one first.
    """

    channels: NDArray[np.float16]
    mean_features: Floats
    frames: NDArray[np.int64]
    episodes: Sequence[Sequence[Episode]]


def fit_projection(episodes: Sequence[Episode], encode: Encode, seed: int) -> Floats:
    """The principal components of the patches that change, shape (features, COMPONENTS)."""
    rng = np.random.default_rng(seed)
    recorded = [episode for episode in episodes if not episode.synthetic] or episodes
    patches = []
    for n in progress(rng.permutation(len(recorded))[:_PROJECTION_EPISODES], "Sampling"):
        for view in recorded[n].question().views:
            start, end = (encode(frame.read(), Stop()) for frame in view.frames)
            moved = np.square(end - start).sum(axis=1, dtype=np.float64) + 1e-6
            chosen = rng.choice(GRID**2, _PATCHES_EACH, p=moved / moved.sum())
            patches += [(frame - frame.mean(axis=0))[chosen] for frame in (start, end)]
    sample = np.vstack(patches)
    spread = sample.std(axis=0) + 1e-6  # A few features are ten times the size of the rest.
    pca = PCA(patch_features.COMPONENTS, svd_solver="full").fit(sample / spread)
    variances, axes = pca.explained_variance_, pca.components_.T
    # Half way to whitening: the small components count, but their noise does not take over.
    scales = (np.maximum(variances, 1e-6) * max(variances.mean(), 1e-6)) ** -0.25
    return (axes * scales / spread[:, None]).astype(np.float32)


def read_clips(episodes: Sequence[Episode], encode: Encode, projection: Floats) -> Clips:
    numbers: dict[str, int] = {}
    mean_features: list[Floats] = []
    by_views: dict[int, list[Episode]] = collections.defaultdict(list)
    for episode in episodes:  # One with another instruction shares its parent's `views`.
        by_views[id(episode.views)].append(episode)
    # Only the pages that are written take memory.
    room = 2 * len(episodes[0].views) * len(by_views)
    channels = np.empty((room, GRID**2, patch_features.CHANNELS), np.float16)
    clips: dict[tuple[int, ...], list[Episode]] = collections.defaultdict(list)
    for sharing in progress(list(by_views.values()), "Encoding"):
        frames = []
        for frame in (f.read() for view in sharing[0].question().views for f in view.frames):
            if (digest := digest_of_frame(frame)) not in numbers:
                features = encode(frame, Stop())
                colours = patch_features.colours_of(frame)
                channels[len(mean_features)] = patch_features.channels_of(
                    features, colours, projection
                )
                numbers[digest] = len(mean_features)
                mean_features.append(features.mean(axis=0))
            frames.append(numbers[digest])
        clips[tuple(frames)] += sharing
    return Clips(
        channels[: len(mean_features)],
        np.array(mean_features),
        np.array(list(clips)).reshape(len(clips), -1, 2),
        [sorted(sharing, key=lambda e: e.synthetic) for sharing in clips.values()],
    )
