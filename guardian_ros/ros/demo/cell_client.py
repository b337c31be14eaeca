"""Drives the simulated cell through its services."""

from collections.abc import Callable
from typing import Any, Final

from rclpy.node import Node

from guardian_ros.core.errors import SetupError
from guardian_ros.ros.client import Client
from guardian_ros.ros.spinning import wait_until
from guardian_ros.srv import CellCommand

RESET, PLAN = CellCommand.Request.RESET, CellCommand.Request.PLAN
RUN, SCORE = CellCommand.Request.RUN, CellCommand.Request.SCORE

_START_S: Final = 3600.0  # The first start downloads and exports a model.
_STEP_S: Final = 120.0
_POLL_S: Final = 0.5


class CellClient:
    """Someone else spins `node`. While a call waits, `check` is called, and may raise."""

    def __init__(self, node: Node, check: Callable[[], object], service: str = "command") -> None:
        self._service = node.create_client(CellCommand, f"cell/{service}")
        self._check = check

    def wait_until_ready(self, verifier: Client) -> None:
        def ready() -> bool:
            return verifier.wait_until_active(_POLL_S) and self._service.service_is_ready()

        self._wait(ready, _START_S, "The cell and the verifier did not start")

    def ask(self, command: int, **fields: Any) -> Any:
        future = self._service.call_async(CellCommand.Request(command=command, **fields))
        self._wait(future.done, _STEP_S, "The cell did not answer")
        if future.result().error:
            raise SetupError(future.result().error)
        return future.result()

    def _wait(self, condition: Callable[[], bool], timeout_s: float, failure: str) -> None:
        if not wait_until(lambda: self._check() or condition(), timeout_s):
            raise SetupError(f"{failure} in {timeout_s:g} s.")
