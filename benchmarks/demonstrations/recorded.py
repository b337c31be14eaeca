"""A set of real demonstrations, which has no failures: `recorded.py FOLDER --bad ID...`.

It teaches from each block of consecutive demonstrations in turn, and scores the others: whole, and
cut short as failures. `--bad` names those that did not succeed. `--lamp` paints a lamp, 12 pixels
wide in 640 x 480, which lights in each demonstration and stays dark in half of the rest.

In episode 64 of the G1's set, the can ends on its side. That label is a model's.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import Rows, episodes_in, taught
from drifts import DRIFTS, drifted
from PIL import Image, ImageDraw

from guardian_ros.core.timeline import View


def cut_short(episode, share):
    frames = episode.views[0].frames
    cut = episode.timeline.cut(frames[0].time_s, frames[int(share * (len(frames) - 1))].time_s)
    return replace(episode, success=False).with_timeline(cut.judged())


def with_lamp(episode, lit):
    def painted(frame, on):
        image = Image.fromarray(frame).resize((640, 480))
        ImageDraw.Draw(image).ellipse((430, 400, 442, 412), (60, 230, 90) if on else (30, 70, 40))
        return np.asarray(image)

    view = episode.views[0]
    views = (View(view.name, painted(view.start, False), painted(view.end, lit)),)
    return replace(episode, views=views, success=lit)


def main(args):
    whole = episodes_in(args.folder)
    cuts = {e.id: cut_short(e, args.cut) for e in whole}
    episodes = [e.with_timeline(e.timeline.judged()) for e in whole]
    bad, rows = [e for e in episodes if e.id in args.bad], Rows()

    def score(row, judge, tested, change=lambda question, number: question):
        for number, episode in enumerate(tested):
            rows.score(row, judge, episode, change(episode.question(), number), "all")

    for first in range(0, len(episodes) - args.demos + 1, args.demos)[: args.blocks]:
        block = episodes[first : first + args.demos]
        others = [e for e in episodes if e not in block + bad]
        tested = others + [cuts[e.id] for e in others]
        judge, figures = taught(block, source=args.folder)
        name = f"{block[0].id} to {block[-1].id}"
        verdicts = {e.id: judge.decide(e.question(), 600).outcome for e in bad}
        print(json.dumps({"taught": name, "suspects": figures["suspects"], "bad": verdicts}))
        score(f"goal, {name}", judge, tested)
        if first:
            continue
        for drift in DRIFTS if args.drift else ():
            score(f"drift: {drift.__name__}", judge, tested, lambda q, n, d=drift: drifted(q, d, n))
        if args.resnet:
            from resnet import ResNetClassifier

            score("resnet", ResNetClassifier(whole[: args.demos]), tested)
        if args.lamp:
            judge, _ = taught([with_lamp(e, True) for e in block])
            score("lamp", judge, [with_lamp(e, n % 2 == 0) for n, e in enumerate(others)])
    rows.print()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path)
    add("--bad", nargs="*", default=[])
    add("--demos", type=int, default=10, help="How many to teach from.")
    add("--blocks", type=int, help="Stop after this many blocks.")
    add("--cut", type=float, default=0.3, help="The share at which nothing has been done yet.")
    add("--drift", action="store_true")
    add("--lamp", action="store_true")
    add("--resnet", action="store_true", help="Score this classifier too.")
    main(parser.parse_args())
