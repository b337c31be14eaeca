"""Real cells, with no labels and with some: `cells.py CELL... [--peers]`.

Each CELL has episodes under `demos/` and `rollouts/`. Labels are drawn from the rollouts, and a
judge is scored on the rest. `--peers` scores the other methods on the same splits instead.
"""

import argparse
import collections
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import caching_judge, episodes_in, teach_folder
from sklearn.metrics import roc_auc_score

from guardian_ros.episodes import EpisodeWriter
from guardian_ros.evaluate.controls import OTHER_END, Controls, start_twice
from guardian_ros.judges.manifest import Manifest


def splits(cell, args):
    """Each has a row's name, the episodes to teach from, and those to score."""
    demos, rollouts = episodes_in(cell / "demos")[:10], episodes_in(cell / "rollouts")
    demos = [replace(e, id=f"demo {e.id}") for e in demos]
    for words in args.labels:
        failures, successes, wrong = ([*map(int, words.split("+")), 0, 0])[:3]
        for draw in range(args.draws if failures + successes else 1):
            order = np.random.default_rng([args.seed, draw]).permutation(len(rollouts))
            good, bad = (
                [rollouts[n] for n in order if rollouts[n].success is s] for s in (True, False)
            )
            labelled = good[:successes] + bad[:failures]
            flipped = {e.id for e in good[:wrong] + bad[:wrong]}
            taught = [
                replace(e, success=e.success != (e.id in flipped), category="") for e in labelled
            ]
            yield words, demos + taught, good[successes:] + bad[failures:]


def goal_judge(episodes):
    """Through the real command, with its defaults."""
    with tempfile.TemporaryDirectory() as folder:
        writer = EpisodeWriter(Path(folder, "examples"))
        for episode in episodes:
            whole = episode.question()
            writer.append(episode.id, replace(whole, views=episode.views), success=episode.success)
        figures = teach_folder(
            Path(folder, "examples"), Path(folder, "judge"), "--threads=1", "--force"
        )
        return caching_judge(Manifest.open(Path(folder, "judge"))), figures


def scored(judge, episodes, ask=lambda episode: episode.question()):
    found = [judge.decide(ask(episode), 600) for episode in episodes]
    good = np.array([episode.success for episode in episodes])
    outcomes = np.array([str(one.outcome) for one in found])
    return {
        "right": (outcomes[good] == "pass", outcomes[~good] == "fail"),
        "false_pass": np.mean(outcomes[~good] == "pass"),
        "unknown": np.mean(outcomes == "unknown"),
        "auroc": roc_auc_score(good, [one.p_success or 0 for one in found]),
    }


def summary(runs):
    """The mean over draws. Its interval takes the draws as one, since they share their rollouts."""
    rates = np.array([[own.mean() for own in run["right"]] for run in runs]).mean(axis=0)
    counts = np.array([len(own) for own in runs[0]["right"]])
    drawn = np.random.default_rng(0).beta(
        rates * counts + 0.5, (1 - rates) * counts + 0.5, (4000, 2)
    )
    means = {key: np.mean([run[key] for run in runs]) for key in ("false_pass", "unknown", "auroc")}
    each = [round(np.mean([own.mean() for own in run["right"]]), 3) for run in runs]
    return rates.mean(), drawn.mean(axis=1), means | {"draws": each}


def show(name, accuracy, drawn, **more):
    low, high = np.quantile(drawn, [0.025, 0.975])
    more = {k: round(v, 3) if isinstance(v, float) else v for k, v in more.items()}
    line = {"row": name, "accuracy": f"{accuracy:.3f} ({low:.2f} to {max(high, accuracy):.2f})"}
    print(json.dumps(line | more), flush=True)


def main(args):
    if args.peers:
        from peers import PEERS
    rows = collections.defaultdict(lambda: collections.defaultdict(list))
    for cell in args.cells:
        for row, taught, rest in splits(cell, args):
            for name, peer in PEERS.items() if args.peers else ():
                rows[f"{name}, {row}"][cell.name].append(scored(peer(taught), rest))
            if args.peers:
                continue
            judge, figures = goal_judge(taught)
            rows[f"goal, {row}"][cell.name].append(found := scored(judge, rest))
            said = {key: figures[key] for key in ("deploy", "measured", "suspects", "objections")}
            print(
                "#",
                cell.name,
                row,
                f"passes {found['false_pass']:.2f} of failures",
                said,
                flush=True,
            )
            if row == "0":
                controls = Controls(rest)
                for name, ask in {
                    "start twice": lambda e: start_twice(e.question()),
                    "other end": lambda e, c=controls: c.borrowed(e, e.question())[OTHER_END],
                }.items():
                    rows[f"control: {name}"][cell.name].append(scored(judge, rest[::3], ask))
    for row, cells in rows.items():
        found = {cell: summary(runs) for cell, runs in cells.items()}
        for cell, (accuracy, drawn, more) in found.items():
            show(f"{row}: {cell}", accuracy, drawn, **more)
        rng = np.random.default_rng(0)
        mixed = np.mean([rng.permutation(own[1]) for own in found.values()], axis=0)
        show(f"{row}: mean", np.mean([own[0] for own in found.values()]), mixed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cells", nargs="+", type=Path)
    add(
        "--labels",
        nargs="+",
        default=["0", "5+5", "15+15"],
        metavar="FAILURES+SUCCESSES[+WRONG]",
        help="Added to ten demonstrations. WRONG of each kind get the other label.",
    )
    add("--draws", type=int, default=3)
    add("--seed", type=int, default=2026)
    add("--peers", action="store_true", help="This needs anomalib.")
    main(parser.parse_args())
