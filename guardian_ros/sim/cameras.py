"""The cell's cameras: left, right and wrist, or the one over the kitting tray."""

from collections.abc import Sequence
from typing import Final

from guardian_ros.core.errors import SetupError
from guardian_ros.core.pixels import Pixels
from guardian_ros.sim.engine import NO_OPENGL, mujoco
from guardian_ros.sim.parameters import CAMERAS
from guardian_ros.sim.world import World

SIZE: Final = 256
"""The side of a frame, in pixels, as in Guardian's data sets."""


class Cameras:
    """Renders one world. Use it from one thread, and close it.

    Raises:
        SetupError: There is no OpenGL library; the message names the one to install.
    """

    def __init__(self, world: World, names: Sequence[str] = CAMERAS) -> None:
        self._world, self._names = world, names
        world.model.vis.global_.offwidth = world.model.vis.global_.offheight = SIZE
        try:
            self._renderer = mujoco.Renderer(world.model, SIZE, SIZE, max_geom=500)
        except Exception as error:  # Each OpenGL backend has errors of its own.
            raise SetupError(f"{NO_OPENGL} ({error})") from error

    def frames(self) -> dict[str, Pixels]:
        """What each camera sees now."""
        frames = {}
        for name in self._names:
            self._renderer.update_scene(self._world.data, name)
            frames[name] = self._renderer.render()
        return frames

    def close(self) -> None:
        self._renderer.close()
