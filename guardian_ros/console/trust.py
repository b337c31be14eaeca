"""How often the running judge is wrong, and whether the one in its shadow does better."""

import collections
import functools
from typing import Any, Final

import numpy as np
from scipy import stats

from guardian_ros.console.history import COUNTED
from guardian_ros.console.index import Index, task_of
from guardian_ros.evaluate.statistics import ALPHA, Figures, mcnemar, rate

_SETTLED: Final = 0.1
"""The width of an interval that needs no more labels."""
_MOST_LABELS: Final = 450  # Enough for any rate.
_MOST_STEPS: Final = 24
_RIGHT: Final = "iif(success, 'pass', 'fail')"


def errors(index: Index, only: str = "") -> list[dict[str, Any]]:
    """For each step and each judge that decided it on its last day, by the blind labels alone."""
    found = index.query(
        f"""SELECT task, judge, outcome, min(instruction), max(day),
            total(n * (sampled AND NOT picked AND success IS NOT NULL)),
            total(n * (sampled AND NOT picked AND success IS NOT NULL AND outcome != {_RIGHT}))
        FROM tally WHERE n AND {COUNTED} AND outcome != 'unknown' AND ? IN ('', task)
        GROUP BY 1, 2, 3 ORDER BY 5 DESC""",
        [task_of(only)],
    )
    latest: dict[str, int] = {}
    steps: dict[tuple[str, str], dict[str, Any]] = {}
    for task, judge, outcome, instruction, day, labels, wrong in found:
        if latest.setdefault(task, day) == day and len(steps) < _MOST_STEPS:
            unlabelled = dict.fromkeys(("pass", "fail"), _error(0, 0))
            steps.setdefault((task, judge), {"task": instruction, "judge": judge, **unlabelled})
        if (task, judge) in steps:
            steps[task, judge][outcome] = _error(int(wrong), int(labels))
    return [steps[key] for key in sorted(steps)]


@functools.lru_cache(1024)
def _error(wrong: int, labels: int) -> Figures:
    """`needed` is how many more would settle it, if they were wrong as often."""
    sizes = np.arange(max(labels, 1), max(labels + 1, _MOST_LABELS))
    counts = sizes * wrong / max(labels, 1)
    low = np.nan_to_num(stats.beta.ppf(ALPHA / 2, counts, sizes - counts + 1))
    high = np.nan_to_num(stats.beta.ppf(1 - ALPHA / 2, counts + 1, sizes - counts), nan=1)
    needed = int(sizes[np.argmax(high - low <= _SETTLED)]) - labels
    return {"wrong": wrong, "labels": labels, "needed": needed, **rate("share", wrong, labels)}


def shadow_against_live(index: Index, folder: str) -> dict[str, Any]:
    """Only where two judges disagree can one be better, so only those labels count."""
    found = index.query(
        f"""SELECT outcome, shadow, success, sum(n) FROM tally
        WHERE n AND {COUNTED} AND shadow_judge = ? GROUP BY 1, 2, 3""",
        [folder],
    )
    names = ("compared", "disputed", "labelled", "fixed", "broken", "more_false_passes")
    counts = collections.Counter(dict.fromkeys(names, 0))
    for live, shadow, success, n in found:
        counts.update(compared=n, disputed=n * (live != shadow))
        if live != shadow and success is not None:
            right = "pass" if success else "fail"
            counts.update(labelled=n, fixed=n * (shadow == right), broken=n * (live == right))
            counts["more_false_passes"] += (
                n * (not success) * ((shadow == "pass") - (live == "pass"))
            )
    standing = "unsettled"
    if mcnemar(counts["fixed"], counts["broken"]) < ALPHA:
        standing = "better" if counts["fixed"] > counts["broken"] else "worse"
    if standing == "better" and counts["more_false_passes"] > 0:
        standing = "laxer"
    return {**counts, "standing": standing}
