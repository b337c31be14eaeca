"""Hands work from any thread to the executor's."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, TypeVar

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future

T = TypeVar("T")


class ExecutorQueue:
    """Runs what is posted on the executor's thread, in order.

    rclpy's futures do not wake an executor when another thread completes them. This does.

    Attributes:
        group: The callback group for callbacks that await, so that they hold up no others.
    """

    def __init__(self, node: Node) -> None:
        self.group = ReentrantCallbackGroup()
        self._node = node
        self._posted: deque[tuple[Callable[..., object], tuple[Any, ...]]] = deque()
        self._guard = node.create_guard_condition(self._deliver, self.group)

    def post(self, work: Callable[..., object], *args: Any) -> None:
        """Never blocks. It does nothing once the node is destroyed."""
        self._posted.append((work, args))
        if self._guard in self._node.guards and self._node.context.ok():
            self._guard.trigger()

    def future(self) -> Future:
        """A future to await. Complete it by `post(future.set_result, value)`."""
        return Future(executor=self._node.executor)

    async def run(self, worker: Executor, work: Callable[..., T], *args: Any) -> T:
        """The result of slow `work`, which `worker` does while the executor goes on."""
        finished, job = self.future(), worker.submit(work, *args)
        job.add_done_callback(lambda _: self.post(finished.set_result, True))
        await finished
        return job.result()

    def _deliver(self) -> None:
        try:
            while self._posted:
                work, args = self._posted.popleft()
                work(*args)
        finally:
            if self._posted:
                self._guard.trigger()
