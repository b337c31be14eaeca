"""Tell a robot whether each step worked. Nothing here needs ROS."""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Any

from guardian_ros.core.errors import GuardianError, InputError, SetupError
from guardian_ros.core.progress import Progress
from guardian_ros.core.verdict import Advice, Fault, Outcome, Verdict

if TYPE_CHECKING:
    from guardian_ros.api import Guardian
    from guardian_ros.core.settings import Settings

__all__ = [
    "Advice",
    "Fault",
    "Guardian",
    "GuardianError",
    "InputError",
    "Outcome",
    "Progress",
    "Settings",
    "SetupError",
    "Verdict",
]
__version__ = "0.1.0"
# colcon puts the generated `msg`, `srv` and `action` modules in another `guardian_ros` folder.
__path__ = pkgutil.extend_path(__path__, __name__)

# Imported on first use, so that a planner that wants only the messages loads no model code.
_LAZY = {"Guardian": "guardian_ros.api", "Settings": "guardian_ros.core.settings"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)
