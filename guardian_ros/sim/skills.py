"""3D-LOTUS++'s primitives, and the ways in which each can be made to go wrong.

A failing skill ends in the same sort of pose as a working one, so the pose gives nothing away.
"""

from dataclasses import dataclass
from typing import Final

import numpy as np

from guardian_ros.core.errors import InputError, suggest
from guardian_ros.plans.steps import (
    GRASP,
    MOVE,
    PRIMITIVES,
    PUSH_DOWN,
    PUSH_FORWARD,
    RELEASE,
    ROTATE,
    Step,
)
from guardian_ros.sim import aim, motions
from guardian_ros.sim.arm import OPEN_M
from guardian_ros.sim.state import State
from guardian_ros.sim.things import HEIGHT, LOOSE, RADIUS, TABLE, Vector, fold, heading, kind_of
from guardian_ros.sim.world import World

NO_CLOSE: Final = "no_gripper_close"
IMPRECISE: Final = "imprecise_grasp_or_push"
WRONG_OBJECT: Final = "wrong_object"
MISPLACED: Final = "wrong_state_or_placement"
NO_PROGRESS: Final = "no_progress"

FAILURES: Final[dict[str, dict[str, float]]] = {
    GRASP: {NO_CLOSE: 0.33, IMPRECISE: 0.27, WRONG_OBJECT: 0.3, NO_PROGRESS: 0.1},
    MOVE: {MISPLACED: 0.8, NO_PROGRESS: 0.2},
    ROTATE: {MISPLACED: 0.7, NO_PROGRESS: 0.3},
    RELEASE: {MISPLACED: 0.5, NO_PROGRESS: 0.5},
    PUSH_DOWN: {IMPRECISE: 0.4, WRONG_OBJECT: 0.45, NO_PROGRESS: 0.15},
    PUSH_FORWARD: {IMPRECISE: 0.3, WRONG_OBJECT: 0.3, MISPLACED: 0.3, NO_PROGRESS: 0.1},
}
"""The failures that can be injected into each primitive, and their shares."""

NUDGES: Final = {
    "up": (0, 0, 0.06),
    "down": (0, 0, -0.06),
    "forward": (0.08, 0, 0),
    "out": (-0.08, 0, 0),
}
"""What each direction means here, in metres."""

_HOVER_M = 0.03  # A move ends this far above its place, so that the wrist camera can see it.


def draw_failure(action: str, rng: np.random.Generator) -> str:
    shares = FAILURES[action]
    return str(rng.choice(list(shares), p=list(shares.values())))


def perform(
    world: World, step: Step, failure: str, rng: np.random.Generator, spare: tuple[str, ...] = ()
) -> None:
    """Run one step with `failure` injected, or with none if it is empty, and let things settle.

    Args:
        spare: Buttons that must not be pressed by mistake, since a press cannot be undone.

    Raises:
        InputError: The cell has no such primitive or thing. Nothing has moved.
    """
    state = world.state()
    if step.action not in PRIMITIVES:
        raise InputError(f"The cell cannot do '{step.text}'. {suggest(step.action, PRIMITIVES)}")
    for name, others in ((step.object, ()), (step.target, (TABLE, *NUDGES))):
        if name and name not in (*state.positions, *others):
            raise InputError(f"The scene has no '{name}'. {suggest(name, state.positions)}")
    world.begin_step()
    getattr(_Attempt(world, state, step, failure, rng, spare), step.action)()
    world.wait(0.4)


