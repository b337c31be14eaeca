"""One camera's view of an attempt: its start, its end, and what changed between them."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from guardian_ros.judges.goal.seeing.appearance import (
    ASPECTS,
    Appearance,
    Aspect,
    Mask,
    changed_pixels,
)
from guardian_ros.judges.goal.seeing.camera import Framing
from guardian_ros.judges.goal.seeing.patches import Patches
from guardian_ros.runtimes.export.checkpoint import Floats

_WHOLE = np.array([[0, 0], [1, 1]], np.float32)


@dataclass(frozen=True, eq=False)
class Condition:
    """What a start frame says of the camera and the scene today.

    Attributes:
        excess: How much more novel than usual its median patch is, as in a poor picture.
        change: What has changed too much for a failure to be believed, or nothing.
        blinding: Whether a success cannot be believed either.
        unusual: For each patch of its shape, how much more novel it is than a usual start's most
            novel ones, as where a thing lies in a new place. A camera that moves has none.
        new: The places of the patches that are like nothing seen.
    """

    excess: float = 0.0
    change: str = ""
    blinding: bool = False
    unusual: Floats | float = 0.0
    new: Floats = field(default_factory=lambda: np.empty((0, 2), np.float32))


@dataclass(frozen=True, eq=False)
class Start:
    """All that can be worked out from a start frame, while the robot moves."""

    framing: Framing
    appearance: Appearance
    condition: Condition


@dataclass(frozen=True, eq=False)
class Seen:
    """Attributes:
    changed: The pixels that did, on the colour map's grid.
    before, after: The start's patches and the end's. In a camera that moves, all count as changed.
    made: The end's changed patches, with those in the margin beside what a moved camera has lost.
        A patch there may be cut off, so it is no sign of a fault, but it may show what arrived.
    visible: See `Appearance`.
    """

    framing: Framing
    condition: Condition
    changed: Mask
    before: Mapping[Aspect, Patches]
    after: Mapping[Aspect, Patches]
    made: Mapping[Aspect, Patches]
    visible: Floats

    @classmethod
    def of(cls, start: Start, end: Appearance, *, fixed: bool) -> "Seen":
        changed = changed_pixels(start.appearance.colours, end.colours)
        marks = changed if fixed else np.ones_like(changed)
        before, after = (
            {aspect: Patches.of(frame, aspect, marks) for aspect in ASPECTS}
            for frame in (start.appearance, end)
        )
        whole = after
        if not np.array_equal(end.visible, _WHOLE):
            whole = {a: Patches.of(end, a, marks, whole=True) for a in ASPECTS}
        made = {aspect: patches.that_changed for aspect, patches in whole.items()}
        return cls(start.framing, start.condition, changed, before, after, made, end.visible)

    @functools.cached_property
    def undone(self) -> "Seen":
        """The attempt as it would be had nothing moved."""
        still = not all(patches.changed.all() for patches in self.before.values())
        frame = {a: replace(p, changed=p.changed & (not still)) for a, p in self.before.items()}
        nowhere = np.zeros_like(self.changed)
        made = {aspect: patches.that_changed for aspect, patches in frame.items()}
        return replace(self, changed=nowhere, before=frame, after=frame, made=made)
