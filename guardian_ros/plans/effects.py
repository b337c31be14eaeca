"""What a step's English words say about its effect on the scene and on the gripper."""

import re
from collections.abc import Iterable
from enum import Enum
from typing import Final

_CHANGES: Final = re.compile(
    r"\s*(please )?(grasp|grab|pick|put|place|stack|insert|open|close|shut|fold|unfold|take|remove"
    r"|release|pour|push|pull|move|lift|drop|slide|flip|bring|transfer|hang)\b",
    re.IGNORECASE,
)
_NO_TRACE: Final = re.compile(
    r"\b(back|again|return|wait|stay|keep|hold|look|check|inspect|wave|shake|stir|mix|wipe|scrub"
    r"|tap|knock|touch|press|click)\b",
    re.IGNORECASE,
)
_MAY_BE_UNDONE: Final = re.compile(r"\b(and|then|if|button|switch|push down)\b", re.IGNORECASE)


def leaves_a_trace(text: str) -> bool:
    """Whether nothing in it suggests that a success could end looking like its start."""
    return not _NO_TRACE.search(text)


def must_change_scene(text: str) -> bool:
    """Whether a success surely ends looking unlike its start. In doubt, it need not."""
    return bool(_CHANGES.match(text)) and leaves_a_trace(text) and not _MAY_BE_UNDONE.search(text)


class Grip(Enum):
    """What a step asks of the gripper."""

    GRASP = "It ends holding something."
    CARRY = "It keeps hold of what it held."
    PLACE = "It may let go of what it held, but only by opening."
    RELEASE = "It lets go."


_GRIPS: Final = {
    Grip.RELEASE: r"release|let go|open (the )?gripper",
    Grip.CARRY: r"(move|rotate) (the )?(grasped|held)|carry|keep holding",
    Grip.PLACE: r"move|lift|raise|rotate|bring|transport|put|place|insert",
    # "Pick the cup into the bin" goes on to let go.
    Grip.GRASP: r"(grasp|grab|grip|pick)(?!.*\b(to|into|onto|place|put|drop|release)\b)",
}


def grip_of(text: str) -> Grip | None:
    """None for any other step, and for one of several parts."""
    if re.search(r"\b(and|then|if|not)\b", text, re.IGNORECASE):
        return None
    matches = (
        g
        for g, verbs in _GRIPS.items()
        if re.match(rf"\s*(please )?({verbs})\b", text, re.IGNORECASE)
    )
    return next(matches, None)


def names_any(text: str, things: Iterable[str]) -> bool:
    return any(re.search(rf"\b{re.escape(thing)}s?\b", text, re.IGNORECASE) for thing in things)
