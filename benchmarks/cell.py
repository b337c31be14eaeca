"""A taught judge in the cell: `python benchmarks/cell.py JUDGE --test FOLDER --tasks N`.

`--test` scores it on episodes, as they are and with their instructions shuffled. `--real` shows it
other footage under instructions that it knows. `--tasks` runs the demo's closed loop, without ROS,
with the gripper rules and without them.
"""

import argparse
import collections
import contextlib
import json
import random
from dataclasses import replace
from pathlib import Path

from guardian_ros import Settings
from guardian_ros.core.question import Question
from guardian_ros.core.recovery import Recovery
from guardian_ros.core.request import Receipt
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import Verdict
from guardian_ros.episodes import read_folder
from guardian_ros.evaluate.cache import TimedJudgement
from guardian_ros.evaluate.scores import Scores
from guardian_ros.evaluate.statistics import rate
from guardian_ros.evaluate.tables import figure
from guardian_ros.judges.load import load_judge
from guardian_ros.judges.manifest import Manifest
from guardian_ros.judges.signals.gripper import judge_grippers
from guardian_ros.judges.wrappers.calibration import Calibrated
from guardian_ros.plans.executor import Executor
from guardian_ros.sim.cameras import Cameras
from guardian_ros.sim.cell import Cell
from guardian_ros.sim.parameters import CAMERAS, GRIPPER_PARAMETERS, MOVING, PARAMETERS, limits
from guardian_ros.sim.sensors import GripperLog
from guardian_ros.sim.trial import with_oracle, without_verifier
from guardian_ros.teach.methods.head.method import Head


def on_episodes(judge, folder, most=None):
    episodes = list(read_folder(folder))[:most]
    shuffled = random.Random(0).sample([e.instruction for e in episodes], len(episodes))
    scores = {"true": Scores(), "shuffled": Scores()}
    for episode, other in zip(episodes, shuffled, strict=True):
        question = episode.question()
        for name, text in (("true", question.subtask), ("shuffled", other)):
            found = judge.decide(replace(question, subtask=text), 600)
            scores[name].add(episode, TimedJudgement(found, 0.0, True), None)
    true, shuffled = (part.figures() for part in scores.values())
    names = ("macro_balanced_accuracy", "false_pass_rate", "false_fail_rate", "unknown_rate")
    return {
        **{name: figure(true, name) for name in (*names, "auroc")},
        "exact": true["macro_balanced_accuracy"],
        "shuffled": figure(shuffled, "macro_balanced_accuracy"),
        "caught, named": {
            name: f"{found['failures']}: {figure(found, 'recall')}, {found['named_rate']:.2f}"
            for name, found in true["categories"].items()
        },
    }


def on_other_footage(judge, folder, most=None):
    known = ("grasp red cube", "release", "move grasped object to blue bowl")
    episodes = [e for index in sorted(folder.rglob("episodes.jsonl")) for e in read_folder(index)]
    episodes, unknown = episodes[:most], 0
    for n, episode in enumerate(episodes):
        views = tuple(
            replace(episode.question().views[0], name=name, moving=False) for name in CAMERAS
        )
        unknown += judge.decide(Question("", known[n % 3], views), 600).fault == "unfamiliar"
    return {"episodes": len(episodes), **rate("unknown_rate", unknown, len(episodes))}


class Watcher:
    """A `Verifier` that renders the cell's cameras and advises by the node's rule."""

    def __init__(self, cell, cameras, judge, settings):
        self.settings, self.gripper = settings, GripperLog(cell.world, cell.seed)
        self.overruled = False
        self.cell, self.cameras, self.judge = cell, cameras, judge
        self.recovery, self.frames = Recovery(settings), cameras.frames()
        self.mistakes = []

    def verify_plan(self, task, plan, *, episode_id):
        verdict = self.ask(Question(task, plan=tuple(plan)))
        if verdict.passed and self.cell.plan_failure:
            self.mistakes.append("passed a bad plan")
        return verdict

    def begin(self, subtask, *, task, episode_id):
        self.start = self.frames
        self.gripper.begin()
        return Receipt(subtask)

    def verify(self, attempt):
        self.frames = self.cameras.frames()
        views = tuple(View(n, self.start[n], self.frames[n], n in MOVING) for n in CAMERAS)
        verdict = self.ask(
            Question(
                self.cell.task.text, attempt.attempt_id, views, signals=(self.gripper.signal(),)
            )
        )
        if verdict.fault or verdict.passed != self.cell.labels[-1].success:
            self.mistakes.append(verdict.fault or f"false {verdict.outcome}")
        return verdict

    def abort(self, attempt):
        pass

    def ask(self, question):
        found = self.judge.decide(question, 600)
        if (ruling := judge_grippers(question, self.settings)) is not None:
            effects = ((j.outcome, j.category in self.settings.replan_on) for j in (found, ruling))
            self.overruled |= len(set(effects)) > 1
            found = ruling
        advice = self.recovery.advise(found, "task", question.subtask, question.kind).advice
        return Verdict.of(found, advice=advice, kind=question.kind, subtask=question.subtask)


def one_task(judge, settings, seed):
    cell = Cell(seed)
    with contextlib.closing(Cameras(cell.world)) as cameras:
        watcher = Watcher(cell, cameras, judge, settings)
        how = limits(settings) | {"look_wait_s": 0.0}
        executor = Executor(lambda *_: cell.plan(), cell.run, watcher, **how)
        return executor.run(cell.task.text).completed and cell.done(), watcher


def closed_loop(judge, settings, seeds):
    done, lost = collections.Counter(), collections.defaultdict(list)
    for seed in seeds:
        ours, watcher = one_task(judge, settings, seed)
        # The cell repeats exactly, so it is run again only if the gripper changed some advice.
        alone = (
            one_task(judge, replace(settings, signals=()), seed)[0] if watcher.overruled else ours
        )
        oracle = with_oracle(Cell(seed), settings)
        done.update(
            none=without_verifier(Cell(seed)), taught=alone, with_gripper=ours, oracle=oracle
        )
        if oracle and not ours:
            lost[", ".join(sorted(set(watcher.mistakes))) or "right verdicts"].append(seed)
    rates = {arm: figure(rate(arm, count, len(seeds)), arm) for arm, count in done.items()}
    share = (done["taught"] - done["none"]) / max(1, done["oracle"] - done["none"])
    return rates | {"share_of_gain": share, "lost": lost}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("judges", nargs="+")
    parser.add_argument("--test", type=Path)
    parser.add_argument("--real", type=Path)
    parser.add_argument("--episodes", type=int, help="Take only the first so many of each folder.")
    parser.add_argument("--tasks", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    for name in args.judges:
        settings = Settings.from_parameters(
            PARAMETERS | GRIPPER_PARAMETERS | {"judge": name, "threads": 1}
        )
        taught = Manifest.named(name)
        cached = Calibrated(Head().load(taught, settings), taught.calibration)
        result = {"judge": name}
        if args.test:
            result["test"] = on_episodes(cached, args.test, args.episodes)
        if args.real:
            result["real"] = on_other_footage(cached, args.real, args.episodes)
        if args.tasks:
            seeds = range(args.seed, args.seed + args.tasks)
            result["loop"] = closed_loop(load_judge(settings), settings, seeds)
        print(json.dumps(result), flush=True)
