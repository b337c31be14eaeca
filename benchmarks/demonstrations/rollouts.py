"""Judges taught from demonstrations, scored on labelled rollouts: `rollouts.py CELL...`.

Each CELL is one task's folder, with episodes under `demos/` and `rollouts/`. The figures are means
over the cells.
"""

import argparse
from pathlib import Path

from common import Rows, episodes_in, taught
from drifts import DRIFTS, drifted

from guardian_ros.evaluate.controls import OTHER_END, Controls, start_twice
from guardian_ros.teach.dataset import LEAST_EPISODES


def score_cell(cell, rows, args):
    demos, rollouts = episodes_in(cell / "demos"), episodes_in(cell / "rollouts")
    kept = len(rollouts) - 2 * args.failures  # The last ones give failures to teach from.
    rollouts, failures = rollouts[:kept], [e for e in rollouts[kept:] if not e.success]
    asked = [(episode, episode.question()) for episode in rollouts]

    def score(row, judge, pairs=asked):
        for episode, question in pairs:
            rows.score(row, judge, episode, question, cell.name)

    main, source = demos[: args.demos], args.clips and cell / "demos"
    judge, figures = taught(main, "--method=goal", source=source)
    print(f"# {cell.name}: deploy {figures['deploy']}, suspects {figures['suspects']}", flush=True)
    score(f"goal, {args.demos}", judge)
    score("control: start twice", judge, [(e, start_twice(q)) for e, q in asked])
    controls = Controls(rollouts)
    score(
        "control: other end",
        judge,
        [(e, controls.borrowed(e, q)[OTHER_END]) for e, q in asked],
    )
    if some := asked[: args.drifted]:
        score("drift: none", judge, some)
        for drift in DRIFTS:
            changed = [(e, drifted(q, drift, n)) for n, (e, q) in enumerate(some)]
            score(f"drift: {drift.__name__}", judge, changed)
    for size in args.curve:
        score(f"goal, {size}", taught(demos[:size], "--method=goal", source=source)[0])
    for added in ([], failures) if failures else ([],):
        more = f" and {len(added)} failures" if added else ""
        if added:
            score(f"goal, {args.demos}{more}", taught(main + added, "--method=goal")[0])
        if args.resnet:
            from resnet import ResNetClassifier

            score(f"resnet, {args.demos}{more}", ResNetClassifier(main + added))
    if args.head is not None:
        least = demos[: max(args.demos, LEAST_EPISODES)]
        flags = ("--method=head", "--baseline-episodes=0", *args.head.split())
        score(f"head, {len(least)}", taught(least, *flags)[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cells", nargs="+", type=Path)
    add("--demos", type=int, default=10, help="How many to teach from.")
    add("--curve", type=int, nargs="*", default=[], help="Other numbers to teach from.")
    add("--clips", action="store_true", help="Teach from the frames in between, too.")
    add("--failures", type=int, default=0, help="Also teach with this many failures.")
    add("--drifted", type=int, default=0, help="How many of a cell's rollouts get each drift.")
    add("--resnet", action="store_true", help="Score this classifier too.")
    add("--head", nargs="?", const="", metavar="FLAGS", help="Score the head too.")
    args, rows = parser.parse_args(), Rows()
    for cell in args.cells:
        score_cell(cell, rows, args)
    rows.print()
