"""The executor's loop on a live verifier node.

with connect(my_planner, my_skill) as executor:
    result = executor.run("put the red cup in the bin")
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from guardian_ros.core.errors import SetupError
from guardian_ros.plans.executor import Executor, Planner, Result, Skill, StoppableSkill
from guardian_ros.plans.steps import Step
from guardian_ros.plans.stopping import StopRequest
from guardian_ros.ros.client import Client

__all__ = ["Executor", "Result", "Step", "StopRequest", "connect"]


@contextlib.contextmanager
def connect(
    planner: Planner,
    skill: Skill | StoppableSkill,
    *,
    verifier: str = "guardian",
    namespace: str = "",
    wait_s: float = 600.0,
    **options: Any,
) -> Iterator[Executor]:
    """An `Executor` with `options`, once the verifier is active. It needs no `rclpy.init`.

    Raises:
        SetupError: The verifier did not become active within `wait_s`.
    """
    with Client(verifier, namespace=namespace) as client:
        executor = Executor(planner, skill, client, **options)
        if not client.wait_until_active(wait_s):
            raise SetupError(
                f"The verifier '{verifier}' did not become active in {wait_s:g} s. "
                "Start it with: ros2 launch guardian_ros verifier.launch.py"
            )
        yield executor
