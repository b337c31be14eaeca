"""Drives the simulated cell through its services."""

import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, Final

from rclpy.node import Node

from guardian_ros.core.errors import SetupError
from guardian_ros.ros.client import Client
from guardian_ros.srv import CellCommand

RESET, PLAN = CellCommand.Request.RESET, CellCommand.Request.PLAN
RUN, SCORE = CellCommand.Request.RUN, CellCommand.Request.SCORE

_START_S: Final = 3600.0  # The first start downloads and exports a model.
_STEP_S: Final = 120.0
_POLL_S: Final = 0.5


class CellClient:
    """Someone else spins `node`. While a call waits, `check` is called, and may raise."""

    def __init__(self, node: Node, check: Callable[[], None], service: str = "command") -> None:
        self._service = node.create_client(CellCommand, f"cell/{service}")
        self._check = check

    def wait_until_ready(self, verifier: Client) -> None:
        for _ in self._waiting("The cell and the verifier did not start", _START_S):
            if verifier.wait_until_active(_POLL_S) and self._service.wait_for_service(_POLL_S):
                return

    def ask(self, command: int, **fields: Any) -> Any:
        answered = threading.Event()
        future = self._service.call_async(CellCommand.Request(command=command, **fields))
        future.add_done_callback(lambda _: answered.set())
        for _ in self._waiting("The cell did not answer", _STEP_S):
            if answered.wait(_POLL_S):
                break
        if future.result().error:
            raise SetupError(future.result().error)
        return future.result()

    def _waiting(self, failure: str, timeout_s: float) -> Iterator[None]:
        deadline = time.monotonic() + timeout_s
        while time.monotonic() < deadline:
            self._check()
            yield
        raise SetupError(f"{failure} in {timeout_s:g} s.")
