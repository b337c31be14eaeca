"""One kit, with failures injected. Everything follows from the seed."""

from typing import Final

import numpy as np

from guardian_ros.sim import motions
from guardian_ros.sim.kitting.order import PARTS, REWORK, SLOTS, STEP, draw_order, read_step
from guardian_ros.sim.kitting.tray import Tray
from guardian_ros.sim.things import HEIGHT, Vector, heading

FAILURES: Final = ("nothing_placed", "wrong_part", "wrong_place", "not_seated", "disturbed")

_FEEDER: Final = np.array([0.45, -0.24])
_PARKED: Final = ((0.36, -0.25), (0.52, -0.1))
_GRIP_Z: Final = 0.035  # High on the part, so that the fingertips clear the tray's ribs.
_AIM_M: Final = 0.0015


class KitCell:
    """Whether the nth step is perturbed depends on the seed and n alone.

    Attributes:
        order: The part that each slot of the kit should get.
        truths: How each step so far really failed, by the state: one of `FAILURES`, or empty.
    """

    def __init__(self, seed: int, step_failures: float = 0.2) -> None:
        rng = np.random.default_rng([seed, 5])
        self.seed, self.order, self.tray = seed, draw_order(rng), Tray(rng)
        self.world = self.tray.world
        self.truths: list[str] = []
        self._step_failures = step_failures
        self._park(rng)

    def plan(self) -> list[str]:
        """Every step of the kit, whatever is done."""
        return [STEP.format(part=part, slot=slot) for slot, part in self.order.items()]

    def done(self) -> bool:
        """Whether each ordered part is seated in its slot, and nothing else is on the tray."""
        held = [(slot, self.tray.colour_of(name)) for name, slot in self.tray.seats().items()]
        return sorted(held) == sorted(self.order.items())

    def run_blindly(self) -> bool:
        """Whether the kit is right after each step has been run once, with no verifier."""
        for step in self.plan():
            self.run(step)
        return self.done()

    def run(self, step: str, failure: str | None = None) -> str:
        """Run one step, and say how it really failed. `failure` forces one or, if empty, none.

        Raises:
            InputError: The cell has no such step. Nothing has moved.
        """
        if step == REWORK:
            self._rework()
            return ""
        part, slot = read_step(step)
        rng = np.random.default_rng([self.seed, 6, len(self.truths)])
        before = self.tray.seats()
        if failure is None:
            possible = FAILURES if any(before.values()) else FAILURES[:-1]
            failure = str(rng.choice(possible)) if rng.random() < self._step_failures else ""
        self._place(part, slot, failure, [s for s in before.values() if s], rng)
        self._park(rng)
        self.truths.append(self._truth(part, slot, before))
        return self.truths[-1]

    def _place(
        self, part: str, slot: int, failure: str, full: list[int], rng: np.random.Generator
    ) -> None:
        world, tray = self.world, self.tray
        if failure == "wrong_part":
            part = str(rng.choice([other for other in PARTS if other != part]))
        if failure == "wrong_place":
            slot = int(rng.choice([s for s in SLOTS if s not in (slot, *full)] or [slot]))
        for name in set(tray.present) - set(tray.seats()):
            tray.take_away(name)
        tray.bring(part, _FEEDER)
        motions.pick(world, np.array([*_FEEDER, _GRIP_Z]), 0.0, close=failure != "nothing_placed")
        aim, z = tray.middle_of(slot) + rng.uniform(-_AIM_M, _AIM_M, 2), _GRIP_Z + 0.002
        if failure == "not_seated":  # It is let go over the edge of its pocket.
            aim = aim + rng.uniform(0.01, 0.018) * heading(rng.integers(4) * np.pi / 2)
            z += 0.016
        motions.travel(world, aim)
        motions.put_down(world, z)
        if failure == "disturbed" and full:
            gaps = (tray.middle_of(other) - tray.middle_of(slot) for other in full)
            self._clip(tray.middle_of(slot), min(gaps, key=lambda gap: float(gap @ gap)))

    def _clip(self, start: Vector, gap: Vector) -> None:
        """Leave too low, through the top of the part that is `gap` from `start`."""
        way = np.sign(gap) * (np.arange(2) == np.abs(gap).argmax())
        self.world.grip(0.0)
        motions.travel(self.world, start + gap - 0.04 * way)
        self.world.move(z=HEIGHT, speed=0.2)
        self.world.move(start + gap + 0.025 * way, speed=0.25)

    def _park(self, rng: np.random.Generator) -> None:
        motions.travel(self.world, rng.uniform(*_PARKED), rng.uniform(-0.5, 0.5))
        self.world.wait(0.2)

    def _rework(self) -> None:
        seats = self.tray.seats()
        for name in list(self.tray.present):
            if self.order.get(seats.get(name, 0)) != self.tray.colour_of(name):
                self.tray.take_away(name)
        self.world.wait(0.4)

    def _truth(self, part: str, slot: int, before: dict[str, int]) -> str:
        after = self.tray.seats()
        new = {name: seat for name, seat in after.items() if name not in before}
        if any(seat and after.get(name) != seat for name, seat in before.items()):
            return "disturbed"
        if not new:
            return "nothing_placed"
        ((name, seat),) = new.items()
        if seat != slot:
            return "wrong_place" if seat else "not_seated"
        return "" if self.tray.colour_of(name) == part else "wrong_part"
