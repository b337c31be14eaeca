"""What a month of 10 s attempts from two VGA cameras takes of the default quota.

    python benchmarks/recording.py EPISODES --failures 0.05

The episodes' pictures, scaled to VGA and given a sensor's noise, are saved at each detail to find
its size. The node's own budget then spends those sizes on a month of verdicts.
"""

import argparse
import collections
import itertools
import json
import random
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from guardian_ros import Settings
from guardian_ros.core.question import Question
from guardian_ros.core.request import Request
from guardian_ros.core.timeline import Frame, View
from guardian_ros.core.verdict import Judgement, Outcome
from guardian_ros.episodes.sample import SAMPLED_ONE_IN
from guardian_ros.episodes.writer import BRIEF, ENDS, SMALL, WHOLE, EpisodeWriter
from guardian_ros.evaluate.corpus import Corpus, Selection
from guardian_ros.outputs.budget import MONTH_DAYS, Budget

PASS, FAIL = (
    Request("try-1", "put the part in the tray").verdict(judgement)
    for judgement in (Judgement(outcome=Outcome.PASS), Judgement(outcome=Outcome.FAIL))
)
ROW_BYTES = 1500


def filmed(name, view, rng):
    """Five frames a second."""
    start, end = (
        (np.asarray(Image.fromarray(f).resize((640, 480))) + rng.normal(0, 2, (480, 640, 3)))
        .clip(0, 255)
        .astype(np.uint8)
        for f in (view.start, view.end)
    )
    return View(name, frames=[Frame.of(n / 5, end if n > 25 else start) for n in range(51)])


def sizes_of(path, count):
    rng, sizes = np.random.default_rng(0), {None: ROW_BYTES}
    with tempfile.TemporaryDirectory() as folder:
        corpus = Corpus(Selection(paths=[path], demonstrations=True), Settings(), Path(folder))
        questions = [
            Question("", "a", (filmed("a", q.views[0], rng), filmed("b", q.views[-1], rng)))
            for _, q in itertools.islice(corpus.questions(), count)
        ]
        for detail in (WHOLE, BRIEF, ENDS, SMALL):
            written = []
            for question in questions:
                EpisodeWriter(Path(folder), wrote=written.append).append("a", question, detail)
            sizes[detail.name or "whole"] = round(np.mean(written)) + ROW_BYTES
    return sizes


def main(args):
    sizes, rng = sizes_of(args.episodes, args.sample), random.Random(0)
    quota = Settings().record_quota_mb * 10**6
    budget, used = Budget(quota, MONTH_DAYS, 0, 0), 0
    kept = {"pass": collections.Counter(), "fail": collections.Counter()}
    for second in range(0, args.days * 86_400, 10):
        verdict = FAIL if rng.random() < args.failures else PASS
        detail = budget.detail_of(verdict, min(1, SAMPLED_ONE_IN * rng.random()), second)
        name = detail and (detail.name or "whole")
        budget.spend(sizes[name])
        used += sizes[name]
        kept[verdict.outcome.value][name or "row"] += 1
    print(json.dumps({"bytes": sizes, "share_of_quota": round(used / quota, 3), "kept": kept}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("episodes", type=Path)
    parser.add_argument("--failures", type=float, default=0.05)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--sample", type=int, default=5, help="Episodes to measure.")
    main(parser.parse_args())
