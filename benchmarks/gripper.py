"""The gripper rules alone in the simulated cell: `python benchmarks/gripper.py SCENES --seed N`.

There is no camera, no taught judge and no model. The truth is the simulator's own state. The
control is the rule that most engineers write first: FAIL a grasp that ends fully closed.
"""

import argparse
import collections
import json

from guardian_ros import Guardian
from guardian_ros.evaluate.statistics import rate
from guardian_ros.evaluate.tables import figure
from guardian_ros.plans.steps import GRASP, MOVE, ROTATE
from guardian_ros.sim.cell import Cell
from guardian_ros.sim.parameters import GRIPPER_PARAMETERS
from guardian_ros.sim.planner import make_plan
from guardian_ros.sim.sensors import GripperLog

STEPS = 16


def kind_of(step, label):
    if label.success:
        return "good step"
    if step.action == GRASP and not label.after.held:
        return "missed grasp"
    dropped = step.action in (MOVE, ROTATE) and label.before.held and not label.after.held
    return "dropped" if dropped else "other failure"


def measure(seeds):
    guardian = Guardian(allow_guess=False, runtime="cpu", **GRIPPER_PARAMETERS)
    counts = collections.defaultdict(collections.Counter)
    for seed in seeds:
        cell = Cell(seed, step_failures=0.35)
        log = GripperLog(cell.world, seed)
        for _ in range(STEPS):
            if not (steps := make_plan(cell.task, cell.facts()).steps):
                break
            log.begin()
            label, felt = cell.run(steps[0]), log.signal().read()
            verdict = guardian.verify(
                steps[0].phrase, signals={"gripper": (felt.times, felt.values)}
            )
            control = steps[0].action == GRASP and felt.values[-1, 0] < 0.001
            failed = verdict.outcome == "fail"
            counts[kind_of(steps[0], label)].update(steps=1, rules=failed, control=int(control))
    return {
        kind: {"steps": n["steps"]}
        | {arm: figure(rate(arm, n[arm], n["steps"]), arm) for arm in ("rules", "control")}
        | {"failed": n["rules"]}
        for kind, n in sorted(counts.items())
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=int)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print(json.dumps(measure(range(args.seed, args.seed + args.scenes))))
