"""The true outcome of a step, from the states before and after. It never asks what was injected."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from guardian_ros.plans.steps import GRASP, MOVE, PUSH_DOWN, PUSH_FORWARD, RELEASE, ROTATE, Step
from guardian_ros.sim.skills import (
    IMPRECISE,
    MISPLACED,
    NO_CLOSE,
    NO_PROGRESS,
    NUDGES,
    WRONG_OBJECT,
)
from guardian_ros.sim.state import State
from guardian_ros.sim.things import CONTAINERS, LOOSE, TABLE, fold, kind_of

_Finding = tuple[str, str]
"""The category, empty for a success, and what happened."""

_CAME_DOWN_M = 0.15


@dataclass(frozen=True, eq=False)
class Label:
    """What really happened in one step.

    Attributes:
        category: One of Guardian's five execution failures; empty for a success.
        slots: The step's `verb`, `object` and `target`, each empty where there is none.
    """

    category: str
    reasoning: str
    slots: dict[str, str]
    before: State
    after: State

    @property
    def success(self) -> bool:
        return not self.category


def label_step(step: Step, before: State, after: State) -> Label:
    thing = step.object or before.held
    if thing:
        category, happened = _RULES[step.action](thing, step.target, before, after)
    else:
        category, happened = NO_PROGRESS, "There was no object to act on."
    start = f"The gripper starts {f'holding the {before.held}' if before.held else 'empty'}"
    if kind_of(thing) in LOOSE:
        start += (
            f" above the {before.place_of(thing)}"
            if thing == before.held
            else f", with the {thing} {_where(before, thing)}"
        )
    reasoning = f"{start}. {happened} The subtask {'failed' if category else 'succeeded'}."
    slots = {"verb": step.action, "object": thing, "target": step.target}
    return Label(category, reasoning, slots, before, after)


def _grasp(thing: str, _: str, before: State, after: State) -> _Finding:
    if after.held == thing:
        return "", f"At the end the {thing} is between the fingers, and lifted."
    if after.held:
        return WRONG_OBJECT, f"It lifted the {after.held}, and not the {thing}."
    left = f"the {thing} is {_where(after, thing)}"
    if after.lowest > _CAME_DOWN_M:
        gap = _cm(after.distance(thing, after.tool))
        return NO_PROGRESS, f"It stopped {gap} away without reaching down, and {left}."
    if after.opening > 0.06:
        return NO_CLOSE, f"It came back up with its fingers still open, and {left}."
    return IMPRECISE, f"Its fingers missed and are closed on nothing, and {left}."


def _move(thing: str, target: str, before: State, after: State) -> _Finding:
    if after.held != thing:
        return MISPLACED, f"The {thing} was dropped on the way, and is {_where(after, thing)}."
    if target in NUDGES:
        way = np.sign(NUDGES[target])
        gone = float((after.positions[thing] - before.positions[thing]) @ way)
        return "" if gone > 0.02 else NO_PROGRESS, f"The {thing} moved {_cm(gone)} {target}."
    place = after.place_of(thing)
    if place == target:
        return "", f"At the end it holds the {thing} {_where(after, thing)}."
    if place == TABLE and (gap := after.distance(target, after.positions[thing])) > 0.155:
        return NO_PROGRESS, f"The {thing} is still {_cm(gap)} from the {target}."
    missed = (
        f"beside the {target}" if place == TABLE else f"{_where(after, thing)}, not the {target}"
    )
    return MISPLACED, f"At the end it holds the {thing} {missed}."


def _rotate(thing: str, _: str, before: State, after: State) -> _Finding:
    if after.held != thing:
        return MISPLACED, f"The {thing} was dropped, and is {_where(after, thing)}."
    degrees = np.degrees(abs(fold(after.yaws[thing] - before.yaws[thing])))
    return "" if degrees > 60 else NO_PROGRESS, f"The {thing} turned by {degrees:.0f} degrees."


def _release(thing: str, _: str, before: State, after: State) -> _Finding:
    if after.held:
        return NO_PROGRESS, f"The fingers stayed closed, and rose with the {after.held} in them."
    happened = f"The fingers are open, and the {thing} is {_where(after, thing)}"
    meant = before.place_of(thing)
    if after.place_of(thing) == meant:
        return "", f"{happened}."
    return MISPLACED, f"{happened}, not the {meant}."


def _push_down(thing: str, _: str, before: State, after: State) -> _Finding:
    if others := [name for name in after.pressed[len(before.pressed) :] if name != thing]:
        happened = f"It pressed the {others[0]}, which is now lit, in place of the {thing}."
        return WRONG_OBJECT, happened
    if after.lowest > _CAME_DOWN_M:
        gap = _cm(after.distance(thing, after.tool))
        return NO_PROGRESS, f"It stopped {gap} from the {thing} without reaching down."
    if thing in after.pressed:
        return "", f"At the end the {thing} is down, and its base is lit."
    return IMPRECISE, f"It came down beside the {thing}, which is still up and unlit."


def _push_forward(thing: str, target: str, before: State, after: State) -> _Finding:
    moved = {n: before.distance(n, after.positions[n]) for n in (thing, *after.named(*LOOSE))}
    furthest, slid = max(moved, key=moved.__getitem__), _cm(moved[thing])
    if after.place_of(thing) == target if target in after.positions else moved[thing] > 0.04:
        return "", f"The {thing} slid {slid}, and is {_where(after, thing)}."
    if after.lowest > _CAME_DOWN_M:
        return NO_PROGRESS, f"It never reached down, and the {thing} has not moved."
    if moved[thing] > 0.035:
        return MISPLACED, f"The {thing} slid {slid}, but is not on the {target}."
    if furthest != thing and moved[furthest] > 0.05:
        return WRONG_OBJECT, f"It pushed the {furthest}, and not the {thing}."
    return IMPRECISE, f"It swept past the {thing}, which moved only {slid}."


_RULES: dict[str, Callable[[str, str, State, State], _Finding]] = {
    GRASP: _grasp,
    MOVE: _move,
    ROTATE: _rotate,
    RELEASE: _release,
    PUSH_DOWN: _push_down,
    PUSH_FORWARD: _push_forward,
}


def _where(state: State, name: str) -> str:
    place = state.place_of(name)
    return f"{'in' if kind_of(place) in CONTAINERS else 'on'} the {place}"


def _cm(metres: float) -> str:
    return f"{abs(metres) * 100:.0f} cm"
