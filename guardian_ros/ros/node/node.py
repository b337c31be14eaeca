"""The lifecycle node. It translates between ROS and the verifier, and decides nothing."""

import logging
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, Final

from lifecycle_msgs.msg import Transition
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from guardian_ros.core.errors import GuardianError
from guardian_ros.core.request import Report
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Fault
from guardian_ros.judges.base import Judge
from guardian_ros.msg import Verdict
from guardian_ros.ros.messages import to_message
from guardian_ros.ros.node.aftermath import Aftermath
from guardian_ros.ros.node.diagnostics import Diagnostics
from guardian_ros.ros.node.display import Display
from guardian_ros.ros.node.executor_queue import ExecutorQueue
from guardian_ros.ros.node.intake import Intake
from guardian_ros.ros.node.parameters import Parameters
from guardian_ros.ros.node.requests import Requests
from guardian_ros.runtimes.memory import give_back
from guardian_ros.verifier.threads import LiveVerifier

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
        self._display: Display | None = None
        self._aftermath: Aftermath | None = None
        self._requests: Requests | None = None
        self._settings = Parameters(self, in_use=lambda: self._intake is not None)
        self._diagnostics = Diagnostics(self)
        self._verdicts = self.create_publisher(Verdict, "~/verdicts", _VERDICT_DEPTH)
        self.executor_queue = ExecutorQueue(self)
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
        if self._aftermath:
            self._aftermath.stop_diagnosing()
        judge_is_idle = self._live.close() if self._live else True
        if self._judge and judge_is_idle:
            self._judge.close()
        for part in (self._intake, self._display, self._aftermath):
            if part:
                part.close()
        self._judge = self._live = self._intake = self._display = self._aftermath = None

    def destroy_node(self) -> None:
        self.release()
        if self._requests:
            self._requests.close()
        super().destroy_node()

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        if not self._live:
            _log.error("Configure through the change_state service, which loads the model first.")
            return FAILURE
        self._requests = self._requests or Requests(self, self.executor_queue, self._publish)
        self._display = Display(self, self._live.settings)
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
        label = wanted.label or ("configure" * (wanted.id == Transition.TRANSITION_CONFIGURE))
        response.success = False
        if self.state == "loading":
            _log.warning("A transition was refused: the model is still loading.")
        elif label != "configure" or self.state != "unconfigured" or await self._load():
            try:
                return change(request, response)
            except RuntimeError:  # RCLError
                _log.warning(
                    "Transition %s is not allowed while %s.", label or wanted.id, self.state
                )
        return response

    async def _load(self) -> bool:
        """Read the parameters and load the judge. If that fails, log why and return False."""
        try:
            settings = self._settings.read()
            self._intake = intake = Intake(self, settings)
            self._aftermath = Aftermath(self, settings)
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
        for warning in judge.warnings:
            _log.warning("%s", warning)
        self._diagnostics.judge = judge.name
        self._live = intake.live = LiveVerifier(
            settings, judge, partial(self.executor_queue.post, self._publish), self._now
        )
        intake.check_publishers()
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

    def _now(self) -> int:
        return self.get_clock().now().nanoseconds

    def _publish(self, report: Report) -> None:
        verdict = report.verdict
        self._verdicts.publish(to_message(report, self._now()))
        self._diagnostics.note(verdict)
        if self._display:
            self._display.show(report)
        if self._aftermath and self._judge and self._live:
            self._aftermath.follow(report, self._judge, self._live)
        cause = f" ({verdict.fault}: {verdict.reasoning})" if verdict.fault else ""
        about = verdict.subtask or verdict.task or verdict.attempt_id
        _log.getChild("verdicts").info(
            "%s, %s: %.80r%s", verdict.outcome.name, verdict.advice, about, cause
        )

    def _health(self) -> None:
        if self._intake:
            self._intake.check_publishers()
        self._diagnostics.publish(self.state, self._live, self._aftermath)
