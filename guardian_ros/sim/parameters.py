"""How the verifier is set up for the cell. Importing this needs no MuJoCo."""

from collections.abc import Mapping, Sequence
from typing import Any, Final

from guardian_ros.core.settings import Settings
from guardian_ros.sim.arm import OPEN_M

CAMERAS: Final = ("left", "right", "wrist")
MOVING: Final = ("wrist",)


def camera_parameters(names: Sequence[str]) -> dict[str, Any]:
    return {"cameras": list(names)} | {
        f"camera.{name}.{key}": value
        for name in names
        for key, value in {
            "topic": f"cell/{name}/image_raw",
            "reliability": "reliable",
            "moving": name in MOVING,
            "detect_frozen": False,  # A still simulation repeats its frames exactly.
        }.items()
    }


CAMERA_PARAMETERS: Final = camera_parameters(CAMERAS)

GRIPPER_PARAMETERS: Final[dict[str, Any]] = {
    "signals": ["gripper"],
    "signal.gripper.topic": "cell/joint_states",
    "signal.gripper.joint": "gripper",
    "signal.gripper.role": "gripper",
    "signal.gripper.open": OPEN_M,
    "signal.gripper.closed": 0.0,
}
SIGNAL_PARAMETERS: Final[dict[str, Any]] = GRIPPER_PARAMETERS | {
    "signals": ["gripper", "joints", "wrench"],
    "signal.joints.topic": "cell/joint_states",
    "signal.wrench.topic": "cell/wrench",
}

PARAMETERS: Final[dict[str, Any]] = {
    # The simulation and the model may share two cores.
    "judge_ahead": "never",
    "max_frame_age_s": 5.0,
    "timeout_s": 120.0,
    # A dropped or misplaced object must be grasped again, which no retry of its step does.
    "replan_on": ["wrong_object", "wrong_state_or_placement"],
    "max_replans": 6,
}
"""What differs from the node's defaults, besides the cameras and signals."""


def for_demo(given: Mapping[str, Any]) -> dict[str, Any]:
    """The verifier's parameters. The judge is the cell's own, unless the user names a model."""
    own_model = given.get("server_url") or given.get("model", "auto") != "auto"
    chosen = {name: value for name, value in given.items() if not name.startswith("signal.")}
    return (
        PARAMETERS
        | {"judge": "" if own_model else "cell"}
        | chosen
        | CAMERA_PARAMETERS
        | SIGNAL_PARAMETERS
    )


def limits(settings: Settings) -> dict[str, Any]:
    """The `Executor`'s limits that agree with a verifier's settings."""
    retries = {"max_retries": settings.max_retries} if settings.max_retries >= 0 else {}
    return {"max_replans": settings.max_replans, **retries}
