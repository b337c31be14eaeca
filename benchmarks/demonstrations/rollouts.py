"""Judges taught from demonstrations, scored on labelled rollouts: `rollouts.py CELL...`.

Each CELL is one task's folder, with episodes under `demos/` and `rollouts/`. The figures are means
over the cells.

A Meta-World episode replays the scripted expert in a new layout and light, under a front and a
wrist camera. Its faults are a miss, a drop, a stall or a stray, and its label is Meta-World's own.
"""

import argparse
from pathlib import Path

from common import Rows, episodes_in, taught
from drifts import DRIFTS, drifted

from guardian_ros.evaluate.controls import OTHER_END, Controls, start_twice


def score_cell(cell, rows, args):
    demos, rollouts = episodes_in(cell / "demos"), episodes_in(cell / "rollouts")
    asked = [(episode, episode.question()) for episode in rollouts]

    def score(row, judge, pairs=asked):
        for episode, question in pairs:
            rows.score(row, judge, episode, question, cell.name)

    main, source = demos[: args.demos], cell / "demos"
    judge, figures = taught(main, source=source)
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
        score(f"goal, {size}", taught(demos[:size], source=source)[0])
    if args.resnet:
        from resnet import ResNetClassifier

        score(f"resnet, {args.demos}", ResNetClassifier(main))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cells", nargs="+", type=Path)
    add("--demos", type=int, default=10, help="How many to teach from.")
    add("--curve", type=int, nargs="*", default=[], help="Other numbers to teach from.")
    add("--drifted", type=int, default=0, help="How many of a cell's rollouts get each drift.")
    add("--resnet", action="store_true", help="Score this classifier too.")
    args, rows = parser.parse_args(), Rows()
    for cell in args.cells:
        score_cell(cell, rows, args)
    rows.print()
