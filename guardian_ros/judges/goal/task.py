"""What was learned of one task, and what it makes of an attempt. It needs no model but `encode`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from guardian_ros.core.pixels import Pixels
from guardian_ros.judges.goal.checks.base import Check
from guardian_ros.judges.goal.checks.contrast import Contrast
from guardian_ros.judges.goal.memory import Memory
from guardian_ros.judges.goal.scene import Novelty, Scene
from guardian_ros.judges.goal.seeing.camera import (
    Camera,
    Encode,
    Framing,
    Projection,
    Shot,
    shots_of,
)
from guardian_ros.judges.goal.seeing.patches import Patches
from guardian_ros.judges.goal.seeing.seen import Seen, Start

_RESULT = 24
_SUPPORT = 0.5


@dataclass(frozen=True, eq=False)
class TaskView:
    """What was learned from one camera.

    Attributes:
        categories: For each of the user's own, what sets its failures apart from all else.
    """

    camera: Camera
    projection: Projection
    scene: Scene
    memory: Memory
    checks: Sequence[Check] = ()
    categories: Mapping[str, Check] = field(default_factory=dict)

    def start_of(self, frame: Pixels, framing: Framing, shot: Shot) -> Start:
        appearance = self.projection.appearance(shot)
        shapes = Patches.of(appearance, "shape", np.zeros(appearance.colours.shape[:2], bool))
        novelty = Novelty.of(shapes, self.memory)
        return Start(
            framing, appearance, self.scene.condition(self.camera, frame, framing, novelty)
        )

    def result(self) -> Patches:
        """The shapes that the newest success's step made."""
        end, start = self.memory.ends[-1].patches["shape"], self.memory.starts[-1].patches["shape"]
        made = end.that_changed
        return made[np.argsort(-start.distances(made.values))[:_RESULT]]

    def deviation(self, check: Check, seen: Seen) -> float:
        return check.deviation(check.measure.score(seen, self.memory), seen.condition.excess)


@dataclass(frozen=True, eq=False)
class Finding:
    """One check's result.

    Attributes:
        view: Its index.
        deviation: 1 or more fails.
    """

    view: int
    check: Check
    deviation: float


@dataclass(frozen=True, eq=False)
class Task:
    """One instruction's judge. An attempt must pass every check of every view."""

    instruction: str
    views: Sequence[TaskView]

    @property
    def cameras(self) -> list[Camera]:
        return [view.camera for view in self.views]

    def starts(self, frames: Sequence[Pixels], encode: Encode) -> list[Start]:
        """From each camera's start frame."""
        framings = [*map(Camera.framing, self.cameras, frames)]
        shots = shots_of(self.cameras, frames, framings, encode)
        return [*map(TaskView.start_of, self.views, frames, framings, shots)]

    def shots(
        self, starts: Sequence[Start], frames: Sequence[Pixels], encode: Encode
    ) -> list[Shot]:
        return shots_of(self.cameras, frames, [start.framing for start in starts], encode)

    def see(self, starts: Sequence[Start], ends: Sequence[Pixels], encode: Encode) -> list[Seen]:
        """Each camera's view of an attempt."""
        shots = self.shots(starts, ends, encode)
        return [
            Seen.of(start, view.projection.appearance(shot), fixed=view.camera.fixed)
            for view, start, shot in zip(self.views, starts, shots, strict=True)
        ]

    def findings(self, attempt: Sequence[Seen]) -> list[Finding]:
        """Every check's, the worst first."""
        found = [
            Finding(number, check, view.deviation(check, seen))
            for number, (view, seen) in enumerate(zip(self.views, attempt, strict=True))
            for check in view.checks
        ]
        return sorted((_with_support(own, found) for own in found), key=lambda f: -f.deviation)


def _with_support(own: Finding, findings: Sequence[Finding]) -> Finding:
    """A fault seldom shows in one contrast alone, as chance does. So the next worst has a say."""
    if not isinstance(own.check.measure, Contrast):
        return own
    others = (f for f in findings if f is not own and isinstance(f.check.measure, Contrast))
    support = np.clip(max(other.deviation for other in others), 0, max(own.deviation, 0))
    return replace(own, deviation=float(own.deviation + _SUPPORT * support) / (1 + _SUPPORT / 2))
