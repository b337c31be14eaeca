"""A policy's success rate from a judge's verdicts, corrected by the labels of a random sample.

This is prediction-powered inference for a prediction with three values. The share of each verdict
comes from all episodes, and the share of successes under each verdict from the labelled ones. The
interval is drawn from the posterior of both shares, which holds with few labels where the usual
normal interval does not.
"""

import collections
import math
from collections.abc import Iterable
from typing import Final

import numpy as np
from numpy.typing import NDArray

from guardian_ros.core.errors import InputError
from guardian_ros.episodes.rows import Row
from guardian_ros.evaluate.statistics import Figures, Floats, estimate, percentiles, rate
from guardian_ros.evaluate.tables import Table, cells, figure
from guardian_ros.judges.instructions import wording

VERDICTS: Final = ("fail", "pass", "unknown")
Counts = NDArray[np.int64]
"""Shape (3, 3): by `VERDICTS`, and by label (failure, success, none)."""

MOST_ROWS: Final = 30
"""Of a table. The JSON has more."""

MOST_TASKS: Final = 100
"""That are counted one by one, so that memory does not grow. The rest are counted together."""
OTHER_TASKS: Final = "Other tasks"

_DRAWS: Final = 4000
_WIDER: Final = 1.25  # Labels are worth giving until the interval is this near its narrowest.
_SIDES: Final = ("base", "new")


def no_counts() -> Counts:
    return np.zeros((3, 3), np.int64)


