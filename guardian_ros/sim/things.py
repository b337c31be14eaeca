"""What can be on the table. Lengths are in metres; the robot stands at the origin, facing +x."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Final

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]

COLOURS: Final = {
    "red": (0.85, 0.10, 0.10),
    "orange": (0.98, 0.50, 0.05),
    "yellow": (0.95, 0.88, 0.10),
    "green": (0.10, 0.65, 0.18),
    "cyan": (0.10, 0.80, 0.85),
    "blue": (0.10, 0.22, 0.90),
    "purple": (0.50, 0.15, 0.72),
    "pink": (1.00, 0.52, 0.72),
}
LOOSE: Final = ("cube", "cylinder", "ball", "bar")
CONTAINERS: Final = ("bowl", "box")
TABLE: Final = "table"

HEIGHT: Final = 0.045
"""Of every loose object."""
RADIUS: Final = {
    "cube": 0.030,
    "cylinder": 0.023,
    "ball": 0.023,
    "bar": 0.046,
    "bowl": 0.088,
    "box": 0.088,
    "mat": 0.065,
    "button": 0.042,
}
"""Of each kind's footprint."""
MAT_HALF_WIDTH: Final = 0.055
TRAY_AT: Final = (0.55, 0.13)
TRAY_PITCH: Final = 0.08
"""Between the middles of the kitting tray's pockets, of which it has two rows of three."""
WORKSPACE: Final = ((0.34, -0.25), (0.68, 0.25))
"""Opposite corners of the area for things' centres."""


@dataclass(frozen=True)
class Thing:
    """One thing, and where it starts. A `tag` tells identical ones apart."""

    colour: str
    kind: str
    xy: tuple[float, float] = (0.0, 0.0)
    yaw: float = 0.0
    tag: str = ""

    @property
    def name(self) -> str:
        return f"{self.tag} {self.colour} {self.kind}".lstrip()

    @property
    def loose(self) -> bool:
        return self.kind in LOOSE


def kind_of(name: str) -> str:
    return name.rpartition(" ")[2]


def anywhere(rng: np.random.Generator, count: int = 200) -> Vector:
    """Points of the workspace, shape (count, 2)."""
    return rng.uniform(*WORKSPACE, (count, 2))


def clearance(points: Vector, discs: Iterable[tuple[Vector, float]]) -> Vector:
    """From each point, shape (n, 2), to the nearest rim of the (centre, radius) discs."""
    gaps = [np.linalg.norm(points - centre[:2], axis=1) - radius for centre, radius in discs]
    return np.min([np.ones(len(points)), *gaps], axis=0)


def heading(angle: float | Vector) -> Vector:
    return np.array([np.cos(angle), np.sin(angle)])


def fold(angle: float) -> float:
    """The angle nearest zero that differs from `angle` by half turns."""
    return (angle + np.pi / 2) % np.pi - np.pi / 2
