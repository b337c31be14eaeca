"""The lifecycle node. It translates between ROS and the verifier, and decides nothing."""

import contextlib
import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Final, TypeVar

from lifecycle_msgs.msg import Transition
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from guardian_ros.core.errors import GuardianError, InputError
from guardian_ros.core.request import Report
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Fault
from guardian_ros.judges.base import Judge
from guardian_ros.msg import Diagnosis, Progress, Verdict
from guardian_ros.outputs.diagnoser import Diagnosed, Diagnoser, load_diagnosis
from guardian_ros.outputs.drift import Drift
from guardian_ros.outputs.metrics import Metrics
from guardian_ros.outputs.painter import Painted, Painter, ProgressPainted
from guardian_ros.outputs.recorder import Recorder
from guardian_ros.ros.messages import (
    to_diagnosis_message,
    to_message,
    to_progress_message,
    wire_text,
)
from guardian_ros.ros.node.deployment import Deployment, absolute
from guardian_ros.ros.node.diagnostics import Diagnostics
from guardian_ros.ros.node.display import Display
from guardian_ros.ros.node.executor_queue import ExecutorQueue
from guardian_ros.ros.node.intake import Intake
from guardian_ros.ros.node.labelling import Labelling
from guardian_ros.ros.node.parameters import Parameters
from guardian_ros.ros.node.requests import Requests
from guardian_ros.ros.node.shadowing import Shadowing
from guardian_ros.ros.node.trial import load_and_try
from guardian_ros.runtimes.memory import give_back
from guardian_ros.srv import LoadJudge
from guardian_ros.verifier.events import Concluded, Events, Progressed, StateChanged
from guardian_ros.verifier.threads import LiveVerifier

P = TypeVar("P", bound=Any)

_log = logging.getLogger(__name__)
SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE
_HEALTH_S: Final = 0.5
_VERDICT_DEPTH: Final = 100


