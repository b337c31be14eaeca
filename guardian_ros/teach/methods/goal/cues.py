"""Learns each cue from any subset of the demonstrations, which is what cross-validation needs."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from scipy import ndimage

from guardian_ros.judges.goal.appearance import Appearance, Aspect, distances
from guardian_ros.judges.goal.cues import Cue, Missing, Unchanged, Unexpected, places_of
from guardian_ros.runtimes.export.checkpoint import Floats

Learner = Callable[[Sequence[int], Sequence[int]], Cue]
"""Gives the cue that these demonstrations teach: the regular ones' indices, then the variants'.

A variant ends unlike the rest, and a person said that it succeeded. It is one more right way to
end, and does not loosen what is asked of the usual way.
"""

_CANDIDATES = 96
_LANDMARKS = 16
_LEAST_GAP = 0.2  # Of the distance to a frame without the landmark.
_SPOT_CONTRAST = 0.1
_SPOT_SPREADS = 2.0
_SPOT_CLEARNESS = 0.5
_LARGEST_SPOT = 0.01  # Of the picture.


def missing(
    aspect: Aspect,
    undone: Sequence[Appearance],
    ends: Sequence[Appearance],
    poor_ends: Sequence[Sequence[Appearance]],
) -> Learner:
    """Landmarks are the patches of each end that other ends match best, and `undone` frames worst.

    Args:
        undone: For each demonstration, a frame in which the task is not done, such as its start.
        poor_ends: Worse copies of the first few ends. A landmark should be found in them too.
    """
    patches = np.stack([end.patches(aspect) for end in ends])
    novelty = [distances(own, u.patches(aspect)) for own, u in zip(patches, undone, strict=True)]
    indices = np.argsort(novelty, axis=1)[:, -_CANDIDATES:]
    candidates = np.take_along_axis(patches, indices[..., None], axis=1)

    @functools.cache
    def to_frame(frame: Appearance) -> Floats:
        return distances(candidates, frame.patches(aspect))

    # Each has the shape (frames, demonstrations, candidates).
    to_ends, to_undone = (np.stack([*map(to_frame, frames)]) for frames in (ends, undone))
    to_poor = np.array([np.max([*map(to_frame, copies)], axis=0) for copies in poor_ends])

    def learn(regular: Sequence[int], variants: Sequence[int]) -> Missing:
        taught = [*regular, *variants]
        among = np.ix_(regular, taught)
        others = np.sort(to_ends[among], axis=0)[1:]  # The nearest end is the patch's own.
        present, absent = others[len(others) // 2], to_undone[among]
        worst = present.copy()
        if copied := [number for number in regular if number < len(to_poor)]:
            worst = np.maximum(worst, np.median(to_poor[np.ix_(copied, taught)], axis=0))
        worst[len(regular) :] = 0  # No other end is expected to have a variant's landmarks.
        best = np.argsort(absent.min(axis=0) - worst, axis=1)[:, -_LANDMARKS:]
        rows, chosen = np.arange(len(taught))[:, None], (np.array(taught)[:, None], best)
        present, usual = present[rows, best], absent.mean(axis=0)[rows, best]
        present[len(regular) :] = np.median(present[: len(regular)])
        usual = np.maximum(usual, present + _LEAST_GAP * usual + 1e-3)
        places = places_of(indices[chosen], patches.shape[1])
        return Missing(aspect, candidates[chosen], places, present, usual, len(variants))

    return learn


def unexpected(ends: Sequence[Appearance]) -> Learner:
    def learn(regular: Sequence[int], variants: Sequence[int]) -> Unexpected:
        return Unexpected(np.concatenate([ends[n].shape for n in (*regular, *variants)]))

    return learn


def unchanged(starts: Sequence[Appearance], ends: Sequence[Appearance]) -> Learner:
    """A spot is a small patch that changes in every demonstration, while all around it stays.

    Its colour changes by several times what it varies among the starts and among the ends.
    """
    maps = np.array([[frame.colour_map for frame in frames] for frames in (starts, ends)])

    def learn(regular: Sequence[int], variants: Sequence[int]) -> Unchanged:
        colours = maps[:, regular]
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
        clear = np.min([trial.undone(starts[n]) for n in regular], axis=0) > _SPOT_CLEARNESS
        for variant in variants:
            clear &= trial.undone(ends[variant]) == 0
        spots = np.unique(changes[pixels[clear]], return_inverse=True)[1]
        return Unchanged(pixels[clear], spots, before[clear], after[clear])

    return learn
