"""Intervals and tests. All are 95% and two-sided, and the same data gives the same figures."""

from collections.abc import Iterable, Sequence
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from sklearn.metrics import roc_auc_score

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Figures = dict[str, Any]

RESAMPLES: Final = 2000
BINS: Final = 10
ALPHA: Final = 0.05


def estimate(name: str, value: float | None, bounds: Sequence[float] | None = None) -> Figures:
    """A figure under `name`, and its interval under `name_interval`."""
    return {
        name: None if value is None else float(value),
        f"{name}_interval": None if bounds is None else [float(bound) for bound in bounds],
    }


def percentiles(resampled: Floats) -> list[float]:
    return [float(bound) for bound in np.quantile(resampled, [ALPHA / 2, 1 - ALPHA / 2])]


def rate(name: str, count: int, total: int) -> Figures:
    """`count` of `total`, with the exact (Clopper-Pearson) interval."""
    if not total:
        return estimate(name, None)
    return estimate(name, count / total, stats.binomtest(int(count), int(total)).proportion_ci())


def mcnemar(fixed: int, broken: int) -> float:
    """The exact test's p-value."""
    return float(stats.binomtest(int(fixed), int(fixed + broken)).pvalue) if fixed + broken else 1.0


def paired_accuracy(
    names: tuple[str, str], strata: Sequence[NDArray[np.int64]], rng: np.random.Generator
) -> Figures:
    """Two judges' mean recall over `strata`, and the first one's `gain` over the second.

    With a source's two classes as strata this is balanced accuracy; with every source's, its macro
    average. Episodes are reweighted within each stratum, by the Bayesian bootstrap. For each bound,
    the two smallest strata get one more episode that speaks against it, as in Clopper and
    Pearson's interval. So a few episodes that are all right do not give an interval of no width.

    Args:
        strata: For each, how many episodes both judges, only the first, only the second, and
            neither got right.
    """
    if not strata:
        absent = estimate(names[0], None) | estimate(names[1], None) | estimate("gain", None)
        return absent | {"gain_p_value": None}
    worth = np.array([[1, 1, 0], [1, 0, 1], [0, 1, -1], [0, 0, 0]])  # To each judge, and the gain.
    scores, by_chance = np.zeros(3), np.zeros(10 * RESAMPLES)
    low, high = np.zeros((2, RESAMPLES, 3))
    for place, counts in enumerate(sorted(strata, key=sum)):
        size, differing = counts.sum(), counts[1] + counts[2]
        weight = 1 / (size * len(strata))
        scores += weight * (counts @ worth)
        drawn = rng.gamma(counts, size=(RESAMPLES, 4))
        against = rng.exponential(size=(RESAMPLES, 1)) * (place < 2)
        total = (drawn.sum(axis=1, keepdims=True) + against) * len(strata)
        low += (drawn @ worth + against * worth.min(axis=0)) / total
        high += (drawn @ worth + against * worth.max(axis=0)) / total
        # Were the judges alike, each disagreement would fall either way.
        by_chance += weight * (2 * rng.binomial(differing, 0.5, by_chance.size) - differing)
    as_large = np.count_nonzero(np.abs(by_chance) >= abs(scores[2]) - 1e-9)
    figures: Figures = {}
    for n, name in enumerate((*names, "gain")):
        figures |= estimate(name, round(scores[n], 12), _between(low[:, n], high[:, n]))
    return figures | {"gain_p_value": (int(as_large) + 1) / (by_chance.size + 1)}


def _between(low: Floats, high: Floats) -> list[float]:
    return [round(percentiles(low)[0], 12), round(percentiles(high)[1], 12)]


def gains(figures: Figures, name: str) -> bool | None:
    """Whether the interval of the gain `name` is above zero, and the paired test agrees."""
    if figures[name] is None:
        return None
    return figures[f"{name}_interval"][0] > 0 and figures[f"{name}_p_value"] < ALPHA


def agreement(first_right: Flags, second_right: Flags) -> NDArray[np.int64]:
    """One stratum for `paired_accuracy`."""
    return np.bincount(2 * ~first_right + ~second_right, minlength=4).astype(np.int64)


def auroc(name: str, groups: Iterable[tuple[Flags, Floats]], rng: np.random.Generator) -> Figures:
    """The mean area under the ROC curve of the groups that have both classes.

    Each group is labels and probabilities, with NaN for none. It is resampled within each class.
    For each bound, both classes of the smallest group get one more episode, ranked against it.
    """
    areas, sizes, resampled = [], [], []
    for labels, given in groups:
        success, p = labels[~np.isnan(given)], given[~np.isnan(given)]
        if success.all() or not success.any():
            continue
        areas.append(roc_auc_score(success, p))
        values, ranks = np.unique(p, return_inverse=True)
        classes = ranks[success], ranks[~success]
        sizes.append(sorted(c.size for c in classes))
        resampled.append(np.zeros(RESAMPLES))
        for draw in range(RESAMPLES):  # Counting by rank spares a sort for each resample.
            good, bad = (np.bincount(rng.choice(c, c.size), minlength=values.size) for c in classes)
            resampled[-1][draw] = good @ (np.cumsum(bad) - bad / 2) / (good.sum() * bad.sum())
    if not areas:
        return estimate(name, None)
    smallest, mean = sizes.index(min(sizes)), np.mean(resampled, axis=0)
    against = (1 - rng.beta(sizes[smallest], 1, (RESAMPLES, 2)).prod(axis=1)) / len(areas)
    low, high = mean - against * resampled[smallest], mean + against * (1 - resampled[smallest])
    return estimate(name, float(np.mean(areas)), _between(low, high))


def calibration(success: Flags, p: Floats) -> Figures:
    """The reliability curve in equal bins of P(success), and the expected calibration error."""
    success, p = success[~np.isnan(p)], p[~np.isnan(p)]
    bins = np.searchsorted(np.linspace(0, 1, BINS + 1)[1:-1], p)
    curve = [
        {
            "episodes": int(inside.sum()),
            "p_success": float(p[inside].mean()),
            **rate("success_rate", success[inside].sum(), inside.sum()),
        }
        for inside in (bins == number for number in np.unique(bins))
    ]
    gaps = sum(b["episodes"] * abs(b["p_success"] - b["success_rate"]) for b in curve)
    return {"calibration_error": gaps / p.size if p.size else None, "reliability": curve}


def thresholds(success: Flags, p: Floats) -> list[Figures]:
    """The two error rates if PASS meant P(success) at or above each threshold."""
    good, bad = (p[~np.isnan(p) & chosen] for chosen in (success, ~success))
    if not good.size or not bad.size:
        return []
    return [
        {
            "threshold": step / 50,
            "false_pass_rate": float(np.mean(bad >= step / 50)),
            "false_fail_rate": float(np.mean(good < step / 50)),
        }
        for step in range(51)
    ]


def ratio(name: str, counts: Floats, totals: Floats, rng: np.random.Generator) -> Figures:
    """The sum of `counts` over that of `totals`, one of each an episode, resampled by episode."""
    counts, totals = counts[totals > 0], totals[totals > 0]
    if not totals.size:
        return estimate(name, None)
    draws = (rng.integers(totals.size, size=totals.size) for _ in range(RESAMPLES))
    resampled = np.array([counts[draw].sum() / totals[draw].sum() for draw in draws])
    return estimate(name, counts.sum() / totals.sum(), percentiles(resampled))