class SuccessCounts:
    """Counts the rows of an evaluation by source and task. Plans are left out."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self.counts: dict[tuple[str, str], Counts] = collections.defaultdict(no_counts)
        self._texts: dict[tuple[str, ...], str] = {}
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> None:
        if not row.get("plan"):
            words = wording(text := str(row.get("instruction")))
            if len(self._texts) < MOST_TASKS:
                self._texts.setdefault(words, text)
            task = self._texts.get(words, OTHER_TASKS)
            label = 2 if row["success"] is None else int(row["success"])
            self.counts[row["source"], task][VERDICTS.index(row["outcome"]), label] += 1

    def figures(self) -> Figures:
        """For all episodes, and under `success_rates` for each source and each task in it."""
        groups: dict[tuple[str, str], Counts] = collections.defaultdict(no_counts)
        for (source, task), counts in sorted(self.counts.items()):
            groups[source, ""] += counts
            groups[source, task] = counts
        whole = success_rate(sum(self.counts.values(), no_counts()))
        del whole["episodes"], whole["labelled"]  # An evaluation's own counts include plans.
        each = [{"source": s, "task": t, **success_rate(own)} for (s, t), own in groups.items()]
        return whole | {"success_rates": each}

    def by_task(self) -> dict[tuple[str, ...], tuple[str, Counts]]:
        totals: dict[str, Counts] = collections.defaultdict(no_counts)
        for (_, task), counts in self.counts.items():
            totals[task] += counts
        return {words: (text, totals[text]) for words, text in self._texts.items()}


def success_rate(counts: Counts) -> Figures:
    """Its basis is `labels` if all have one, `judge` if none has, and otherwise `corrected`."""
    verdicts, labelled = counts.sum(axis=1), counts[:, :2].sum(axis=1)
    total, given = int(verdicts.sum()), int(labelled.sum())
    if given == total:
        basis, found = "labels", rate("success_rate", counts[:, 1].sum(), total)
    elif not given:  # Each UNKNOWN may have been either.
        low, high = (rate("", n, total)["_interval"] for n in (verdicts[1], verdicts[1:].sum()))
        middle = (verdicts[1] + verdicts[2] / 2) / total
        basis, found = "judge", estimate("success_rate", middle, (low[0], high[1]))
    else:
        # Where no episode with some verdict has a label, that verdict is taken at its word.
        shares = np.where(labelled, counts[:, 1] / np.maximum(labelled, 1), (0, 1, 0.5))
        value = verdicts @ shares / total
        low, high = percentiles(_draws(counts, np.random.default_rng(0)))
        bounds = (min(low, value), max(high, value))
        basis, found = "corrected", estimate("success_rate", value, bounds)
    worth = max(0, _labels_needed(counts) - given) if total else 0
    return found | {
        "episodes": total,
        "labelled": given,
        "success_rate_basis": basis,
        "labels_worth_giving": worth,
    }


def compare_policies(base: Iterable[Row], new: Iterable[Row]) -> Figures:
    """The gain in success rate on each task that both ran, and its mean over those tasks.

    Raises:
        InputError: They share no task.
    """
    old, ours = SuccessCounts(base).by_task(), SuccessCounts(new).by_task()
    rng, tasks, gains = np.random.default_rng(0), [], []
    for words in sorted(old.keys() & ours.keys()):
        (text, before), (_, after) = old[words], ours[words]
        gains.append(_draws(after, rng) - _draws(before, rng))
        rates = {"base": success_rate(before), "new": success_rate(after)}
        gain = rates["new"]["success_rate"] - rates["base"]["success_rate"]
        tasks.append({"task": text, **rates, **estimate("gain", gain, percentiles(gains[-1]))})
    if not tasks:
        raise InputError("The two evaluations share no task, so the policies cannot be compared.")
    low, high = percentiles(np.mean(gains, axis=0))
    figures = estimate("gain", float(np.mean([task["gain"] for task in tasks])), (low, high))
    verdict = "that could be chance"
    if low > 0 or high < 0:
        verdict = f"it succeeds {'more' if low > 0 else 'less'} often"
    said = f"The new policy's mean gain in success rate is {figure(figures, 'gain')}: {verdict}."
    if any(task[side]["success_rate_basis"] == "judge" for task in tasks for side in _SIDES):
        said += " Some tasks have no label, so the judge's own errors are not allowed for."
    return figures | {
        "tasks": tasks,
        "unshared_tasks": len(old.keys() ^ ours.keys()),
        "conclusion": said,
    }


def success_table(figures: Figures) -> Table:
    groups = figures["success_rates"]
    if len(groups) > MOST_ROWS:
        groups = [group for group in groups if not group["task"]]
    columns = {
        "Episodes": "episodes",
        "Labelled": "labelled",
        "Success rate": "success_rate",
        "From": "success_rate_basis",
        "Labels worth adding": "labels_worth_giving",
    }
    rows = [[g["source"], g["task"] or "All", *cells(g, *columns.values())] for g in groups]
    title = "The robot's success rate. Labels must be a random sample"
    return Table(title, ("Source", "Task", *columns), rows)


def policy_table(figures: Figures) -> Table:
    rows = [
        [task["task"], *(figure(task[s], "success_rate") for s in _SIDES), figure(task, "gain")]
        for task in figures["tasks"]
    ]
    return Table("Success rates, with 95% intervals", ("Task", "Base", "New", "Gain"), rows)


def _draws(counts: Counts, rng: np.random.Generator) -> Floats:
    verdicts = counts.sum(axis=1)
    weights = rng.gamma(verdicts + np.array([0.5, 0.5, 0]), size=(_DRAWS, 3))
    if counts[:, :2].any():
        shares = rng.beta(counts[:, 1] + 0.5, counts[:, 0] + 0.5, (_DRAWS, 3))
    else:
        shares = np.column_stack([np.zeros(_DRAWS), np.ones(_DRAWS), rng.beta(0.5, 0.5, _DRAWS)])
    return (weights * shares).sum(axis=1) / weights.sum(axis=1)


def _labels_needed(counts: Counts) -> int:
    """With n labels of N, the variance is between / N + within / n."""
    verdicts = counts.sum(axis=1)
    total, weights = verdicts.sum(), verdicts / verdicts.sum()
    # Until labels say otherwise, the judge is thought right nine times in ten.
    shares = (counts[:, 1] + 2 * np.array([0.1, 0.9, 0.5])) / (counts[:, :2].sum(axis=1) + 2)
    within, mean = weights @ (shares * (1 - shares)), weights @ shares
    return math.ceil(total * within / (within + (_WIDER**2 - 1) * mean * (1 - mean)))
