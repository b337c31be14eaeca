"""A judge taught from signals: `python benchmarks/signals.py FOLDER --seed N`.

The episodes' groups are dealt into five folds, and each is judged by what `guardian teach` learned
from the other four. UNKNOWN is wrong. Intervals come from resampling whole groups. The control
sees only each episode's duration, and the simplest method is one threshold on one channel's peak,
trough or last value.

The apple picks that the design never saw are those whose `group` has an odd CRC-32.
"""

import argparse
import collections
import contextlib
import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from driver_faults import FAULTS
from sklearn.tree import DecisionTreeClassifier

from guardian_ros import Guardian, Settings
from guardian_ros.episodes import EpisodeWriter, read_folder
from guardian_ros.evaluate.corpus import Selection
from guardian_ros.teach.pipeline import TeachOptions, teach

FOLDS = 5


@contextlib.contextmanager
def judge_of(train):
    with tempfile.TemporaryDirectory() as name:
        writer, out = EpisodeWriter(Path(name, "episodes")), Path(name, "judge")
        for e in train:
            writer.append(e.id, e.question(), success=e.success, group=e.extra.get("group"))
        options = TeachOptions(selection=Selection(paths=[writer.folder]), out=out, force=True)
        deploy = teach(options, Settings())["deploy"]
        print(f"Taught from {len(train)}: {'approved' if deploy else 'rejected'}", file=sys.stderr)
        with Guardian(judge=out, runtime="cpu") as guardian:
            yield guardian


def taught(train, test):
    with judge_of(train) as guardian:
        return [
            guardian.ask(e.question()).outcome == ("pass" if e.success else "fail") for e in test
        ]


def with_faults(episodes, rng):
    """For each fault, the verdicts on the successes and on the failures."""
    counts = collections.defaultdict(collections.Counter)
    _, fold = folds(episodes, rng)
    for n in range(FOLDS):
        with judge_of([episodes[i] for i in np.flatnonzero(fold != n)]) as guardian:
            for e in (episodes[i] for i in np.flatnonzero(fold == n)):
                for name, fault in FAULTS.items():
                    signals = tuple(s.holding(fault(s.read(), rng)) for s in e.signals)
                    outcome = guardian.ask(replace(e.question(), signals=signals)).outcome
                    counts[name][f"{'good' if e.success else 'bad'} {outcome}"] += 1
    return {name: dict(sorted(own.items())) for name, own in counts.items()}


def threshold(describe):
    def method(train, test):
        tree = DecisionTreeClassifier(max_depth=1, class_weight="balanced", random_state=0)
        tree.fit([*map(describe, train)], [e.success for e in train])
        return tree.predict([*map(describe, test)]) == [e.success for e in test]

    return method


def duration(episode):
    return [np.ptp(episode.signals[0].read().times)]


def extremes(episode):
    changes = [(values := s.read().values) - values[0] for s in episode.signals]
    return np.concatenate([part for v in changes for part in (v.max(0), v.min(0), v[-1])])


def folds(episodes, rng):
    _, group = np.unique([e.extra.get("group", e.id) for e in episodes], return_inverse=True)
    return group, (rng.permutation(group.max() + 1) % FOLDS)[group]


def score(method, episodes, rng, *, most=None, each=(None, None)):
    """It is taught from at `most` so many, or from `each` number of successes and failures."""
    success, right = np.array([e.success for e in episodes]), np.zeros(len(episodes))
    group, fold = folds(episodes, rng)
    for n in range(FOLDS):
        train, test = rng.permutation(np.flatnonzero(fold != n))[:most], np.flatnonzero(fold == n)
        train = [*train[success[train]][: each[0]], *train[~success[train]][: each[1]]]
        right[test] = method([episodes[i] for i in train], [episodes[i] for i in test])
    draws = rng.poisson(1, (2000, group.max() + 1))[:, group]
    weights = np.vstack([np.ones(len(group)), draws]) + 1e-9
    scores = sum(weights @ (right * side) / (weights @ side) for side in (success, ~success)) / 2
    return "{:.3f} [{:.2f}, {:.2f}]".format(scores[0], *np.quantile(scores[1:], [0.025, 0.975]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sizes", type=int, nargs="*", default=[100, 40])
    parser.add_argument("--faults", action="store_true", help="Add each of driver_faults.py.")
    args = parser.parse_args()
    episodes = [e.with_timeline(e.timeline.judged()) for e in read_folder(args.folder)]
    arms = {
        "taught": (taught, {}),
        **{f"taught from {size}": (taught, {"most": size}) for size in args.sizes},
        "taught from 10 successes and 5 failures": (taught, {"each": (10, 5)}),
        "taught from 10 successes": (taught, {"each": (10, 0)}),
        "one threshold, from 10 and 5": (threshold(extremes), {"each": (10, 5)}),
        "one threshold": (threshold(extremes), {}),
        "duration alone": (threshold(duration), {}),
    }
    for name, (method, how) in arms.items():
        found = score(method, episodes, np.random.default_rng(args.seed), **how)
        print(json.dumps({name: found}), flush=True)
    if args.faults:
        for name, counts in with_faults(episodes, np.random.default_rng(args.seed)).items():
            print(json.dumps({name: counts}))
