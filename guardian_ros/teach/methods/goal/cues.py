"""Learns each cue from any subset of the demonstrations, which is what cross-validation needs."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import ndimage

from guardian_ros.judges.goal.appearance import Appearance, Aspect, distances
from guardian_ros.judges.goal.cues import Cue, Missing, Unchanged, Unexpected, places_of

Learner = Callable[[Sequence[int]], Cue]
"""Gives the cue that the demonstrations with these indices teach."""

_CANDIDATES = 96
_LANDMARKS = 16
_LEAST_GAP = 0.2  # Of the distance to a frame without the landmark.
_SPOT_CONTRAST = 0.1
_SPOT_SPREADS = 2.0
_SPOT_CLEARNESS = 0.5
_LARGEST_SPOT = 0.01  # Of the picture.


def missing(aspect: Aspect, undone: Sequence[Appearance], ends: Sequence[Appearance]) -> Learner:
    """Landmarks are the patches of each end that other ends match best, and `undone` frames worst.

    Args:
        undone: For each demonstration, a frame in which the task is not done, such as its start.
    """
    patches = np.stack([end.patches(aspect) for end in ends])
    novelty = [distances(own, u.patches(aspect)) for own, u in zip(patches, undone, strict=True)]
    indices = np.argsort(novelty, axis=1)[:, -_CANDIDATES:]
    candidates = np.take_along_axis(patches, indices[..., None], axis=1)
    # Both have the shape (frames, demonstrations, candidates).
    to_ends = np.stack([distances(candidates, other) for other in patches])
    to_each = {frame: distances(candidates, frame.patches(aspect)) for frame in set(undone)}
    to_undone = np.stack([to_each[frame] for frame in undone])

    def learn(taught: Sequence[int]) -> Missing:
        among = np.ix_(taught, taught)
        others = np.sort(to_ends[among], axis=0)[1:]  # The nearest end is the patch's own.
        present, absent = others[len(others) // 2], to_undone[among]
        best = np.argsort(absent.min(axis=0) - present, axis=1)[:, -_LANDMARKS:]
        rows = np.arange(len(taught))[:, None]
        chosen = np.array(taught)[:, None], best
        present, usual = present[rows, best], absent.mean(axis=0)[rows, best]
        usual = np.maximum(usual, present + _LEAST_GAP * usual + 1e-3)
        places = places_of(indices[chosen], patches.shape[1])
        return Missing(aspect, candidates[chosen], places, present, usual)

    return learn


def unexpected(ends: Sequence[Appearance]) -> Learner:
    return lambda taught: Unexpected(np.concatenate([ends[n].shape for n in taught]))


def unchanged(starts: Sequence[Appearance], ends: Sequence[Appearance]) -> Learner:
    """A spot is a small patch that changes in every demonstration, while all around it stays.

    Its colour changes by several times what it varies among the starts and among the ends.
    """
    maps = np.array([[frame.colour_map for frame in frames] for frames in (starts, ends)])

    def learn(taught: Sequence[int]) -> Unchanged:
        colours = maps[:, taught]
        usual = colours.mean(axis=1)
        spread = np.sqrt(np.square(colours - usual[:, None]).sum(axis=-1).mean(axis=1))
        contrast = np.linalg.norm(usual[1] - usual[0], axis=-1)
        steady = contrast > np.maximum(_SPOT_CONTRAST, _SPOT_SPREADS * spread.mean(axis=0))
        changes = ndimage.label(contrast > _SPOT_CONTRAST / 2, np.ones((3, 3)))[0].ravel()
        small = np.bincount(changes)[changes] < _LARGEST_SPOT * changes.size
        pixels = np.flatnonzero(steady.ravel() & small)
        before, after = usual.reshape(2, -1, 3)[:, pixels]
        # An edge that only shifted by a pixel has both colours close by, at the start too.
        trial = Unchanged(pixels, changes[pixels], before, after)
        clear = np.min([trial.undone(starts[n]) for n in taught], axis=0) > _SPOT_CLEARNESS
        spots = np.unique(changes[pixels[clear]], return_inverse=True)[1]
        return Unchanged(pixels[clear], spots, before[clear], after[clear])

    return learn
