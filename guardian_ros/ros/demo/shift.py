"""The cell under the console. It does one step again and again, and shows it when asked."""

import contextlib
import logging
import random
import threading
import time
from collections.abc import Sequence
from typing import Final

from guardian_ros.console.demonstrations import Performer
from guardian_ros.console.index import task_of
from guardian_ros.core.errors import GuardianError, InputError, SetupError
from guardian_ros.core.verdict import Advice
from guardian_ros.plans.reader import read_plan
from guardian_ros.plans.steps import GRASP, PUSH_DOWN, Step
from guardian_ros.ros.client import Client
from guardian_ros.ros.demo.cell_client import PLAN, RESET, RUN, CellClient
from guardian_ros.ros.demo.processes import Processes
from guardian_ros.ros.spinning import spinning
from guardian_ros.sim.cell import SEEDS, Cell

_REST_S: Final = 2.0
_AFTER_SHOWING_S: Final = 20.0

_log = logging.getLogger(__name__)


class Shift(Performer):
    """Works from when it is made until it is closed. The cell must have `repeat_task` set.

    It repeats the step that it last showed, so that a judge taught in the console knows its work.
    At first that is the first step of the task of `seed`.
    """

    def __init__(self, processes: Processes, seed: int) -> None:
        self._processes = processes
        self._closed, self._arm = threading.Event(), threading.Lock()
        self._showing, self._resume_at = False, 0.0
        with contextlib.ExitStack() as stack:
            namespace = processes.namespace
            node = stack.enter_context(spinning("executor", namespace=namespace)).node
            self._client = stack.enter_context(Client(namespace=namespace, context=node.context))
            self._cell = CellClient(node, self._check)
            self._flawless = CellClient(node, self._check, "demonstrate")
            self._clumsy = CellClient(node, self._check, "fail")
            for cell in (self._cell, self._flawless, self._clumsy):
                cell.wait_until_ready(self._client)
            self._ways = _ways(read_plan(self._cell.ask(PLAN).plan).steps, seed)
            self._parts = stack.pop_all()
        self._take_up(next(iter(self._ways)))
        self._motion: threading.Thread | None = None
        self._thread = threading.Thread(target=self._work, name="guardian-shift", daemon=True)
        self._thread.start()

    def get_ready(self, task: str) -> None:
        if task_of(task) not in self._ways:
            raise InputError(f"The simulated arm knows only these: {'; '.join(self.tasks)}.")
        self._showing = True
        with self._arm:
            self._take_up(task_of(task))
            self._lay_out()

    def perform(self, failing: bool) -> None:
        self._motion = threading.Thread(target=self._demonstrate, args=(failing,), daemon=True)
        self._motion.start()

    def finish(self) -> None:
        if self._motion:
            self._motion.join()
        self._resume_at, self._showing = time.monotonic() + _AFTER_SHOWING_S, False

    def close(self) -> None:
        self._closed.set()
        self._thread.join(5)
        self._parts.close()

    def _take_up(self, task: str) -> None:
        *self._before, self._step = self._ways[task]
        phrases = [self._step.phrase, *(way[-1].phrase for way in self._ways.values())]
        self.tasks = list(dict.fromkeys(phrases))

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
        if attempt := self._client.begin(self._step.phrase, episode_id=episode_id):
            self._cell.ask(RUN, step=self._step.text)
        return self._client.verify(attempt).advice

    def _demonstrate(self, failing: bool) -> None:
        with contextlib.suppress(GuardianError):  # The page shows that its cameras have stopped.
            (self._clumsy if failing else self._flawless).ask(RUN, step=self._step.text)

    def _lay_out(self) -> None:
        self._cell.ask(RESET, seed=random.randrange(SEEDS))
        for step in self._before:
            self._flawless.ask(RUN, step=step.text)

    def _check(self) -> None:
        if self._closed.is_set():
            raise SetupError("The demo is ending.")
        self._processes.check()


def _ways(plan: Sequence[Step], seed: int) -> dict[str, Sequence[Step]]:
    """Each step that the arm knows in this scene, after the steps that lead up to it."""
    ways: dict[str, Sequence[Step]] = {}
    for count, step in enumerate(plan, 1):
        ways.setdefault(task_of(step.phrase), plan[:count])
    for thing in Cell(seed).task.things:
        if thing.loose or thing.kind == "button":
            steps = read_plan(f'{GRASP if thing.loose else PUSH_DOWN}(object="{thing.name}")').steps
            ways.setdefault(task_of(steps[0].phrase), steps)
    return ways