class VerifierNode(LifecycleNode):
    """Spin it on a single-threaded executor, and call `start` once it is added to one.

    The model loads on another thread before the configure transition, so the node still answers.
    The planner's services appear at the first configure, so waiting for them waits for the model.

    Args:
        load_judge: A slow call that raises `GuardianError`.
        options: Passed to `rclpy.node.Node`.
    """

    def __init__(self, load_judge: Callable[[Settings], Judge], **options: Any) -> None:
        super().__init__("guardian", allow_undeclared_parameters=True, **options)
        self._load_judge = load_judge
        self._judge: Judge | None = None
        self._live: LiveVerifier | None = None
        self._intake: Intake | None = None
        self._recorder: Recorder | None = None
        self._diagnoser: Diagnoser | None = None
        self._parts = contextlib.ExitStack()
        self._requests: Requests | None = None
        self._settings = Parameters(self, in_use=lambda: self._intake is not None)
        self._deployment = Deployment()
        self._diagnostics = Diagnostics(self)
        self._verdicts = self.create_publisher(Verdict, "~/verdicts", _VERDICT_DEPTH)
        self._diagnoses = self.create_publisher(Diagnosis, "~/diagnoses", 10)
        self._progress = self.create_publisher(Progress, "~/progress", 10)
        self.executor_queue = ExecutorQueue(self)
        self._labelling = Labelling(self, self.executor_queue)
        self._shadowing = Shadowing(self, self.executor_queue)
        self._changer, self._changing = ThreadPoolExecutor(1, "guardian-change"), False
        self.create_service(
            LoadJudge, "~/load_judge", self._change_judge, callback_group=self.executor_queue.group
        )
        self._events = self._new_events()
        self.create_timer(_HEALTH_S, self._health, clock=Clock(clock_type=ClockType.STEADY_TIME))
        # rclpy raises out of spin() at a transition that is not allowed, and has no hook for this.
        service = self._service_change_state
        service.callback = partial(self._change_state, service.callback)
        service.callback_group = self.executor_queue.group
        self.executor_queue.group.add_entity(service)

    @property
    def state(self) -> str:
        if self._intake and not self._live:
            return "loading"
        return str(self._state_machine.current_state[1])

    @property
    def pending(self) -> int:
        """Requests that have not been replied to."""
        return self._requests.pending if self._requests else 0

    def start(self, failed: Callable[[], object]) -> None:
        """With `autostart`, configure and activate. If that fails, log why and call `failed`."""

        async def autostart() -> None:
            configured = await self._load() and self.trigger_configure() == SUCCESS
            if not (configured and self.trigger_activate() == SUCCESS):
                failed()

        if self.get_parameter("autostart").value is not False:
            self.executor.create_task(autostart)

    def release(self) -> None:
        """Answer every request, and free the model and the threads. Call it on the executor."""
        if self._requests:
            self._requests.live = None
        judge_is_idle = self._live.close() if self._live else True
        if self._judge and judge_is_idle:
            self._judge.close()
        self._parts.close()
        self._judge = self._live = self._intake = self._recorder = self._diagnoser = None
        self._labelling.recorder = None
        self._diagnostics.drift = self._diagnostics.metrics = None
        self._events = self._new_events()

    def destroy_node(self) -> None:
        self.release()
        if self._requests:
            self._requests.close()
        self._labelling.close()
        self._changer.shutdown(wait=False)
        super().destroy_node()

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        if not self._live:
            _log.error("Configure through the change_state service, which loads the model first.")
            return FAILURE
        self._requests = self._requests or Requests(self, self.executor_queue, self._refuse)
        display = self._own(Display(self, self._live.settings))
        self._events.listen(Painted, display.show)
        self._events.listen(ProgressPainted, display.show_overlay)
        self._own(Painter(self._live.settings, self._events))
        return SUCCESS

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        if self._requests:
            self._requests.live = self._live
        _log.info("Active, judging with %s.", self._diagnostics.judge)
        return SUCCESS

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        if self._requests and self._live:
            self._requests.live = None
            self._live.interrupt(Fault.INACTIVE, "The verifier was deactivated.")
        return SUCCESS

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        self.release()
        give_back()
        return SUCCESS

    on_shutdown = on_error = on_cleanup

    async def _change_state(self, change: Callable[..., Any], request: Any, response: Any) -> Any:
        wanted = request.transition
        label = wanted.label
        if not label and wanted.id == Transition.TRANSITION_CONFIGURE:
            label = "configure"
        response.success = False
        if self.state == "loading":
            _log.warning("A transition was refused: the model is still loading.")
        elif label != "configure" or self.state != "unconfigured" or await self._load():
            try:
                return change(request, response)
            except RuntimeError:  # RCLError
                name = label or wanted.id
                _log.warning("Transition %s is not allowed while %s.", name, self.state)
        return response

    async def _load(self) -> bool:
        """Read the parameters and load the judge. If that fails, log why and return False."""
        try:
            settings = self._settings.read()
            settings = replace(settings, judge=self._deployment.judge_for(settings))
            self._settings.update("judge", settings.judge)
            self._intake = intake = self._own(Intake(self, settings))
            diagnose = load_diagnosis(settings) if settings.diagnose else None
            if settings.record_dir:
                self._recorder = self._own(Recorder(settings, self._events))
                self._labelling.recorder = self._recorder
            if settings.metrics_port:
                self._diagnostics.metrics = self._own(Metrics(settings, self._events))
        except GuardianError as error:
            _log.error("%s", error)
            self.release()
            return False
        loaded = self.executor_queue.future()
        threading.Thread(target=self._loader, args=(settings, loaded), daemon=True).start()
        judge: Judge | None = await loaded
        self._judge = judge
        if judge is None or self._intake is not intake:  # It failed, or the node was released.
            self.release()
            return False
        self._announce(judge, settings.judge)
        self._live = intake.live = LiveVerifier(settings, judge, self._events, self._now)
        folder = Path(settings.record_dir).expanduser() if settings.record_dir else None
        drift = self._own(Drift(folder, judge.name, absolute(settings.judge), settings.cache_dir))
        self._diagnostics.drift = drift
        self._events.listen(Concluded, drift.note)
        if self._recorder:
            self._own(self._shadowing).resume(settings, self._recorder)
            self._events.listen(Concluded, self._shadowing.note)
        if diagnose:
            self._diagnoser = self._own(Diagnoser(self._live, diagnose))
        self._health()
        return True

    def _loader(self, settings: Settings, loaded: Any) -> None:
        judge = None
        try:
            judge = self._load_judge(settings)
        except (GuardianError, OSError) as error:
            _log.error("%s", error)
        except Exception:
            _log.exception("The model could not be loaded")
        self.executor_queue.post(loaded.set_result, judge)

    async def _change_judge(self, request: Any, response: Any) -> Any:
        response.previous = self._diagnostics.folder
        try:
            warnings = await self._replace_judge(request.judge.strip())
            response.accepted, response.message = True, wire_text(" ".join(warnings).strip())
        except Exception as error:  # Whatever a folder holds, the old judge goes on.
            expected = isinstance(error, (GuardianError, OSError))
            _log.warning("The judge was not changed: %s", error, exc_info=not expected)
            response.message = wire_text(str(error) or type(error).__name__)
        response.name = wire_text(self._diagnostics.judge)
        return response

    async def _replace_judge(self, folder: str) -> tuple[str, ...]:
        """Returns what the caller should be warned of."""
        live, run = self._live, partial(self.executor_queue.run, self._changer)
        if live is None:
            raise InputError(f"The node is {self.state}. Set the parameter 'judge' instead.")
        if self._changing:
            raise InputError("Another judge is being loaded. Try again when that has finished.")
        self._changing = True
        try:
            settings = replace(live.settings, judge=folder)
            judge: Judge = await run(load_and_try, self._load_judge, settings, live.newest_frames)
            if self._live is not live:
                judge.close()
                raise InputError("The node was cleaned up while the judge was loading.")
            self._judge = judge
            self._settings.update("judge", folder)
            self._announce(judge, folder)
            await run(_swap, live, judge, self._diagnoser)
            self._shadowing.note_deployed(folder)
            if drift := self._diagnostics.drift:
                drift.restart(judge.name, absolute(folder))
            unsaved = await run(self._deployment.note, folder)
        finally:
            self._changing = False
        _log.info("Now judging with %s.", judge.name)
        self._health()
        return (unsaved, *judge.warnings)

    def _announce(self, judge: Judge, folder: str) -> None:
        for warning in judge.warnings:
            _log.warning("%s", warning)
        self._diagnostics.note_judge(judge, absolute(folder))  # Its clients run in other folders.

    def _own(self, part: P) -> P:
        """`release` closes the parts, the newest first."""
        return self._parts.enter_context(contextlib.closing(part))

    def _refuse(self, report: Report) -> None:
        self._events.emit(Concluded(report))

    def _now(self) -> int:
        return self.get_clock().now().nanoseconds

    def _new_events(self) -> Events:
        events = Events()
        events.listen(Concluded, partial(self.executor_queue.post, self._publish))
        events.listen(Diagnosed, partial(self.executor_queue.post, self._publish_diagnosis))
        events.listen(Progressed, partial(self.executor_queue.post, self._publish_progress))
        events.listen(StateChanged, self._diagnostics.note_state)
        return events

    def _publish_progress(self, event: Progressed) -> None:
        self._progress.publish(to_progress_message(event.progress, event.stamp))

    def _publish_diagnosis(self, event: Diagnosed) -> None:
        self._diagnoses.publish(to_diagnosis_message(event, self._now()))

    def _publish(self, event: Concluded) -> None:
        verdict = event.report.verdict
        self._verdicts.publish(to_message(event.report, self._now()))
        self._diagnostics.note(verdict)
        self._labelling.note(event)
        cause = f" ({verdict.fault}: {verdict.reasoning})" if verdict.fault else ""
        about = verdict.subtask or verdict.task or verdict.attempt_id
        _log.getChild("verdicts").info(
            "%s, %s: %.80r%s", verdict.outcome.name, verdict.advice, about, cause
        )

    def _health(self) -> None:
        if self._intake:
            self._intake.check_publishers()
        self._diagnostics.publish(
            self.state, self._live, self._recorder, self._diagnoser, self._shadowing.shadow
        )


def _swap(live: LiveVerifier, judge: Judge, diagnoser: Diagnoser | None) -> None:
    if (old := live.change_judge(judge)) is None:
        return
    if diagnoser:  # A diagnosis that is under way still has the old judge.
        diagnoser.offer(old.close)
    else:
        old.close()
        give_back()
