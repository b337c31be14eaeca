"""The tray and the parts on it, by the physical state. Lengths are in metres."""

from typing import Final

import numpy as np

from guardian_ros.sim.engine import mujoco
from guardian_ros.sim.kitting.order import PARTS, SLOTS
from guardian_ros.sim.things import HEIGHT, TRAY_AT, TRAY_PITCH, Thing, Vector
from guardian_ros.sim.world import World

_SPARES: Final = 6  # Of each part.
_LOOK: Final = 3  # The seed of the table and the fence, which are the same for every kit.
_SHIFT: Final = 0.002
_SEATED: Final = 0.003  # How far above the floor of its pocket a seated part may be.
_AWAY: Final = (0.0, 0.0, -5.0)


class Tray:
    """Each lies a little differently, in a light of its own.

    Attributes:
        present: The parts that are in the cell. The others wait out of sight, and touch nothing.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self._centre = np.array(TRAY_AT) + rng.uniform(-_SHIFT, _SHIFT, 2)
        kinds = enumerate(list(PARTS.items()) * _SPARES)
        parts = (Thing(*kind, xy=(2 + n / 10, 0), tag=str(n)) for n, kind in kinds)
        self._parts = {part.name: part for part in parts}
        tray = Thing("yellow", "tray", (self._centre[0], self._centre[1]))
        self.world = World((tray, *self._parts.values()), np.random.default_rng(_LOOK))
        self.world.model.light_diffuse[:] *= rng.uniform(0.85, 1.15)
        self.present: list[str] = list(self._parts)
        for name in self._parts:
            self.take_away(name)

    def middle_of(self, slot: int) -> Vector:
        row, column = divmod(slot - 1, 3)
        return self._centre + TRAY_PITCH * np.array([row - 0.5, column - 1])

    def bring(self, colour: str, xy: Vector) -> None:
        """Stand a part there, as a feeder or a person would, unless all are in use."""
        spare = (n for n, p in self._parts.items() if p.colour == colour and n not in self.present)
        if name := next(spare, ""):
            self.present.append(name)
            self._put(name, (*xy, HEIGHT / 2), solid=True)

    def take_away(self, name: str) -> None:
        self.present.remove(name)
        self._put(name, _AWAY, solid=False)

    def seats(self) -> dict[str, int]:
        """The slot in which each part on the tray is seated, or 0 for one that is not."""
        found = {}
        for name in self.present:
            body = self.world.data.body(name)
            at = body.xpos
            if np.all(np.abs(at[:2] - self._centre) < TRAY_PITCH * np.array([1.2, 1.7])):
                slot = min(SLOTS, key=lambda s: float(np.linalg.norm(at[:2] - self.middle_of(s))))
                inside = np.abs(at[:2] - self.middle_of(slot)).max() < HEIGHT / 4
                lying = self._parts[name].kind == "cylinder" and abs(body.xmat[8]) < 0.9
                found[name] = slot if inside and not lying and at[2] < HEIGHT / 2 + _SEATED else 0
        return found

    def colour_of(self, name: str) -> str:
        return self._parts[name].colour

    def _put(self, name: str, at: tuple[float, ...], *, solid: bool) -> None:
        model, data = self.world.model, self.world.data
        body = model.body(name)
        joint, geom = data.joint(int(body.jntadr[0])), model.geom(int(body.geomadr[0]))
        joint.qpos[:], joint.qvel[:] = (*at, 1, 0, 0, 0), 0
        geom.contype[:], geom.conaffinity[:] = (1, 3) if solid else (0, 0)
        model.body_gravcomp[body.id] = not solid
        mujoco.mj_forward(model, data)
