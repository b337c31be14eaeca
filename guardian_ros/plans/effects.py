"""What a step's English words say about its effect on the scene."""

import re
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
