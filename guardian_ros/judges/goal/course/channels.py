"""The channels that are watched: grippers and forces.

Joints' positions are not. They differ from one sitting to the next by more than ten
demonstrations show, and the cameras see where the arm is.
"""

import re
from collections.abc import Sequence
from typing import Final, Literal

from guardian_ros.core.settings import Settings

Role = Literal["gripper", "force"]
Channel = Sequence[str]
"""A signal's name, the channel's, and its `Role`."""

_FORCE: Final = re.compile(r"force|torque|effort|wrench|load|current", re.IGNORECASE)
_GRIPPER: Final = re.compile(r"grip|finger|jaw|claw|suction|vacuum", re.IGNORECASE)


def role_of(signal: str, channel: str, settings: Settings) -> Role | None:
    name = f"{signal} {channel}"
    if _FORCE.search(name):
        return "force"
    declared = any(source.role and source.name == signal for source in settings.signals)
    is_gripper = declared or _GRIPPER.search(name)
    return "gripper" if is_gripper and not channel.endswith("velocity") else None
