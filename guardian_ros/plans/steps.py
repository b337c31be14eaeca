"""A plan's steps, and the phrases that Guardian's models know them by."""

from dataclasses import dataclass
from typing import Final

GRASP: Final = "grasp"
MOVE: Final = "move_grasped_object"
ROTATE: Final = "rotate_grasped_object"
PUSH_DOWN: Final = "push_down"
PUSH_FORWARD: Final = "push_forward"
RELEASE: Final = "release"

PRIMITIVES: Final[dict[str, tuple[str, ...]]] = {
    GRASP: ("object",),
    MOVE: ("target",),
    ROTATE: (),
    PUSH_DOWN: ("object",),
    PUSH_FORWARD: ("object", "target"),
    RELEASE: (),
}
"""3D-LOTUS++'s primitives and their arguments, of which only the first is required."""

NEEDS_HOLD: Final = (MOVE, ROTATE, RELEASE)
"""The primitives that act on what an earlier step grasped."""

DIRECTIONS: Final = ("up", "down", "out", "forward")


@dataclass(frozen=True, kw_only=True)
class Step:
    """One step, with its variables replaced by the objects that they stand for.

    Attributes:
        text: The step as the planner wrote it.
        line: Its line in the plan, from 1.
        action: The name that was called, or the primitive that a phrase stands for. Empty for a
            phrase in the planner's own words.
        object: What is grasped or pushed.
        target: A place, an object, or one of `DIRECTIONS`.
        excluded: Objects that `object` must not be, from `not=[...]`.
        is_call: Whether `text` is a call and not a phrase.
        assigns: The variable that the call's result is given to.
        undefined: Variables that the step uses and no earlier step assigns.
    """

    text: str
    line: int = 1
    action: str = ""
    object: str = ""
    target: str = ""
    excluded: tuple[str, ...] = ()
    is_call: bool = False
    assigns: str = ""
    undefined: tuple[str, ...] = ()

    @property
    def phrase(self) -> str:
        """The step in words, such as `move grasped object to blue cup`."""
        if not self.is_call or self.action not in PRIMITIVES:
            return self.text
        words = [self.action.replace("_", " ")]
        if self.object:
            words.append(self.object)
        if self.target in DIRECTIONS:
            words += [] if self.action.endswith(self.target) else [self.target]
        elif self.target:
            words += ["to", self.target]
        return " ".join(words) + (", a different one" if self.excluded else "")


def event_type_of(category: str, action: str, *, elsewhere: bool = False) -> str:
    """A diagnosis's name for a failure of `category` in a step whose primitive is `action`.

    Args:
        elsewhere: Whether the object reached another named place.
    """
    if category == "wrong_state_or_placement":
        return "wrong_target_location" if elsewhere else "failed_placement"
    if category == "no_gripper_close" or (category, action) == ("imprecise_grasp_or_push", GRASP):
        return "failed_grasp"
    return "wrong_object" if category == "wrong_object" else "task_incompletion"


@dataclass(frozen=True)
class Plan:
    """Steps in order.

    Attributes:
        holding: What the gripper holds before the first step, from a `# holding:` line.
    """

    steps: tuple[Step, ...]
    holding: str = ""

    @property
    def phrases(self) -> tuple[str, ...]:
        return tuple(step.phrase for step in self.steps)
