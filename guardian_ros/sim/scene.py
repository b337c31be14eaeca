"""Build the MuJoCo model of one scene, with its own lighting, table and camera placement."""

from importlib import resources
from typing import Any

import jinja2
import numpy as np

from guardian_ros.sim.arm import LENGTHS, OPEN_M, TOOL_M
from guardian_ros.sim.engine import mujoco
from guardian_ros.sim.things import (
    COLOURS,
    HEIGHT,
    MAT_HALF_WIDTH,
    TRAY_AT,
    TRAY_PITCH,
    Thing,
    Vector,
)

_TEMPLATE = jinja2.Template(
    resources.files("guardian_ros.sim").joinpath("cell.jinja").read_text(encoding="utf-8"),
    undefined=jinja2.StrictUndefined,
)
_TABLES = ((0.72, 0.62, 0.48), (0.52, 0.42, 0.33), (0.62, 0.63, 0.65), (0.42, 0.45, 0.48))


def build_model(things: tuple[Thing, ...], rng: np.random.Generator) -> Any:
    """An `MjModel` with the arm at zero."""
    warmth = 1 + rng.uniform(-0.08, 0.08) * np.array([1, 0, -1])
    look = {
        "table": _TABLES[rng.integers(len(_TABLES))] * rng.uniform(0.9, 1.1, 1),
        "fence": rng.uniform(0.45, 0.75) + rng.uniform(0, 0.05, 3),
        "ambient": warmth * rng.uniform(0.33, 0.48),
        "sunlight": warmth * rng.uniform(0.3, 0.55),
        "sun": rng.uniform((0.2, -0.8, 1.5), (1.4, 0.8, 1.5)),
        "cameras": {"left": _camera(0.56, rng), "right": _camera(-0.56, rng)},
        "tray_camera": _aimed(np.add((*TRAY_AT, 0), (0.24, 0, 0.5)), np.array([*TRAY_AT, 0.02])),
    }
    xml = _TEMPLATE.render(
        things=things,
        look=look,
        colours=COLOURS,
        height=HEIGHT,
        mat=MAT_HALF_WIDTH,
        pitch=TRAY_PITCH,
        tool=TOOL_M,
        stroke=OPEN_M,
        pi=np.pi,
        **LENGTHS,
    )
    return mujoco.MjModel.from_xml_string(xml)


def _camera(y: float, rng: np.random.Generator) -> tuple[Vector, Vector]:
    """The position, and the x and y axes, of a camera across the table from the robot."""
    position = np.array([1.0, y, 0.64]) + rng.uniform(-0.02, 0.02, 3)
    return _aimed(position, np.array([0.52, y * 0.04, 0.07]) + rng.uniform(-0.01, 0.01, 3))


def _aimed(position: Vector, target: Vector) -> tuple[Vector, Vector]:
    forward = target - position
    right = np.cross(forward, (0, 0, 1))
    return position, np.concatenate([right, np.cross(right, forward)])
