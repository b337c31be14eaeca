"""The planner's topic, services and action."""

from collections.abc import Callable
from functools import partial
from typing import Any, Final, TypeVar

from rclpy.action import ActionServer, CancelResponse
from rclpy.node import Node

from guardian_ros.action import Verify
from guardian_ros.core.errors import Undecided
from guardian_ros.core.recovery import Advised
from guardian_ros.core.request import PendingRequest, Receipt, Reply, Report, Request
from guardian_ros.core.verdict import Advice, Fault, Kind, undecided
from guardian_ros.msg import SubtaskEvent
from guardian_ros.ros.messages import REQUEST_QOS, to_message, to_nanoseconds, to_time, wire_text
from guardian_ros.ros.node.executor_queue import ExecutorQueue
from guardian_ros.srv import BeginSubtask, CheckSubtask, VerifyJob, VerifyPlan, VerifySubtask
from guardian_ros.verifier.checks import Check, JobCheck, StepCheck
from guardian_ros.verifier.threads import LiveVerifier

A = TypeVar("A")

_RESULT_KEPT_S: Final = 60  # rclpy walks all kept goals at each request; its default is 900.
_INACTIVE: Final = "The verifier is not active."


class Requests:
    """Translates each request for the verifier. No callback blocks the executor.

    A bag cannot hold a service call, so each is also published as the event that it stands for.

    Args:
        publish: Puts a report on the verdict topic.

    Attributes:
        live: The verifier while the node is active. Without one, the fault is `inactive`.
        pending: Requests that have not been replied to.
    """

    def __init__(self, node: Node, executor_queue: ExecutorQueue, publish: Reply) -> None:
        self.live: LiveVerifier | None = None
        self.pending = 0
        self._node = node
        self._executor_queue = executor_queue
        self._publish = publish
        self._goals: dict[bytes, PendingRequest | None] = {}
        node.create_subscription(SubtaskEvent, "~/events", self._event, REQUEST_QOS)
        self._calls = node.create_publisher(SubtaskEvent, "~/service_events", REQUEST_QOS)
        for kind, name, callback in (
            (BeginSubtask, "~/begin_subtask", self._begin),
            (VerifySubtask, "~/verify_subtask", self._verify),
            (VerifyPlan, "~/verify_plan", self._verify_plan),
            (CheckSubtask, "~/check_subtask", self._check_subtask),
            (VerifyJob, "~/verify_job", self._verify_job),
        ):
            node.create_service(
                kind, name, callback, qos_profile=REQUEST_QOS, callback_group=executor_queue.group
            )
        self._action = ActionServer(
            node,
            Verify,
            "~/verify",
            self._execute,
            cancel_callback=self._cancel,
            callback_group=executor_queue.group,
            goal_service_qos_profile=REQUEST_QOS,
            result_service_qos_profile=REQUEST_QOS,
            cancel_service_qos_profile=REQUEST_QOS,
            result_timeout=_RESULT_KEPT_S,
        )

    def close(self) -> None:
        self._action.destroy()

    def _event(self, event: SubtaskEvent) -> None:
        stamp = to_nanoseconds(event.stamp)
        if event.kind not in (event.STARTED, event.FINISHED, event.ABORTED):
            message = f"An event's kind must be STARTED, FINISHED or ABORTED, not {event.kind}."
            self._publish(_refusal(_request(event), Fault.BAD_REQUEST, message))
        elif self.live is None:
            if event.kind == event.FINISHED:
                lost = Advised(Advice.ABORT)  # Its start was never taken, or has been dropped.
                why = undecided(Fault.INACTIVE, _INACTIVE)
                self._publish(Report(_request(event).verdict(why, lost)))
        elif event.kind == event.STARTED:
            self.live.started(_request(event), stamp)
        elif event.kind == event.FINISHED:
            self.live.finished(event.attempt_id, stamp)
        else:
            self.live.aborted(event.attempt_id)

    async def _begin(self, request: Any, response: Any) -> Any:
        receipt = Receipt(request.attempt_id, Fault.INACTIVE, _INACTIVE)
        if self.live:
            receipt = await self._reply_to(partial(self.live.begin, _request(request)))
        if receipt:  # Before the reply, so that the robot has not moved by this stamp.
            texts = {name: getattr(request, name) for name in ("episode_id", "task", "subtask")}
            self._record(SubtaskEvent.STARTED, receipt.attempt_id, **texts)
        response.accepted, response.attempt_id = bool(receipt), receipt.attempt_id
        response.fault, response.message = receipt.fault, wire_text(receipt.message)
        return response

    async def _verify(self, request: Any, response: Any) -> Any:
        about = Request(request.attempt_id)
        response.verdict = await self._answer(about, partial(self._end, request))
        return response

    async def _verify_plan(self, request: Any, response: Any) -> Any:
        about = Request(
            request.attempt_id,
            task=request.task,
            episode_id=request.episode_id,
            plan=tuple(request.plan),
            kind=Kind.PLAN,
        )
        response.verdict = await self._answer(
            about, lambda live, reply: live.verify_plan(about, reply, request.timeout_s)
        )
        return response

    async def _check_subtask(self, request: Any, response: Any) -> Any:
        found = await self._check(StepCheck(request.subtask, request.task), request.timeout_s)
        response.clear, response.fault = bool(found), found.fault
        response.message = wire_text(found.message)
        response.seen_instead = wire_text(found.seen_instead)
        return response

    async def _verify_job(self, request: Any, response: Any) -> Any:
        check = JobCheck(request.episode_id, tuple(request.subtasks))
        found = await self._check(check, request.timeout_s)
        response.verdict = self._message(Report(found))
        response.undone, response.unchecked = list(found.undone), list(found.unchecked)
        return response

    async def _check(self, check: Check[A], timeout_s: float) -> A:
        if self.live is None:
            return check.failed(Undecided(Fault.INACTIVE, _INACTIVE))
        answer: A = await self._reply_to(partial(self.live.check, check, timeout_s=timeout_s))
        return answer

    async def _execute(self, goal: Any) -> Any:
        """The goal succeeds whenever it is answered: the outcome is in the verdict."""
        key, request = bytes(goal.goal_id.uuid), goal.request

        def ask(live: LiveVerifier, reply: Reply) -> None:
            self._goals[key] = self._end(request, live, reply)
            if goal.is_cancel_requested:
                self._cancel(goal)

        def feedback(report: Report) -> None:
            goal.publish_feedback(Verify.Feedback(partial=self._message(report)))

        verdict = await self._answer(Request(request.attempt_id), ask, feedback)
        self._goals.pop(key, None)
        if goal.is_cancel_requested:
            goal.canceled()
        else:
            goal.succeed()
        return Verify.Result(verdict=verdict)

    def _end(self, request: Any, live: LiveVerifier, reply: Reply) -> PendingRequest | None:
        self._record(SubtaskEvent.FINISHED, request.attempt_id)
        return live.verify(request.attempt_id, reply, request.timeout_s)

    def _record(self, kind: int, attempt_id: str, **texts: str) -> None:
        stamp = to_time(self._node.get_clock().now().nanoseconds)
        self._calls.publish(SubtaskEvent(stamp=stamp, kind=kind, attempt_id=attempt_id, **texts))

    def _cancel(self, goal: Any) -> CancelResponse:
        waiter = self._goals.get(bytes(goal.goal_id.uuid))
        if waiter and self.live:
            self.live.cancel(waiter)
        return CancelResponse.ACCEPT

    async def _answer(
        self,
        about: Request,
        ask: Callable[[LiveVerifier, Reply], object],
        feedback: Reply | None = None,
    ) -> Any:
        if (live := self.live) is None:
            return self._message(_refusal(about))

        def reply(final: Reply, report: Report) -> None:
            if report.verdict.complete:
                final(report)
            elif feedback:
                self._executor_queue.post(feedback, report)

        return self._message(await self._reply_to(lambda final: ask(live, partial(reply, final))))

    async def _reply_to(self, ask: Callable[[Callable[[Any], object]], object]) -> Any:
        """Call `ask` with a callback for any thread, and wait for the value that it is given."""
        future = self._executor_queue.future()
        ask(partial(self._executor_queue.post, future.set_result))
        self.pending += 1
        try:
            return await future
        finally:
            self.pending -= 1

    def _message(self, report: Report) -> Any:
        return to_message(report, self._node.get_clock().now().nanoseconds)


def _request(message: Any) -> Request:
    return Request(message.attempt_id, message.subtask, message.task, message.episode_id)


def _refusal(about: Request, fault: str = Fault.INACTIVE, message: str = _INACTIVE) -> Report:
    return Report(about.verdict(undecided(fault, message)))
