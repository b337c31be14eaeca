"""What a kit should hold, and a planner that knows only what the verifier tells it."""

import re
from collections.abc import Mapping
from typing import Any, Final

import numpy as np

from guardian_ros.core.checks import JobVerdict
from guardian_ros.core.errors import InputError
from guardian_ros.core.verdict import Fault, Kind, Verdict
from guardian_ros.sim import parameters

TASK: Final = "fill the kit"
REWORK: Final = "take out what does not belong"
"""A step for a person, who takes parts out and never puts one in."""
STEP: Final = "put the {part} part in slot {slot}"
PARTS: Final = {"red": "cube", "green": "cube", "blue": "cylinder"}
SLOTS: Final = (1, 2, 3, 4, 5, 6)
KIT_SIZE: Final = 4
CAMERA: Final = "tray"

PARAMETERS: Final[dict[str, Any]] = {
    **parameters.PARAMETERS,
    **parameters.camera_parameters((CAMERA,)),
    "replan_on": ["wrong_object"],
    "max_replans": 12,
}
"""The verifier's, but for its judge."""

_STEP = re.compile(STEP.format(part=f"({'|'.join(PARTS)})", slot=f"([{SLOTS[0]}-{SLOTS[-1]}])"))


def for_demo(given: Mapping[str, Any]) -> dict[str, Any]:
    """The verifier's parameters, with the user's own but for the sensors."""
    chosen = {name: value for name, value in given.items() if not name.startswith("signal")}
    return PARAMETERS | chosen


def draw_order(rng: np.random.Generator) -> dict[int, str]:
    """The part for each of some slots, in the order of filling."""
    slots = rng.permutation(SLOTS)[:KIT_SIZE].tolist()
    return {slot: str(rng.choice(list(PARTS))) for slot in slots}


def read_step(text: str) -> tuple[str, int]:
    """The part and the slot. Raises `InputError` for anything else."""
    if not (found := _STEP.fullmatch(text)):
        raise InputError(f"The kitting cell cannot do '{text}'. Its step is '{STEP}'.")
    return found[1], int(found[2])


class KitPlanner:
    """Plans the steps that are not known to be done. Give `hear` every verdict."""

    def __init__(self, steps: list[str]) -> None:
        self._steps = steps
        self._done: set[str] = set()

    def hear(self, verdict: Verdict) -> None:
        if isinstance(verdict, JobVerdict):
            self._done -= set(verdict.undone)
        elif verdict.kind is Kind.SUBTASK and (verdict or verdict.fault == Fault.ALREADY_DONE):
            self._done.add(verdict.subtask)

    def plan(self) -> list[str] | None:
        return [step for step in self._steps if step not in self._done] or None
