"""Stopping a policy early in the cell: `python benchmarks/early_stop.py --tasks N`.

The policy puts a cube in a bowl, and does not know when it has finished: it runs to its budget,
which is 1.5 times the longest demonstration. Each of its three motions fails one time in eight.
A judge is taught from ten clean runs, and the policy is tried again after a FAIL, up to 3 times.
"""

import argparse
import collections
import contextlib
import io
import itertools
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from guardian_ros import Settings
from guardian_ros.cli.main import main
from guardian_ros.core.question import Question
from guardian_ros.core.stop import Stop
from guardian_ros.core.timeline import Frame, Timeline, View
from guardian_ros.episodes import EpisodeWriter
from guardian_ros.evaluate.statistics import rate
from guardian_ros.evaluate.tables import figure
from guardian_ros.judges.load import load_judge
from guardian_ros.judges.watch.watch import Watch
from guardian_ros.sim.cameras import Cameras
from guardian_ros.sim.facts import Facts
from guardian_ros.sim.planner import make_plan
from guardian_ros.sim.sensors import GripperLog
from guardian_ros.sim.skills import FAILURES, perform
from guardian_ros.sim.tasks import Task
from guardian_ros.sim.things import WORKSPACE, Thing
from guardian_ros.sim.world import World

TEXT = "put the red cube in the blue bowl"
VIEWS = {"left": False, "wrist": True}
TICKS_A_LOOK, TRIES = 10, 4


class Stopped(Exception):
    pass


class Robot:
    """The cell is always the same. The things lie within 3 cm of their usual places."""

    def __init__(self, seed):
        self.seed, rng = seed, np.random.default_rng(seed)
        usual = np.mean(WORKSPACE, axis=0) + np.array([(0, -0.12), (0, 0.12), (0.1, -0.02)])
        names = (("red", "cube"), ("blue", "bowl"), ("green", "cube"))
        things = tuple(
            Thing(*name, tuple(xy + rng.uniform(-0.03, 0.03, 2)), rng.uniform(-0.3, 0.3))
            for name, xy in zip(names, usual, strict=True)
        )
        self.task = Task(text=TEXT, things=things, placed=(("red cube", "blue bowl"),))
        self.world = World(things, np.random.default_rng(0))
        self.cameras, self.gripper = Cameras(self.world, [*VIEWS]), GripperLog(self.world, seed)
        self._note_gripper = self.world.on_tick

    def facts(self):
        return Facts.of(self.world.state(), self.task)

    def moment(self):
        frames, time_s = self.cameras.frames(), self.world.data.time
        views = (View(n, moving=m, frames=[Frame.of(time_s, frames[n])]) for n, m in VIEWS.items())
        return Timeline(tuple(views), (self.gripper.signal(),))

    def run(self, number, failing, budget_s, look=None):
        """`look` is called five times a second, and may raise `Stopped`."""
        world, ticks, began_s = self.world, itertools.count(1), self.world.data.time
        rng = np.random.default_rng([self.seed, number])

        def on_tick():
            self._note_gripper()
            if look and next(ticks) % TICKS_A_LOOK == 0:
                look()

        world.on_tick = on_tick
        with contextlib.suppress(Stopped):
            for step in make_plan(self.task, self.facts()).steps:
                shares = FAILURES[step.action]
                failure = rng.choice(list(shares), p=list(shares.values()))
                perform(world, step, str(failure) if rng.random() < failing else "", rng)
            world.wait(max(0.0, began_s + budget_s - world.data.time))


def demonstration(seed):
    robot = Robot(seed)
    with contextlib.closing(robot.cameras):
        moments = [robot.moment()]
        robot.run(0, 0.0, 0.0, lambda: moments.append(robot.moment()))
    views = (
        View(name, moving=moving, frames=[moment.views[n].frames[0] for moment in moments])
        for n, (name, moving) in enumerate(VIEWS.items())
    )
    return Question("", TEXT, tuple(views), signals=moments[-1].signals)


def attempt(robot, begun, number, judge, settings, budget_s, stops):
    """Whether it passed. It is stopped early unless `stops`, which counts why, is None."""
    watch = Watch(judge, begun, settings, robot.world.data.time, retry=number > 0)

    def look():
        found = watch.look(robot.moment(), robot.world.data.time, Stop())
        robot.gripper.begin()
        if found.calls_for_stop:
            stops[found.warning or "done"] += 1
            raise Stopped

    robot.gripper.begin()
    robot.run(number, 1 / 8, budget_s, None if stops is None else look)
    ends = zip(begun.views, robot.moment().views, strict=True)
    views = tuple(View(view.name, view.start, end.start, view.moving) for view, end in ends)
    return judge.decide(Question("", TEXT, views), 600).passed


def one_task(seed, *how):
    """As in the node, every try is judged from the first one's start."""
    robot = Robot(seed)
    with contextlib.closing(robot.cameras):
        begun = Question("", TEXT, robot.moment().views)
        passed = any(attempt(robot, begun, number, *how) for number in range(TRIES))
    right = not robot.facts().unmet(robot.task)
    print(f"# {seed}: passed {passed}, right {right}, stops {how[-1]}", file=sys.stderr)
    return passed and right, robot.world.data.time


def compare(args, home):
    writer, lengths = EpisodeWriter(home / "demos", "jpg"), []
    for seed in range(args.seed, args.seed + args.demos):
        writer.append(str(seed), shown := demonstration(seed))
        lengths.append(shown.views[0].frames[-1].time_s)
    with contextlib.redirect_stdout(io.StringIO()):
        main(
            [
                "teach",
                "--force",
                str(home / "demos"),
                "--demos",
                f"--out={home / 'judge'}",
                "--threads=1",
            ]
        )
    settings = Settings(judge=str(home / "judge"), threads=1)
    judge, budget_s, stops = load_judge(settings), 1.5 * max(lengths), collections.Counter()
    seeds = range(args.seed + args.demos, args.seed + args.demos + args.tasks)
    found, seconds = {"budget_s": round(budget_s, 1)}, []
    for name, counter in (("to the budget", None), ("stopped early", stops)):
        finished, own = np.transpose(
            [one_task(s, judge, settings, budget_s, counter) for s in seeds]
        )
        share = figure(rate("finished", int(finished.sum()), len(seeds)), "finished")
        found[name] = {"finished": share, "robot_s": round(own.mean(), 1)}
        seconds.append(own)
    drawn = np.array(seconds)[
        :, np.random.default_rng(0).integers(len(seeds), size=(2000, len(seeds)))
    ]
    ratios = drawn[1].mean(axis=1) / drawn[0].mean(axis=1)
    return found | {
        "time": np.quantile(ratios, (0.025, 0.5, 0.975)).round(2).tolist(),
        "stops": stops,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=40)
    parser.add_argument("--demos", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(compare(parser.parse_args(), Path(folder))))
