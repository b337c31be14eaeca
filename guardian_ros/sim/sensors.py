"""The cell's joint encoders and wrist force sensor, with about the noise of real ones."""

from typing import Final

import numpy as np

from guardian_ros.core.timeline import Signal
from guardian_ros.sim.things import Vector
from guardian_ros.sim.world import World

JOINTS: Final = (*(f"joint{number}" for number in range(1, 7)), "gripper")
"""The gripper's position is the gap between its fingers, in metres."""

_JOINT_NOISE: Final = np.array([[3e-5] * 6 + [1e-4], [2e-3] * 6 + [1e-3], [0.2] * 6 + [0.3]])
_WRENCH_NOISE: Final = np.repeat([0.3, 0.02], 3)
_WRENCH_OFFSET: Final = np.repeat([3.0, 0.15], 3)  # It differs from run to run.


class Sensors:
    """They draw from a generator of their own, so reading them changes nothing in the cell."""

    def __init__(self, world: World, seed: int) -> None:
        self._data, self._rng = world.data, np.random.default_rng([seed, 4])
        self._offset = self._rng.normal(0, _WRENCH_OFFSET)

    def joints(self) -> Vector:
        """Positions, velocities and efforts, shape (3, joints)."""
        data = self._data
        raw = np.array([data.qpos[:8], data.qvel[:8], data.actuator_force[:8]])
        return self._rng.normal(np.column_stack([raw[:, :6], raw[:, 6:].sum(axis=1)]), _JOINT_NOISE)

    def wrench(self) -> Vector:
        """Force (N) and torque (N m) at the flange."""
        return self._rng.normal(self._data.sensordata[:6] + self._offset, _WRENCH_NOISE)


class GripperLog:
    """Keeps the gripper's position at each of the world's ticks, for judging without ROS."""

    def __init__(self, world: World, seed: int) -> None:
        self._world, self._sensors = world, Sensors(world, seed)
        world.on_tick = self._note
        self.begin()

    def begin(self) -> None:
        self._rows: list[tuple[float, float]] = []
        self._note()

    def signal(self) -> Signal:
        """Since `begin`."""
        return Signal.of("gripper", *np.transpose(self._rows))

    def _note(self) -> None:
        self._rows.append((self._world.data.time, self._sensors.joints()[0, -1]))
