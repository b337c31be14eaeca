"""The scene as symbols: what a plan would make true, and whether a task is done."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from guardian_ros.plans.steps import GRASP, MOVE, PUSH_DOWN, PUSH_FORWARD, RELEASE, ROTATE, Step
from guardian_ros.sim.state import State
from guardian_ros.sim.tasks import Task
from guardian_ros.sim.things import LOOSE, fold


@dataclass
class Facts:
    """What is so, by things' names.

    Attributes:
        places: What each loose object rests on or is held over.
        turned: The objects that lie a quarter turn from how they started.
    """

    places: dict[str, str]
    held: str
    turned: set[str]
    pressed: list[str]

    @classmethod
    def of(cls, state: State, task: Task) -> Facts:
        turns = {t.name: abs(fold(state.yaws[t.name] - t.yaw)) for t in task.things}
        return cls(
            places={name: state.place_of(name) for name in state.named(*LOOSE)},
            held=state.held,
            turned={name for name, turn in turns.items() if turn > np.radians(55)},
            pressed=list(state.pressed),
        )

    def on_top_of(self, name: str) -> str:
        """The object that rests on a loose object, if any."""
        above = (n for n, place in self.places.items() if place == name and n != self.held)
        return next(above, "") if name in self.places else ""

    def beneath(self, name: str) -> list[str]:
        """Everything that an object rests on or is held over, from the top down."""
        place = self.places.get(name)
        return [place, *self.beneath(place)] if place else []

    def apply(self, step: Step) -> bool:
        """Do a step that works. False if it could not: its object or its target is covered."""
        if self.on_top_of(step.object) or self.on_top_of(step.target):
            return False
        if step.action == GRASP:
            self.held = step.object
        elif step.action == RELEASE:
            self.held = ""
        elif step.action == ROTATE:
            self.turned ^= {self.held}
        elif step.action in (MOVE, PUSH_FORWARD):
            self.places[step.object or self.held] = step.target
        elif step.action == PUSH_DOWN:
            self.pressed.append(step.object)
        return True

    def still_to_press(self, task: Task) -> list[str]:
        left = list(task.pressed)
        for name in self.pressed:
            if left[:1] == [name]:
                del left[0]
        return left

    def unmet(self, task: Task) -> str:
        """The first thing that the task wants and that is not so; empty when it is done."""
        wants = [f"the {n} is not at the {at}" for n, at in task.placed if self.places[n] != at]
        wants += [f"the {name} is not turned" for name in task.turned if name not in self.turned]
        wants += [f"the {name} is not pressed in its turn" for name in self.still_to_press(task)]
        wants += [f"the {self.held} is still held"] if self.held else []
        return wants[0] if wants else ""
