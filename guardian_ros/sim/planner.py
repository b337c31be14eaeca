"""A planner that reads the scene's state, and Guardian's five ways of spoiling its plans."""

import copy
import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np

from guardian_ros.plans.reader import read_plan
from guardian_ros.plans.rules import check_plan
from guardian_ros.plans.steps import (
    GRASP,
    MOVE,
    PRIMITIVES,
    PUSH_DOWN,
    PUSH_FORWARD,
    RELEASE,
    ROTATE,
    Plan,
    Step,
)
from guardian_ros.sim.facts import Facts
from guardian_ros.sim.tasks import Task
from guardian_ros.sim.things import CONTAINERS, LOOSE, TABLE, kind_of


def make_plan(task: Task, facts: Facts) -> Plan:
    """The steps that are left, from wherever things are now."""
    now, steps = copy.deepcopy(facts), []

    def do(action: str, thing: str = "", target: str = "") -> None:
        steps.append(_step(action, thing, target))
        now.apply(steps[-1])

    def uncover(name: str) -> None:
        if above := now.on_top_of(name):
            bring(above, TABLE)

    def bring(name: str, place: str) -> None:
        if now.held and (now.held != name or now.on_top_of(place)):
            do(RELEASE)
        uncover(name)
        uncover(place)
        if not now.held:
            do(GRASP, name)
        if name in task.turned and name not in now.turned:
            do(ROTATE)
        if now.places[name] != place:
            do(MOVE, target=place)
        do(RELEASE)

    for name, place in task.placed:
        to_move = {other for other, goal in task.placed if now.places[other] != goal} - {name}
        if to_move.intersection(now.beneath(place)):  # What is built there would have to come down.
            bring(place, TABLE)
        unturned = name in task.turned and name not in now.turned
        if now.places[name] == place and not unturned:
            continue
        if name in task.pushed and not now.held and not now.on_top_of(name):
            do(PUSH_FORWARD, name, place)
        else:
            bring(name, place)
    if now.held:
        do(RELEASE)
    for name in now.still_to_press(task):
        do(PUSH_DOWN, name)
    return Plan(tuple(steps), facts.held)


def write_plan(plan: Plan, task: Task) -> list[str]:
    """The plan's lines, as 3D-LOTUS++ writes them."""
    lines = [f"# query: {task.text}", *([f"# holding: {plan.holding}"] if plan.holding else [])]
    for step in plan.steps:
        arguments = ", ".join(f'{key}="{getattr(step, key)}"' for key in PRIMITIVES[step.action])
        result = f"{step.object.replace(' ', '_')} = " if step.object else ""
        lines.append(f"{result}{step.action}({arguments})")
    return [*lines, "# done"]


def plan_flaw(plan: Plan, task: Task, facts: Facts) -> str:
    """Why the plan would not do the task even if every step worked; empty if it would."""
    ruling = check_plan(plan, task.text)
    if not ruling.passed:
        return ruling.reasoning
    now = copy.deepcopy(facts)
    for number, step in enumerate(plan.steps, start=1):
        if not now.apply(step):
            return f"Step {number}, {step.phrase}, is blocked by an object on top."
    return f"After the last step, {unmet}." if (unmet := now.unmet(task)) else ""


def spoil(
    plan: Plan, failure: str, task: Task, facts: Facts, rng: np.random.Generator
) -> Plan | None:
    """The plan with one of the plan failures, or None if no such change makes it wrong."""
    variants = list(_variants(list(plan.steps), failure, [thing.name for thing in task.things]))
    for index in rng.permutation(len(variants)):
        spoilt = Plan(tuple(variants[index]), plan.holding)
        if spoilt.steps and plan_flaw(read_plan(write_plan(spoilt, task)), task, facts):
            return spoilt
    return None


def _variants(steps: list[Step], failure: str, names: list[str]) -> Iterator[list[Step]]:
    ends = [i + 1 for i, s in enumerate(steps) if s.action in (RELEASE, PUSH_DOWN, PUSH_FORWARD)]
    jobs = [steps[start:end] for start, end in itertools.pairwise([0, *ends])]
    if failure in ("wrong_object", "wrong_state_or_placement"):
        slot = "object" if failure == "wrong_object" else "target"
        for (index, step), name in itertools.product(enumerate(steps), names):
            if _alike(name, getattr(step, slot)) and name not in _carried(steps, index):
                swap = {slot: name}
                yield [*steps[:index], dataclasses.replace(step, **swap), *steps[index + 1 :]]  # type: ignore[arg-type]
        return
    if failure == "contradictory_subtasks":
        for step in steps:
            if step.action in (GRASP, PUSH_FORWARD):
                yield [*steps, _step(GRASP, step.object), _step(MOVE, target=TABLE), _step(RELEASE)]
        return
    for parts in (jobs, [[step] for step in steps]):  # Whole jobs, and then single steps.
        for index in range(len(parts)):
            later = parts[index] if failure == "wrong_order" else []  # Or else it is left out.
            before, following = parts[:index], parts[index + 1 : index + 2]
            yield list(itertools.chain(*before, *following, later, *parts[index + 2 :]))


def _alike(name: str, other: str) -> bool:
    kinds = {kind_of(name), kind_of(other)}
    return name != other and (len(kinds) == 1 or kinds <= {*LOOSE} or kinds <= {*CONTAINERS})


def _carried(steps: list[Step], index: int) -> list[str]:
    """What step `index` handles or aims at, so that nothing is ever put on itself."""
    return [name for s in steps[max(index - 1, 0) : index + 2] for name in (s.object, s.target)]


def _step(action: str, thing: str = "", target: str = "") -> Step:
    return Step(text=action, action=action, object=thing, target=target, is_call=True)
