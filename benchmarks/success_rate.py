"""How often a success rate's interval holds the truth: `python benchmarks/success_rate.py RUNS`.

Each setting simulates a policy, a judge that errs, and labels for a random sample. The control
trusts the judge, and the simplest method uses the labels alone.
"""

import argparse
import itertools
import json

import numpy as np

from guardian_ros.evaluate.statistics import rate
from guardian_ros.evaluate.success_rate import success_rate

JUDGES = {"good": (0.03, 0.03, 0.0), "lenient": (0.3, 0.02, 0.1), "useless": (0.5, 0.5, 0.0)}
"""Each one's rates of false passes, false fails and UNKNOWN."""
SIZES = ((50, 10), (200, 30), (1000, 100))


def counts_of(rng, truth, judge, episodes, labelled):
    false_pass, false_fail, unknown = judge
    success = rng.random(episodes) < truth
    verdict = (rng.random(episodes) < np.where(success, 1 - false_fail, false_pass)).astype(int)
    verdict[rng.random(episodes) < unknown] = 2
    label = np.where(np.arange(episodes) < labelled, success, 2)
    return np.bincount(3 * verdict + label, minlength=9).reshape(3, 3)


def coverage(rng, runs, truth, *setting):
    found = {"corrected": [], "judge alone": [], "labels alone": []}
    for _ in range(runs):
        counts = counts_of(rng, truth, *setting)
        unlabelled = np.outer(counts.sum(axis=1), (0, 0, 1))
        labels = rate("success_rate", counts[:, 1].sum(), counts[:, :2].sum())
        for arm, figures in zip(
            found, (*map(success_rate, (counts, unlabelled)), labels), strict=True
        ):
            low, high = figures["success_rate_interval"]
            found[arm].append((low <= truth <= high, high - low))
    return {arm: np.mean(results, axis=0) for arm, results in found.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=int)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    for name, judge in JUDGES.items():
        settings = itertools.product((0.1, 0.5, 0.8, 0.95), SIZES)
        found = [coverage(rng, args.runs, truth, judge, *sizes) for truth, sizes in settings]
        summary = {}
        for arm in found[0]:
            covered, width = np.transpose([one[arm] for one in found])
            values = {"coverage": covered.mean(), "least": covered.min(), "width": width.mean()}
            summary[arm] = {key: round(value, 3) for key, value in values.items()}
        print(json.dumps({name: summary}), flush=True)
