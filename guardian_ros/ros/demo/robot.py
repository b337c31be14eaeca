"""The demo's executor. It knows the cell by one service, and the verifier by its contract."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Final

from guardian_ros.core.checks import JobVerdict
from guardian_ros.core.errors import SetupError
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Verdict
from guardian_ros.plans.executor import Executor, Result
from guardian_ros.ros.client import Client
from guardian_ros.ros.demo.cell_client import PLAN, RESET, RUN, SCORE, CellClient
from guardian_ros.ros.demo.overlay_recorder import OverlayRecorder
from guardian_ros.ros.demo.processes import Processes
from guardian_ros.ros.spinning import Spinner, helper_node, new_context, wait_until
from guardian_ros.sim.kitting.job import fill_kit
from guardian_ros.sim.kitting.order import TASK as KITTING
from guardian_ros.sim.parameters import limits

_OVERLAY_S: Final = 2.0


class Demo:
    """Drives a running cell and verifier, and records the overlay in `video`."""

    def __init__(self, processes: Processes, video: Path) -> None:
        self._check, namespace = processes.check, processes.namespace
        with contextlib.ExitStack() as stack:
            context = new_context()
            stack.callback(context.try_shutdown)
            self._client = stack.enter_context(Client(namespace=namespace, context=context))
            node = helper_node("executor", context, namespace)
            self._cell = CellClient(node, self._check)
            self.recorder = OverlayRecorder(node, "guardian/overlay", video)
            stack.callback(self.recorder.close)
            stack.callback(Spinner(node).close)
            self.close = stack.pop_all().close

    def wait_until_ready(self) -> None:
        self._cell.wait_until_ready(self._client)

    def reset(self, seed: int) -> str:
        """Lay out a new scene, and return its task."""
        return self._cell.ask(RESET, seed=seed).task

    def run(self, task: str, settings: Settings, show: Callable[[Verdict, str], object]) -> Result:
        """Do the task. `show` gets each verdict and the true failure, if any, of the last step."""
        shown, truth = self.recorder.count, ""

        def perform(step: str) -> None:
            nonlocal truth
            truth = self._cell.ask(RUN, step=step).truth

        def report(verdict: Verdict) -> None:
            nonlocal shown
            show(verdict, truth)
            if verdict.attempt_id and not isinstance(verdict, JobVerdict):  # Checks are not drawn.
                # The node draws only its latest verdict.
                wait_until(lambda: self.recorder.count > shown, _OVERLAY_S)
            shown = self.recorder.count
            self._check()

        if task == KITTING:
            result = fill_kit(self._cell.ask(PLAN).plan, perform, self._client, settings, report)
        else:
            result = Executor(
                lambda task, failure: self._cell.ask(PLAN).plan or None,
                lambda step: perform(step.text),
                self._client,
                on_verdict=report,
                **limits(settings),
            ).run(task)
        self._check()
        if not self._client.wait_until_active(10.0):
            raise SetupError(f"The verifier is no longer active. {result.reason}")
        return result

    def done(self) -> bool:
        """Whether the task is done, by the cell's physical state."""
        return self._cell.ask(SCORE).success
