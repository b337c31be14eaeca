"""The cell under the console. It does one step again and again, and shows it when asked."""

import contextlib
import logging
import random
import threading
import time
from typing import Final

from guardian_ros.console.demonstrations import Performer
from guardian_ros.core.errors import GuardianError, SetupError
from guardian_ros.core.verdict import Advice
from guardian_ros.plans.reader import read_plan
from guardian_ros.ros.client import Client
from guardian_ros.ros.demo.cell_client import PLAN, RESET, RUN, CellClient
from guardian_ros.ros.demo.processes import Processes
from guardian_ros.ros.spinning import Spinner, helper_node, new_context
from guardian_ros.sim.cell import SEEDS

_REST_S: Final = 2.0
_AFTER_SHOWING_S: Final = 20.0

_log = logging.getLogger(__name__)


class Shift(Performer):
    """Works from when it is made until it is closed. The cell must have `repeat_task` set.

    It repeats its task's first step, so that a judge taught in the console knows all of its work.
    """

    def __init__(self, processes: Processes) -> None:
        self._processes = processes
        self._closed, self._arm = threading.Event(), threading.Lock()
        self._showing, self._resume_at = False, 0.0
        with contextlib.ExitStack() as stack:
            context, namespace = new_context(), processes.namespace
            stack.callback(context.try_shutdown)
            self._client = stack.enter_context(Client(namespace=namespace, context=context))
            node = helper_node("executor", context, namespace)
            self._cell = CellClient(node, self._check)
            self._flawless = CellClient(node, self._check, "demonstrate")
            stack.callback(Spinner(node).close)
            for cell in (self._cell, self._flawless):
                cell.wait_until_ready(self._client)
            self._step = read_plan(self._cell.ask(PLAN).plan).steps[0]
            self._parts = stack.pop_all()
        self.task = self._step.phrase
        self._motion: threading.Thread | None = None
        self._thread = threading.Thread(target=self._work, name="guardian-shift", daemon=True)
        self._thread.start()

    def get_ready(self) -> None:
        self._showing = True
        with self._arm:
            self._lay_out()

    def perform(self) -> None:
        self._motion = threading.Thread(target=self._demonstrate, daemon=True)
        self._motion.start()

    def finish(self) -> None:
        if self._motion:
            self._motion.join()
        self._resume_at, self._showing = time.monotonic() + _AFTER_SHOWING_S, False

    def close(self) -> None:
        self._closed.set()
        self._thread.join(5)
        self._parts.close()

    def _work(self) -> None:
        piece = 0
        try:
            while not self._closed.wait(_REST_S):
                with self._arm:
                    if not self._showing and time.monotonic() > self._resume_at:
                        piece += self._attempt(f"piece-{piece}") is not Advice.RETRY
        except GuardianError as error:
            if not self._closed.is_set():
                _log.error("%s", error)

    def _attempt(self, episode_id: str) -> Advice:
        self._lay_out()
        if attempt := self._client.begin(self.task, episode_id=episode_id):
            self._cell.ask(RUN, step=self._step.text)
        return self._client.verify(attempt).advice

    def _demonstrate(self) -> None:
        with contextlib.suppress(GuardianError):  # The page shows that its cameras have stopped.
            self._flawless.ask(RUN, step=self._step.text)

    def _lay_out(self) -> None:
        self._cell.ask(RESET, seed=random.randrange(SEEDS))

    def _check(self) -> None:
        if self._closed.is_set():
            raise SetupError("The demo is ending.")
        self._processes.check()
