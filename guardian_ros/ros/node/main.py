"""The `verifier_node` executable."""

from __future__ import annotations

import contextlib
import logging
import os
import queue
import signal
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Final, NoReturn

if TYPE_CHECKING:
    from guardian_ros.core.settings import Settings
    from guardian_ros.judges.base import Judge

_log = logging.getLogger(__name__)
_FILE_HINT: Final = "A parameter file starts with '/**:' and 'ros__parameters:'; see config/."
_POLL_S: Final = 0.2
_FAREWELL_S: Final = 2.0


def main(load_judge: Callable[[Settings], Judge] | None = None) -> NoReturn:
    """Run the node until SIGINT or SIGTERM (status 0), or until it fails (status 1)."""
    # Handlers come before the slow imports. The main thread then does nothing but wait for them.
    exits: queue.SimpleQueue[int] = queue.SimpleQueue()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: exits.put(0))
    status = _run(load_judge or _load_judge, exits)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # A thread may be deep in loading a model, and cannot be joined.


def _load_judge(settings: Settings) -> Judge:
    from guardian_ros.judges.load import load_judge

    return load_judge(settings)


def _run(load_judge: Callable[[Settings], Judge], exits: queue.SimpleQueue[int]) -> int:
    from guardian_ros.ros.node.node import VerifierNode
    from guardian_ros.ros.spinning import Spinner, new_context, wait_until

    try:
        context = new_context(args=sys.argv)
        node = VerifierNode(load_judge, context=context)
    except RuntimeError as error:  # rclpy's own, such as for a parameter file that is not YAML.
        print(f"verifier_node: {error}\n{_FILE_HINT}", file=sys.stderr)
        return 1
    logger = logging.getLogger("guardian_ros")
    logger.addHandler(_RosHandler(node.get_logger()))
    logger.setLevel(logging.INFO)
    logger.propagate = False
    spinner = Spinner(node)
    node.start(failed=lambda: exits.put(1))

    status = None
    while status is None and spinner.alive:
        with contextlib.suppress(queue.Empty):
            status = exits.get(timeout=_POLL_S)

    node.executor_queue.post(node.release)  # Planners that are waiting get their answers first.
    wait_until(lambda: not (spinner.alive and node.pending), _FAREWELL_S)
    spinner.close()
    context.try_shutdown()
    return 1 if status is None else status


class _RosHandler(logging.Handler):
    """Passes Python's log records to the node's logger, and so to /rosout."""

    def __init__(self, logger: Any) -> None:
        super().__init__()
        self._logger = logger

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record).encode(errors="replace").decode()
        # rclpy ties a severity to each line that logs, so these cannot be one call.
        if record.levelno >= logging.ERROR:
            self._logger.error(text)
        elif record.levelno >= logging.WARNING:
            self._logger.warning(text)
        else:
            self._logger.info(text)
