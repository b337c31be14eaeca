"""`py_trees` behaviours on a `Client`. No tick waits for the verifier.

They share the blackboard's `attempt`, `progress` and `verdict`, under a namespace.
"""

import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future
from typing import Any, Final, TypeVar

from py_trees.behaviour import Behaviour
from py_trees.blackboard import Client as Blackboard
from py_trees.common import Access, ParallelPolicy, Status
from py_trees.composites import Parallel, Sequence
from py_trees.decorators import Decorator

from guardian_ros.core.feed import STOPS, checked_stops
from guardian_ros.core.request import Receipt
from guardian_ros.core.verdict import Advice, Fault, Verdict
from guardian_ros.ros.client import Client

__all__ = ["BeginSubtask", "RetryIfAdvised", "VerifiedStep", "Verify", "WaitForStop"]

NAMESPACE: Final = "/guardian"

_LOOK_WAIT_S: Final = 0.5

T = TypeVar("T")


class BeginSubtask(Behaviour):
    """Succeeds once the start frames are held, and the robot may move. It writes `attempt`.

    Args:
        episode_id: Retries are counted under it. Change the attribute for each run of the task.
    """

    def __init__(
        self,
        guardian: Client,
        subtask: str,
        *,
        task: str = "",
        episode_id: str = "",
        name: str = "Begin",
        namespace: str = NAMESPACE,
    ) -> None:
        super().__init__(name)
        self.subtask, self.task, self.episode_id = subtask, task, episode_id
        self._guardian = guardian
        self._board = _board(self, namespace, Access.WRITE, "attempt", "progress", "verdict")

    def initialise(self) -> None:
        self._board.attempt = self._board.progress = self._board.verdict = None
        self._reply = _in_background(
            lambda: self._guardian.begin(self.subtask, task=self.task, episode_id=self.episode_id)
        )

    def update(self) -> Status:
        if not self._reply.done():
            return Status.RUNNING
        self._board.attempt = attempt = self._reply.result()
        self.feedback_message = attempt.message
        return Status.SUCCESS if attempt else Status.FAILURE

    def terminate(self, new_status: Status) -> None:
        if new_status == Status.INVALID and self.status == Status.RUNNING:
            self._reply.add_done_callback(lambda reply: _abort(self._guardian, reply.result()))


class WaitForStop(Behaviour):
    """Succeeds on done or a warning, and writes `progress`. Run it in parallel with the skill.

    It never fails: while the attempt cannot be watched, the skill runs to its own end.
    """

    def __init__(
        self,
        guardian: Client,
        *,
        stop_on: Collection[str] = STOPS,
        name: str = "Wait for stop",
        namespace: str = NAMESPACE,
    ) -> None:
        super().__init__(name)
        self._guardian, self._stop_on = guardian, checked_stops(stop_on)
        self._board = _board(self, namespace, Access.READ, "attempt")
        self._board.register_key("progress", Access.WRITE)

    def initialise(self) -> None:
        self._feed = self._guardian.watch(self._board.attempt, stop_on=self._stop_on)

    def update(self) -> Status:
        cause = self._feed.cause
        self._board.progress = progress = cause or self._feed.latest
        self.feedback_message = progress.reasoning or f"{progress.share or 0:.0%}"
        return Status.SUCCESS if cause else Status.RUNNING


