"""A node that spins on a thread of its own."""

import contextlib
import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Final

import rclpy
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

DISCOVERY_S: Final = 7.0
"""Enough for two repeats. First announcements are often lost, and Fast DDS repeats in 3 s."""

_log = logging.getLogger(__name__)
_JOIN_S: Final = 5.0
_POLL_S: Final = 0.02


def new_context(args: list[str] | None = None) -> Context:
    """A ROS context that leaves the process's signals alone."""
    context = Context()
    rclpy.init(args=args or [], context=context, signal_handler_options=SignalHandlerOptions.NO)
    return context


class Spinner:
    """Spins `node` until `close`, which also destroys it."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        self._closing = False
        self._thread = threading.Thread(target=self._spin, name=node.get_name(), daemon=True)
        self._thread.start()

    @property
    def alive(self) -> bool:
        return self._thread.is_alive() and not self._closing

    def stop(self) -> None:
        """Run no more callbacks."""
        if self.alive:
            self._closing = True
            self._executor.create_task(lambda: None)  # A bare wake would not end spin_once.
            if threading.current_thread() is not self._thread:
                self._thread.join(_JOIN_S)

    def close(self) -> None:
        self.stop()
        if not self._thread.is_alive() and self._executor.get_nodes():
            self.node.destroy_node()
            # Humble's would wait without end for a suspended callback, which nothing now resumes.
            self._executor.shutdown(timeout_sec=0)

    def _spin(self) -> None:
        context = self.node.context
        while context.ok() and not self._closing:
            try:
                self._executor.spin_once()
            except Exception as error:
                if not context.ok():  # Its owner shut it down in mid-wait.
                    return
                if "failed to send response" not in str(error):
                    raise
                _log.warning("A reply could not be sent. Its client may have gone.")


def helper_node(prefix: str, context: Context, namespace: str = "") -> Node:
    """A node with a unique name, which the process's own remappings do not touch."""
    return Node(
        f"{prefix}_{uuid.uuid4().hex[:8]}",
        context=context,
        namespace=namespace,
        use_global_arguments=False,
        start_parameter_services=False,
    )


@contextlib.contextmanager
def spinning(prefix: str, context: Context | None = None, namespace: str = "") -> Iterator[Spinner]:
    """A helper node that spins until the block ends. With no `context`, it has its own."""
    with contextlib.ExitStack() as stack:
        if context is None:
            stack.callback((context := new_context()).try_shutdown)
        spinner = Spinner(helper_node(prefix, context, namespace))
        stack.callback(spinner.close)
        yield spinner


def wait_until(condition: Callable[[], object], timeout_s: float) -> bool:
    """Whether it came true in time."""
    deadline = time.monotonic() + timeout_s
    while not (met := bool(condition())) and time.monotonic() < deadline:
        time.sleep(_POLL_S)
    return met
