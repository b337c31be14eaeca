"""One task in one scene, with failures injected. Everything follows from the seed."""

from typing import Final

import numpy as np

from guardian_ros.core.verdict import PLAN_CATEGORIES
from guardian_ros.plans.steps import Step
from guardian_ros.sim.facts import Facts
from guardian_ros.sim.labels import Label, label_step
from guardian_ros.sim.planner import make_plan, spoil, write_plan
from guardian_ros.sim.skills import FAILURES, draw_failure, perform
from guardian_ros.sim.tasks import FAMILIES, make_task
from guardian_ros.sim.world import World

SEEDS: Final = 2**32
"""Users' seeds are below this."""


class Cell:
    """Whether the nth plan or step fails depends on the seed and n alone, never on the scene.

    Args:
        seed: From 0. Consecutive seeds go through the kinds of task in turn.
        step_failures: The chance that a step is perturbed.
        plan_failures: The chance that a plan is.

    Attributes:
        labels: The truth about each step so far.
        plan_failure: What was injected into the latest plan, if anything.
    """

    def __init__(self, seed: int, step_failures: float = 0.2, plan_failures: float = 0.15) -> None:
        rng = np.random.default_rng([seed, 0])
        self.seed = seed
        self.task = make_task(list(FAMILIES)[seed % len(FAMILIES)], rng)
        self.world = World(self.task.things, rng)
        self.labels: list[Label] = []
        self.plan_failure = ""
        self._step_failures = step_failures
        self._plan_failures = plan_failures
        self._plans = 0

    def facts(self) -> Facts:
        return Facts.of(self.world.state(), self.task)

    def done(self) -> bool:
        return not self.facts().unmet(self.task)

    def plan(self) -> list[str] | None:
        """The lines of a plan for what is left, or None if the task is done."""
        rng = np.random.default_rng([self.seed, 1, self._plans])
        self._plans += 1
        facts = self.facts()
        plan, self.plan_failure = make_plan(self.task, facts), ""
        if not plan.steps:
            return None
        if rng.random() < self._plan_failures:
            for failure in rng.permutation(PLAN_CATEGORIES).tolist():
                if spoilt := spoil(plan, failure, self.task, facts, rng):
                    plan, self.plan_failure = spoilt, failure
                    break
        return write_plan(plan, self.task)

    def run(self, step: Step, failure: str | None = None) -> Label:
        """Run one step. `failure` forces a category of `FAILURES` or, when empty, none."""
        rng = np.random.default_rng([self.seed, 2, len(self.labels)])
        if failure is None:
            failing = step.action in FAILURES and rng.random() < self._step_failures
            failure = draw_failure(step.action, rng) if failing else ""
        before = self.world.state()
        perform(self.world, step, failure, rng, self.task.pressed)
        self.labels.append(label_step(step, before, self.world.state()))
        return self.labels[-1]
