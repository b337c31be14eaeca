"""The shipped head against a goal judge, on the simulated cell's commonest instructions.

    guardian collect --episodes 800 --seed 1 --out taught
    guardian collect --episodes 400 --seed 903 --out test
    python benchmarks/head_or_goal.py taught test

The goal judge learns from every labelled episode of those instructions in `taught`. Both are then
scored on the same episodes of `test`. The control is the same judge shown the start frames twice.
`--ranks 1 4` leaves out the commonest, "release", which is most of the work.
"""

import argparse
import collections
import contextlib
import json
import tempfile
from pathlib import Path

import numpy as np

from guardian_ros import Settings
from guardian_ros.episodes import read_folder
from guardian_ros.evaluate.controls import start_twice
from guardian_ros.evaluate.corpus import Selection
from guardian_ros.evaluate.statistics import agreement, paired_accuracy, rate
from guardian_ros.evaluate.tables import figure
from guardian_ros.judges.load import load_judge
from guardian_ros.teach.lesson import LEAST_DEMONSTRATIONS
from guardian_ros.teach.pipeline import TeachOptions, teach
from guardian_ros.teach.tasks import MOST_TASKS


def unanswerable(taught, test):
    """The share of `test` that a goal judge of all the instructions it can take would not know."""
    successes = collections.Counter(e.instruction for e in taught if e.success)
    known = {text for text, n in successes.most_common(MOST_TASKS) if n >= LEAST_DEMONSTRATIONS}
    share = rate("share", sum(e.instruction not in known for e in test), len(test))
    seen = len({e.instruction for e in taught})
    return {"instructions": seen, "teachable": len(known), "unknown": figure(share, "share")}


def outcomes_of(judge, episodes):
    """Shape (episodes, 2): the outcome, and the control's."""
    with contextlib.closing(load_judge(Settings(judge=judge, runtime="cpu", threads=1))) as loaded:
        questions = (episode.question() for episode in episodes)
        return np.array(
            [
                [loaded.decide(q, 600).outcome.value for q in (own, start_twice(own))]
                for own in questions
            ]
        )


def scores(head, goal, success):
    """Balanced accuracies. UNKNOWN counts as wrong."""
    wanted = np.where(success, "pass", "fail")

    def paired(names, first, second):
        classes = [c for c in (success, ~success) if success.any() and not success.all()]
        strata = [agreement((first == wanted)[c], (second == wanted)[c]) for c in classes]
        found = paired_accuracy(names, strata, np.random.default_rng(0))
        return {name: figure(found, name) for name in (*names, "gain")}

    found = {"successes": int(success.sum()), "failures": int((~success).sum())}
    found |= paired(("head's control", "goal's control"), head[:, 1], goal[:, 1])
    found |= paired(("head", "goal"), head[:, 0], goal[:, 0])
    for name, said in (("head", head[:, 0]), ("goal", goal[:, 0])):
        found[f"{name}'s false passes"] = int(np.sum(said[~success] == "pass"))
        found[f"{name}'s unknowns"] = int(np.sum(said == "unknown"))
    return found


def compare(taught_folder, test_folder, ranks, out):
    """`ranks` is a slice of the instructions, the commonest first."""
    taught = list(read_folder(taught_folder))
    commonest = dict(collections.Counter(e.instruction for e in taught).most_common()[ranks])
    selection = Selection(
        paths=[taught_folder], ids=[e.id for e in taught if e.instruction in commonest]
    )
    options = TeachOptions(selection=selection, out=out, force=True, baseline_episodes=0)
    figures = teach(options, Settings(runtime="cpu", threads=1))
    test = list(read_folder(test_folder))
    asked = [e for e in test if e.instruction in commonest]
    head, goal = (outcomes_of(judge, asked) for judge in ("cell", str(out)))
    success, texts = np.array([e.success for e in asked]), np.array([e.instruction for e in asked])
    return {
        "taught_from": commonest,
        "goal_passed_its_test": figures["deploy"],
        "together": scores(head, goal, success),
        "each": {t: scores(*(a[texts == t] for a in (head, goal, success))) for t in commonest},
        "all_instructions": unanswerable(taught, test),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("taught", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--ranks", type=int, nargs=2, default=(0, 4), metavar=("FROM", "TO"))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        found = compare(args.taught, args.test, slice(*args.ranks), Path(scratch, "judge"))
    print(json.dumps(found, indent=2))
