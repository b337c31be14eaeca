"""The states of an attempt. docs/architecture.md draws them."""

from enum import Enum
from typing import Final


class State(Enum):
    STARTING = "starting"
    """Its start frames are being chosen."""
    RUNNING = "running"
    """The robot is at work."""
    ENDING = "ending"
    """Its end frames are being chosen, decoded and checked."""
    JUDGING = "judging"
    """The judge has its question."""
    UNDECIDED = "undecided"
    """It ended UNKNOWN, and may be judged again on new end frames."""
    CLOSED = "closed"
    """Only its verdict is kept."""


NEXT: Final = {
    State.STARTING: {State.RUNNING, State.ENDING, State.CLOSED},
    State.RUNNING: {State.ENDING, State.CLOSED},
    State.ENDING: {State.JUDGING, State.UNDECIDED, State.CLOSED},
    State.JUDGING: {State.UNDECIDED, State.CLOSED},
    State.UNDECIDED: {State.ENDING, State.CLOSED},
    State.CLOSED: set(),
}
UNENDED: Final = (State.STARTING, State.RUNNING)
