"""Cuts a clip into its steps, at the moments when the scene comes to rest."""

import itertools
from collections.abc import Sequence
from typing import Final

import numpy as np
from scipy import ndimage

from guardian_ros.research.diagnose.diagnosis import Span
from guardian_ros.research.diagnose.survey import Survey

_STILL: Final = 0.08  # Of the clip's usual motion.
_SETTLE_S: Final = 0.2  # Later in a rest, the next step's fingers may already be moving.


def segment(surveys: Sequence[Survey], count: int, since_s: float = 0.0) -> list[Span]:
    """`count` spans that cover the clip from `since_s` on.

    They meet in its longest rests. If it has too few, the longest span is cut at its quietest.
    """
    times = surveys[0].times
    times = times[min(int(np.searchsorted(times, since_s - 1e-3)), len(times) - 1) :]
    motion = np.mean([np.interp(times, s.times, s.motion) for s in surveys], axis=0)
    still = motion <= _STILL * np.quantile(motion, 0.75)
    rests = [
        rest
        for (rest,) in ndimage.find_objects(ndimage.label(still)[0])
        if rest.start > 0 and rest.stop < len(times)
    ]
    rests.sort(key=lambda rest: (rest.start - rest.stop, motion[rest].mean()))
    settle = round(_SETTLE_S / surveys[0].period_s)
    cuts = [0, len(times) - 1, *(min(r.start + settle, r.stop - 1) for r in rests[: count - 1])]
    while len(cuts) <= count:
        first, last = max(itertools.pairwise(sorted(cuts)), key=lambda pair: pair[1] - pair[0])
        margin = (last - first + 2) // 3
        middle = motion[first + margin : last - margin + 1]
        cuts.append(first + margin + int(middle.argmin()) if middle.size else last)
    return [Span(float(times[a]), float(times[b])) for a, b in itertools.pairwise(sorted(cuts))]