@dataclass(frozen=True)
class _Attempt:
    """One method for each primitive."""

    world: World
    state: State
    step: Step
    failure: str
    rng: np.random.Generator
    spare: tuple[str, ...]

    def grasp(self) -> None:
        name = self._object([n for n in self.state.named(*LOOSE) if aim.uncovered(self.state, n)])
        point, yaw = self.state.positions[name].copy(), aim.grasp_yaw(self.state, name)
        if self.failure == NO_PROGRESS:
            self._stray(point, OPEN_M, yaw)
            return
        if self.failure == IMPRECISE:  # The fingers close just in front of it, or just behind.
            miss = RADIUS[kind_of(name)] + self.rng.uniform(0.012, 0.022)
            point[:2] += self.rng.choice([-miss, miss]) * heading(yaw)
        motions.pick(self.world, point, yaw, close=self.failure != NO_CLOSE)

    def move_grasped_object(self) -> None:
        state, target = self.state, self.step.target
        if target in NUDGES:
            x, y, z = self.world.pose[:3] + np.array(NUDGES[target]) * (not self.failure)
            self.world.move(np.array([x, y]), max(z, aim.rest_height(state, np.array([x, y]))))
            return
        how = self.rng.choice(["beside", "other", "slip"], p=[0.4, 0.4, 0.2])
        how = how if self.failure == MISPLACED else ""
        if self.failure and target == TABLE:  # The table cannot be missed.
            how = "slip"
        if how == "other":
            others = aim.other_places(state, target)
            target, how = (self.rng.choice(others), "") if others else (target, "beside")
        xy, yaw = aim.placement(state, target, self.rng)
        z = aim.rest_height(state, xy)
        if how == "beside":
            xy = aim.beside(state, target, self.rng)
        elif self.failure == NO_PROGRESS:
            xy = aim.free_spot(state, self.rng, xy, 0.19)
        z = max(z, aim.rest_height(state, xy)) + _HOVER_M
        motions.carry(self.world, xy, z, yaw, slip=how == "slip")

    def rotate_grasped_object(self) -> None:
        turn = self.rng.uniform(0, 0.3) if self.failure == NO_PROGRESS else np.pi / 2
        motions.lift(self.world)
        if self.failure == MISPLACED:
            motions.lose_grip(self.world)
        self.world.move(yaw=self.world.pose[3] - np.copysign(turn, self.world.pose[3]))

    def release(self) -> None:
        state, xy = self.state, self.world.pose[:2]
        place = state.place_of(state.held) if state.held else TABLE
        misplace = self.failure == MISPLACED and place != TABLE
        if misplace:
            xy = aim.beside(state, place, self.rng)
            self.world.move(z=max(self.world.pose[2], 0.085))
            self.world.move(xy)
        motions.put_down(
            self.world, aim.rest_height(state, xy), let_go=misplace or not self.failure
        )
        motions.travel(self.world, state.tool)

    def push_down(self) -> None:
        name = self._object([n for n in self.state.named("button") if n not in self.state.pressed])
        point = self.state.positions[name]
        if self.failure == NO_PROGRESS:
            self._stray(point, 0.0, None)
            return
        if self.failure and name == self.step.object:
            point = aim.free_spot(self.state, self.rng, point, 0.05, 0.065, without=name)
        # What touches the button is the fingertips, or the bottom of what they hold.
        motions.press(self.world, point, 0.019 + (HEIGHT / 2 if self.state.held else 0.012))

    def push_forward(self) -> None:
        state, target = self.state, self.step.target
        name = self._object(state.named("cube", "cylinder"))
        start = state.positions[name][:2]
        goal = (
            state.positions[target][:2]
            if target in state.positions
            else start + np.array([0.08, 0])
        )
        aside = 0.0
        if self.failure == NO_PROGRESS:
            self._stray(start, 0.02, fold(float(np.arctan2(*(goal - start)[::-1]))))
            return
        if self.failure == IMPRECISE:
            aside = self.rng.choice([-1, 1]) * self.rng.uniform(0.046, 0.06)
        elif self.failure == MISPLACED:
            goal = aim.free_spot(state, self.rng, goal, 0.085, 0.11, without=name, towards=start)
        elif name != self.step.object:
            goal = start + (goal - start) * min(1, 0.12 / (np.linalg.norm(goal - start) + 1e-9))
        motions.push(self.world, name, goal, aside=aside)

    def _object(self, candidates: list[str]) -> str:
        """The step's object or, as a failure, another: by preference one that looks like it."""
        asked = self.step.object
        others = [name for name in candidates if name not in (asked, *self.spare)]
        if self.failure != WRONG_OBJECT or not others:
            return asked
        alike = [name for name in others if {*name.split()} & {*asked.split()}]
        return str(self.rng.choice(alike if alike and self.rng.random() < 0.7 else others))

    def _stray(self, point: Vector, opening: float, yaw: float | None) -> None:
        self.world.grip(opening)
        motions.travel(self.world, aim.free_spot(self.state, self.rng, point, 0.12), yaw)
