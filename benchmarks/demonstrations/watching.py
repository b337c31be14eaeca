"""Done and warnings, from the first ten demonstrations of each cell: `watching.py CELL...`.

A CELL has episodes under `demos/` and `rollouts/`. Those of `rollouts/` may give `done_s`, or
`fault` and `fault_s`. A folder of demonstrations alone is split, and each of the rest is listed.
"""

import argparse
import collections
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import SETTINGS, caching_judge, episodes_in, teach_folder
from scipy.stats import binomtest, spearmanr

from guardian_ros.episodes import EpisodeWriter
from guardian_ros.evaluate.watching.summary import summary_of
from guardian_ros.judges.manifest import Manifest
from guardian_ros.judges.watch.playback import moments, play_back

WAYS = {
    "cameras and signals": lambda timeline: timeline,
    "cameras alone": lambda timeline: replace(timeline, signals=()),
    "control: frozen at the start": lambda timeline: timeline.frozen(),
}


def watched(judge, episode, way):
    recorded = moments(way(episode.timeline), SETTINGS.watch_hz)
    course = [progress for _, progress in play_back(judge, episode.instruction, recorded, SETTINGS)]
    return summary_of(episode, course)


def length_s(episode):
    return episode.views[0].frames[-1].time_s - episode.views[0].frames[0].time_s


def by_timer(demos, episode):
    """The simplest peer: done after the shortest demonstration, and a warning after the longest."""
    lengths, own = [*map(length_s, demos)], length_s(episode)
    done_s, warning_s = (s if s <= own else None for s in (min(lengths), max(lengths)))
    return {"done_s": done_s, "warning_s": warning_s, "warning": "late", "duration_s": own}


def share(flags):
    if not flags:
        return None
    low, high = binomtest(sum(flags), len(flags)).proportion_ci()
    return f"{sum(flags)}/{len(flags)} = {np.mean(flags):.3f} [{low:.2f}, {high:.2f}]"


def quartiles(values):
    return np.quantile(values, [0.25, 0.5, 0.75]).round(2).tolist() if values else None


def in_time(found):
    return found["warning_s"] is not None and found["warning_s"] < found["duration_s"]


def figures(pairs):
    good, bad = ([(e, f) for e, f in pairs if e.success is wanted] for wanted in (True, False))
    timed = [(e, f) for e, f in good if f["done_s"] is not None and "done_s" in e.extra]
    late = [f["done_s"] - e.extra["done_s"] for e, f in timed]
    faults = collections.defaultdict(list)
    for episode, found in bad:
        if "fault" in episode.extra:
            faults[episode.extra["fault"]].append((episode.extra["fault_s"], found))
    curves = [f["progress"] for _, f in good if len({s for _, s in f.get("progress", ())}) > 1]
    return {
        "done in successes": share([f["done_s"] is not None for _, f in good]),
        "late_s": quartiles(late),
        "over 0.5 s early": share([seconds < -0.5 for seconds in late]),
        "done in failures": share([f["done_s"] is not None for _, f in bad]),
        "warned in failures": share([in_time(f) for _, f in bad]),
        "warned in successes": share([f["warning_s"] is not None for _, f in good]),
        "rank correlation": quartiles([spearmanr(curve).statistic for curve in curves]),
        **{
            fault: {
                "warned": share([in_time(f) for _, f in own]),
                "delay_s": quartiles([f["warning_s"] - at for at, f in own if in_time(f)]),
                "as": collections.Counter(f["warning"] for _, f in own if in_time(f)),
            }
            for fault, own in sorted(faults.items())
        },
    }


def labels(cell, args, folder):
    """Rollouts of each outcome, drawn from those that are not watched."""
    watching = {episode.id for episode in episodes_in(cell / args.part)[: args.most]}
    rest = [episode for episode in episodes_in(cell / "rollouts") if episode.id not in watching]
    drawn, writer = np.random.default_rng(args.seed).permutation(rest), EpisodeWriter(folder)
    for success in (True, False):
        for episode in [e for e in drawn if e.success is success][: args.labels]:
            writer.append(f"label {episode.id}", episode.question(), success=success)
    return folder


def main(args):
    rows = collections.defaultdict(list)
    for cell in args.cells:
        labelled = (cell / "rollouts").is_dir()
        everything = episodes_in(source := cell / "demos" if labelled else cell)
        demos = everything[: args.demos]
        with tempfile.TemporaryDirectory() as folder:
            chosen = [f"--episode={episode.id}" for episode in demos]
            teach_folder(source, out := Path(folder, "judge"), "--demos", "--threads=1", *chosen)
            if args.labels:
                teach_folder(
                    labels(cell, args, Path(folder, "labels")), out, "--add", "--threads=1"
                )
            judge = caching_judge(Manifest.open(out))
        for number, episode in enumerate(
            episodes_in(cell / args.part)[: args.most] if labelled else everything[args.demos :]
        ):
            for name, way in WAYS.items():
                if name != "cameras and signals" and number >= args.controls:
                    continue
                found = watched(judge, episode, way)
                if labelled:
                    rows[name].append((episode, found))
                else:
                    keys = ("id", "duration_s", "done_s", "warning_s", "reasoning", "fault")
                    print(json.dumps({"row": name} | {key: found[key] for key in keys}), flush=True)
            if labelled:
                rows["peer: a timer"].append((episode, by_timer(demos, episode)))
    for name, pairs in rows.items():
        print(json.dumps({"row": name, **figures(pairs)}), flush=True)
    first = rows[next(iter(WAYS))]
    for source in dict.fromkeys(episode.source for episode, _ in first):
        own = figures([pair for pair in first if pair[0].source == source])
        print(json.dumps({"task": source, **{k: v for k, v in own.items() if " in " in k}}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cells", nargs="+", type=Path)
    parser.add_argument("--demos", type=int, default=10, help="How many to teach from.")
    parser.add_argument("--controls", type=int, default=4, help="How many also go without signals.")
    parser.add_argument("--part", default="rollouts", help="The folder of those to watch.")
    parser.add_argument("--most", type=int, help="Of each cell's rollouts.")
    parser.add_argument("--labels", type=int, default=0, help="Of each outcome, to teach from too.")
    parser.add_argument("--seed", type=int, default=2026, help="Of the draw of labels.")
    main(parser.parse_args())
