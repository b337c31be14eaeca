"""How long teaching takes with no frame cached, and the stall beside the head's: `speed.py CELL`.

The stall is the time from the end frames to the outcome, once the start frames have been prepared.
"""

import argparse
import json
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import SETTINGS, episodes_in, teach, teach_folder

from guardian_ros.core.cache import cache_root
from guardian_ros.core.stop import Stop
from guardian_ros.judges.load import load_judge
from guardian_ros.teach.dataset import LEAST_EPISODES


def stall_s(judge, question):
    judge.prepare(question.with_timeline(question.timeline.at_start()), Stop())
    began = time.perf_counter()
    next(judge.stream(question, Stop()))
    return time.perf_counter() - began


def main(args, home):
    demos, rollouts = episodes_in(args.cell / "demos"), episodes_in(args.cell / "rollouts")
    teach(
        demos[:LEAST_EPISODES], home / "head", "--method=head", "--steps=2", "--baseline-episodes=0"
    )
    (home / "encoders").symlink_to(cache_root(SETTINGS) / "encoders")
    flags = (home / "goal", f"--cache-dir={home}")
    chosen = [f"--episode={episode.id}" for episode in demos[: args.demos]]
    found = {"teach_s": teach_folder(args.cell / "demos", *flags, "--demos", *chosen)["seconds"]}
    failure = next(episode for episode in reversed(rollouts) if not episode.success)
    found["add_s"] = teach([failure], *flags, "--add")["seconds"]
    judges = [
        load_judge(replace(SETTINGS, judge=str(home / n), threads=0)) for n in ("goal", "head")
    ]
    stalls = np.array([[stall_s(judge, e.question()) for judge in judges] for e in rollouts[:40]])
    goal_s, head_s = np.median(stalls, axis=0).round(3).tolist()
    ratios = np.quantile(stalls[:, 0] / stalls[:, 1], [0.25, 0.5, 0.75]).round(2).tolist()
    print(json.dumps(found | {"goal_s": goal_s, "head_s": head_s, "ratio_quartiles": ratios}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cell", type=Path, help="It has episodes under demos/ and rollouts/.")
    parser.add_argument("--demos", type=int, default=10)
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args(), Path(folder))
