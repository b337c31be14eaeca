"""Kits that the executor finishes in the simulated cell, with one step in five made to fail.

python benchmarks/kitting_job.py --kits 300 --seed 1000

Ctrl-C ends a judge's row with the kits so far.

A kit is finished if the executor completed it and it is right.
"""

import argparse
import collections
import contextlib
import json
import tempfile
from pathlib import Path

import numpy as np
from scipy.ndimage import uniform_filter
from tqdm import tqdm

from guardian_ros import Guardian
from guardian_ros.core.question import Question
from guardian_ros.core.request import Receipt
from guardian_ros.core.settings import Settings
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import Judgement, Outcome
from guardian_ros.episodes import EpisodeWriter, read_folder
from guardian_ros.evaluate.statistics import rate
from guardian_ros.judges.base import Judge
from guardian_ros.sim.cameras import Cameras
from guardian_ros.sim.kitting import demonstrations
from guardian_ros.sim.kitting.cell import KitCell
from guardian_ros.sim.kitting.job import fill_kit
from guardian_ros.sim.kitting.order import CAMERA, PARAMETERS, REWORK, read_step


class ColourInSlot(Judge):
    """The simplest rival: is the middle of the slot nearest to the right part's colour?"""

    name = fingerprint = "colour in the slot"

    def __init__(self, folder):
        questions = (episode.question() for episode in read_folder(folder))
        shown = [(*read_step(question.subtask), question.views[0]) for question in questions]
        change = collections.defaultdict(float)
        for _, slot, view in shown:
            change[slot] += uniform_filter(np.abs(view.end - view.start.astype(float)).sum(2), 25)
        self.middles = {s: np.unravel_index(c.argmax(), c.shape) for s, c in change.items()}
        self.colours = [(part, self.colour(view.end, slot)) for part, slot, view in shown]
        self.colours += [("", self.colour(view.start, slot)) for _, slot, view in shown]

    def colour(self, frame, slot):
        row, column = self.middles[slot]
        return frame[row - 8 : row + 9, column - 8 : column + 9].mean((0, 1))

    def judge(self, question, stop):
        if question.plan:
            yield Judgement(outcome=Outcome.PASS)
            return
        part, slot = read_step(question.subtask)
        colour = self.colour(question.views[0].end, slot)
        seen, _ = min(self.colours, key=lambda known: np.linalg.norm(known[1] - colour))
        category = "" if seen == part else "wrong_object" if seen else "no_progress"
        yield Judgement(outcome=Outcome.FAIL if category else Outcome.PASS, category=category)


class Line:
    """One kit's cell, and the node's client as the Python API plays it."""

    def __init__(self, seed, guardian, counts, mistakes):
        self.cell, self.guardian = KitCell(seed), guardian
        self.counts, self.mistakes = counts, mistakes
        self.cameras = Cameras(self.cell.world, (CAMERA,))
        self.scene = self.cameras.frames()
        self.close = self.cameras.close

    def run(self, step):
        self.truth = self.cell.run(step)
        self.scene = self.cameras.frames()
        self.counts["reworks" if step == REWORK else "steps"] += 1

    def verify_plan(self, task, plan, *, episode_id):
        return self.guardian.verify_plan(task, plan, self.scene, episode_id=episode_id)

    def check(self, subtask, *, task):
        return self.guardian.check(subtask, self.scene, task=task)

    def begin(self, subtask, **about):
        self.begun, self.about = (subtask, self.scene), about
        return Receipt(subtask)

    def verify(self, attempt):
        verdict = self.guardian.verify(*self.begun, self.scene, **self.about)
        said = verdict.fault or verdict.failure_kind or verdict.category or "pass"
        self.counts[f"{self.truth or 'worked'} -> {said}"] += 1
        if self.mistakes and said != (self.truth or "pass"):
            view = View(CAMERA, self.begun[1][CAMERA], self.scene[CAMERA])
            self.mistakes.append(
                f"kit-{self.cell.seed}-{len(self.cell.truths)}",
                Question("", verdict.subtask, (view,)),
                success=not self.truth,
                truth=self.truth,
                said=f"{said}: {verdict.reasoning}",
                retry="retry_of" in verdict.details,
            )
        return verdict

    def abort(self, attempt):
        pass

    def verify_job(self, episode_id, *, subtasks):
        verdict = self.guardian.verify_job(episode_id, self.scene, subtasks=subtasks)
        self.counts[f"job {'right' if self.cell.done() else 'wrong'} -> {verdict.outcome}"] += 1
        return verdict


def figures(ends):
    """From whether each kit was passed, and whether it was right."""
    finished = sum(passed and right for passed, right in ends)
    wrong = sum(passed and not right for passed, right in ends)
    kits = len(ends)
    return {"kits": kits, **rate("finished", finished, kits), **rate("passed_wrong", wrong, kits)}


def with_judge(judge, seeds, mistakes=None):
    settings = Settings.from_parameters(PARAMETERS)
    counts, ends, flawed = collections.Counter(), [], {}
    with Guardian(settings, judge=judge) as guardian, contextlib.suppress(KeyboardInterrupt):
        for seed in tqdm(seeds, unit="kit", mininterval=10):
            with contextlib.closing(Line(seed, guardian, counts, mistakes)) as line:
                result = fill_kit(line.cell.plan(), line.run, line, settings)
            ends.append((result.completed, line.cell.done()))
            if not all(ends[-1]):
                flawed[seed] = result.reason or "It passed while wrong."
    return figures(ends) | {"counts": dict(sorted(counts.items())), "flawed": flawed}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kits", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1000, help="Of the demonstrations and kits.")
    parser.add_argument("--rows", nargs="+", default=["none", "colour", "guardian"])
    parser.add_argument("--mistakes", type=Path, help="A folder for the steps that are misjudged.")
    args = parser.parse_args()
    seeds = range(args.seed, args.seed + args.kits)
    with tempfile.TemporaryDirectory() as temporary:
        shown, judge = Path(temporary, "demonstrations"), Path(temporary, "judge")
        demonstrations.record(shown, args.seed)
        for row in args.rows:
            if row == "none":
                found = figures([(True, KitCell(seed).run_blindly()) for seed in seeds])
            elif row == "colour":
                found = with_judge(ColourInSlot(shown), seeds) | {"flawed": None}
            else:
                demonstrations.teach(shown, judge)
                found = with_judge(judge, seeds, args.mistakes and EpisodeWriter(args.mistakes))
            print(json.dumps({"row": row, **found}, indent=1), flush=True)


if __name__ == "__main__":
    main()
