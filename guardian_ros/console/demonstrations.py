"""Showing a task. The console stands in for a planner, and labels what it was shown."""

import contextlib
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from guardian_ros.console.link import Link
from guardian_ros.core.errors import GuardianError, InputError, SetupError
from guardian_ros.core.request import DEMONSTRATION
from guardian_ros.core.verdict import Fault


class Performer:
    """Whoever moves the robot. A person needs no telling, but the simulated arm does.

    Attributes:
        tasks: Those that it can show, its present work first; empty for any.
    """

    tasks: Sequence[str] = ()

    def get_ready(self, task: str) -> None:
        """Called before the start frames are taken. Raises `InputError` if it cannot show it."""

    def perform(self, failing: bool) -> None:
        """Start moving, wrongly if `failing`, and return at once."""

    def finish(self) -> None:
        """Called before the end frames are taken, and if the demonstration is given up."""


@dataclass(frozen=True)
class _Open:
    attempt_id: str
    task: str
    began: float
    node_started: float


class Demonstrations:
    """One is open at a time, for every browser. Methods raise `GuardianError`."""

    def __init__(self, link: Link, performer: Performer) -> None:
        self._link, self._performer = link, performer
        self._open: _Open | None = None
        self._lost = ""
        self._busy = threading.Lock()

    def state(self) -> dict[str, Any]:
        """`lost` is the task of the last demonstration, if the node was restarted during it."""
        now, status = self._open, self._link.status()
        if now and status and status.started != now.node_started:
            with contextlib.suppress(InputError), self._alone():
                self._lost, now = self._take().task, None
        return {
            "lost": self._lost,
            "tasks": self._performer.tasks,
            "open": now and {"task": now.task, "elapsed_s": time.monotonic() - now.began},
        }

    def start(self, task: str, failing: bool = False) -> None:
        with self._alone():
            if self._open:
                raise InputError("A demonstration is already open. End it or discard it first.")
            if not task.strip():
                raise InputError("Name the task first, in the words that the planner will use.")
            if (status := self._link.status()) is None:
                raise SetupError(self._link.absence)
            if not status.record_dir:
                raise SetupError("The node is not recording. Set record_dir, and start it again.")
            self._performer.get_ready(task)
            # Each is an episode of its own, so that it uses none of a planner's retries.
            receipt = self._link.begin(task.strip(), f"{DEMONSTRATION}{uuid.uuid4().hex}")
            if not receipt:
                self._performer.finish()
                raise SetupError(f"The demonstration did not start. {receipt.message}")
            self._open = _Open(receipt.attempt_id, task.strip(), time.monotonic(), status.started)
            self._lost = ""
            self._performer.perform(failing)

    def end(self, success: bool, labeller: str) -> str:
        """Returns its id in the recording."""
        with self._alone():
            verdict = self._link.verify(self._take().attempt_id)
            if verdict.fault in (Fault.UNKNOWN_ATTEMPT, Fault.UNAVAILABLE, Fault.INACTIVE):
                raise SetupError("The node stopped during this demonstration. Show it again.")
            try:
                return self._link.label(verdict.attempt_id, success, labeller)
            except GuardianError as error:
                why = error if verdict.views or not verdict.fault else verdict.reasoning
                raise SetupError(f"This demonstration was not kept. {why}") from error

    def discard(self) -> None:
        with self._alone():
            self._link.abort(self._take().attempt_id)

    def _take(self) -> _Open:
        if (taken := self._open) is None:
            raise InputError("No demonstration is open.")
        self._performer.finish()
        self._open = None
        return taken

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        if not self._busy.acquire(blocking=False):
            raise InputError("A demonstration is starting or ending. Wait a moment.")
        try:
            yield
        finally:
            self._busy.release()