class Verify(Behaviour):
    """Succeeds only on PASS, and writes `verdict`. Halting it aborts the attempt.

    Args:
        max_looks: Further requests while LOOK_AGAIN is advised.
    """

    def __init__(
        self,
        guardian: Client,
        *,
        max_looks: int = 3,
        name: str = "Verify",
        namespace: str = NAMESPACE,
    ) -> None:
        super().__init__(name)
        self._guardian, self._max_looks = guardian, max_looks
        self._board = _board(self, namespace, Access.READ, "attempt")
        self._board.register_key("verdict", Access.WRITE)

    def initialise(self) -> None:
        attempt, halted = self._attempt, self._halted = self._board.attempt, threading.Event()
        self._reply = _in_background(lambda: self._decide(attempt, halted))

    def update(self) -> Status:
        if not self._reply.done():
            return Status.RUNNING
        self._board.verdict = verdict = self._reply.result()
        self.feedback_message = f"{verdict.advice}. {verdict.reasoning}".strip()
        return Status.SUCCESS if verdict.passed else Status.FAILURE

    def terminate(self, new_status: Status) -> None:
        if new_status == Status.INVALID and self.status == Status.RUNNING:
            self._halted.set()
            if not self._reply.done():
                _abort(self._guardian, self._attempt)

    def _decide(self, attempt: Receipt, halted: threading.Event) -> Verdict:
        verdict = self._guardian.verify(attempt)
        for _ in range(self._max_looks):
            settled = verdict.advice is not Advice.LOOK_AGAIN or verdict.fault == Fault.UNAVAILABLE
            if settled or halted.wait(_LOOK_WAIT_S):
                break
            verdict = self._guardian.verify(attempt)
        return verdict


class VerifiedStep(Sequence):
    """Begins, runs `skill` until it ends or is to stop, and verifies. It succeeds only on PASS.

    If the skill fails, or the step is halted, the attempt is aborted and uses no retry.

    Args:
        skill: Its `terminate` must stop the robot. It should succeed when its own budget ends.
        rest: Runs before the verdict, to wait until the robot is still or to move it out of view.
        stop_on: `done` and the warnings that halt the skill.

    Attributes:
        begin: Its `BeginSubtask`.
    """

    def __init__(
        self,
        guardian: Client,
        subtask: str,
        skill: Behaviour,
        *,
        rest: Behaviour | None = None,
        task: str = "",
        episode_id: str = "",
        stop_on: Collection[str] = STOPS,
        max_looks: int = 3,
        namespace: str = NAMESPACE,
    ) -> None:
        self.begin = BeginSubtask(
            guardian, subtask, task=task, episode_id=episode_id, namespace=namespace
        )
        waiting = WaitForStop(guardian, stop_on=stop_on, namespace=namespace)
        moving = Parallel("Move", ParallelPolicy.SuccessOnOne(), [skill, waiting])
        self._guardian = guardian
        self._middle = [moving, *([rest] if rest else [])]
        verify = Verify(guardian, max_looks=max_looks, namespace=namespace)
        super().__init__(subtask, memory=True, children=[self.begin, *self._middle, verify])
        self._board = _board(self, namespace, Access.READ, "attempt")

    def stop(self, new_status: Status = Status.INVALID) -> None:
        ending = self.status == Status.RUNNING or new_status == Status.FAILURE
        unverified = ending and self.current_child in self._middle
        super().stop(new_status)
        if unverified:
            _abort(self._guardian, self._board.attempt)


class RetryIfAdvised(Decorator):
    """Runs a step again while its verdict advises RETRY. After a failure, see `verdict.advice`."""

    def __init__(
        self,
        step: Behaviour,
        *,
        max_retries: int = 3,
        name: str = "Retry if advised",
        namespace: str = NAMESPACE,
    ) -> None:
        super().__init__(name, step)
        self._max_retries = max_retries
        self._board = _board(self, namespace, Access.READ, "verdict")

    def initialise(self) -> None:
        self._retries = 0

    def update(self) -> Status:
        if self.decorated.status == Status.FAILURE and self._retries < self._max_retries:
            verdict = self._board.verdict if self._board.exists("verdict") else None
            if verdict is not None and verdict.advice is Advice.RETRY:
                self._retries += 1
                return Status.RUNNING
        return self.decorated.status


def _board(behaviour: Behaviour, namespace: str, access: Access, *keys: str) -> Any:
    board: Blackboard = behaviour.attach_blackboard_client(namespace=namespace)
    for key in keys:
        board.register_key(key, access)
    return board


def _abort(guardian: Client, attempt: Receipt) -> None:
    if attempt:
        guardian.abort(attempt)


def _in_background(call: Callable[[], T]) -> Future[T]:
    """Unlike a pool's thread, this one does not keep a program from exiting."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="guardian-behaviour", daemon=True).start()
    return future
