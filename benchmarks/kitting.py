"""A judge of a kitting cell, taught from one folder of episodes and scored on another.

    python benchmarks/kitting.py DEMONSTRATIONS ATTEMPTS [the flags of guardian teach]

An attempt's row may name its kind of `failure` and its `category`. It prints one line of JSON.
UNKNOWN counts as wrong, and intervals are 95%. The control asks about each attempt with its start
as its end, and the simplest method passes an attempt if the spot that changes in the demonstrations
of its instruction has changed.

In the published runs, the tray's filling and place, the light, the arm, a hand and a belt vary, and
there are seven kinds of failure. The jig is `test/jig.py`, which is seen obliquely.
"""

import argparse
import collections
import contextlib
import io
import json
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

from guardian_ros import Settings
from guardian_ros.cli.main import main
from guardian_ros.episodes import read_folder
from guardian_ros.evaluate.cache import TimedJudgement
from guardian_ros.evaluate.scores import Scores
from guardian_ros.evaluate.tables import figure
from guardian_ros.judges.load import load_judge

_CHANGED = 30  # Levels.


def share(right):
    if not right:
        return None
    low, high = binomtest(sum(right), len(right)).proportion_ci()
    return f"{sum(right)} of {len(right)} ({low:.2f} to {high:.2f})"


def changed(episode):
    view = episode.views[0]
    return np.abs(view.end.astype(int) - view.start).max(axis=2) > _CHANGED


def simplest(demonstrations, attempts):
    """Its balanced accuracy. It cannot pass an instruction that was never shown."""
    shown, right = collections.defaultdict(list), {True: [], False: []}
    for episode in demonstrations:
        shown[episode.instruction].append(changed(episode))
    spots = {text: np.mean(own, axis=0) >= 0.9 for text, own in shown.items()}
    for episode in attempts:
        spot = spots.get(episode.instruction)
        passed = spot is not None and changed(episode)[spot].mean() > 0.5
        right[episode.success].append(passed == episode.success)
    return round(float(np.mean([np.mean(own) for own in right.values()])), 2)


def scored(judge, attempts, *, verbose):
    scores, seconds, named, control = Scores(), [], [], []
    kinds = collections.defaultdict(list)
    for episode in attempts:
        question, began = episode.question(), time.process_time()
        found = judge.decide(question, 600)
        seconds.append(time.process_time() - began)
        scores.add(episode, TimedJudgement(found, 0.0, True), None)
        right = found.outcome == ("pass" if episode.success else "fail")
        kinds[episode.extra.get("failure") or "success"].append(right)
        if episode.category:
            named.append(found.category == episode.category)
        elif episode.success and len(control) < 10:
            frozen = question.with_timeline(question.timeline.frozen())
            control.append(judge.decide(frozen, 600).passed)
        if verbose and not (right and episode.category in ("", found.category)):
            print(episode.id, found.outcome, found.reasoning, dict(found.details))
    return {
        "balanced_accuracy": figure(scores.figures(), "macro_balanced_accuracy"),
        "right": {kind: share(own) for kind, own in kinds.items()},
        "named_rightly": share(named),
        "control_passed": share(control),
        "cpu_ms_a_verdict": round(1000 * statistics.median(seconds)),
    }


def run():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("demonstrations", type=Path)
    parser.add_argument("attempts", type=Path)
    parser.add_argument("--verbose", action="store_true", help="Print each wrong verdict.")
    args, flags = parser.parse_known_args()
    attempts = [*read_folder(args.attempts)]
    with tempfile.TemporaryDirectory() as folder:
        out, began = Path(folder, "judge"), time.process_time()
        words = ["teach", str(args.demonstrations), "--demos", "--out", str(out), "--force"]
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            main([*words, "--runtime=cpu", "--threads=1", "--json", *flags])
        if "error" in (taught := json.loads(printed.getvalue())):
            raise SystemExit(taught["error"])
        line = {
            "flags": flags,
            "deploy": taught["deploy"],
            "held_out": taught["tasks"][0]["held_out"]["success"],
            "cpu_s_to_teach": round(time.process_time() - began),
            "learned_mb": round(sum(f.stat().st_size for f in out.rglob("*.safetensors")) / 1e6, 1),
            "simplest": simplest(read_folder(args.demonstrations), attempts),
        }
        judge = load_judge(Settings(judge=str(out), runtime="cpu", threads=1))
        print(json.dumps(line | scored(judge, attempts, verbose=args.verbose)))


if __name__ == "__main__":
    run()
