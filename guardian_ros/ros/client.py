"""A planner's side of the verifier.

with Client() as guardian:
    attempt = guardian.begin("grasp the red cup", episode_id="run-1")
    robot.grasp("red cup")
    verdict = guardian.verify(attempt)
"""

from __future__ import annotations

import math
import threading
import time
import uuid
import weakref
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, Final

from lifecycle_msgs.msg import State
from lifecycle_msgs.srv import GetState
from rcl_interfaces.srv import GetParameters
from rclpy.context import Context

from guardian_ros.core.checks import Clearance, JobVerdict
from guardian_ros.core.errors import Undecided
from guardian_ros.core.feed import STOPS, Feed, OnProgress
from guardian_ros.core.progress import Progress
from guardian_ros.core.request import Receipt, Request
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Fault, Kind, Verdict, undecided
from guardian_ros.msg import SubtaskEvent
from guardian_ros.ros.feeds import Feeds
from guardian_ros.ros.messages import REQUEST_QOS, from_message, wire_text
from guardian_ros.ros.spinning import DISCOVERY_S, Spinner, helper_node, new_context, wait_until
from guardian_ros.srv import BeginSubtask, CheckSubtask, VerifyJob, VerifyPlan, VerifySubtask

__all__ = ["Clearance", "Client", "JobVerdict", "Receipt"]

_POLL_S: Final = 0.05
_RESEND_S: Final = 2.0  # It doubles with each resend.
_LAST_RESEND_S: Final = 1.0  # After a deadline, since the node has replied by then.
_TRANSIT_S: Final = 3.0  # Allowed beyond a deadline, for the reply to arrive.
_CLOSED: Final = "The client or its ROS context is closed."


class Client:
    """Calls the verifier and waits for it.

    It has a node and a thread of its own, so it can be called from any callback or thread. Calls
    never raise for the verifier's sake: if it is gone, the fault is `unavailable`. A request
    that gets no reply is sent again, and is still judged and counted once.

    Args:
        verifier: The verifier node's name: absolute, or within `namespace`.
        context: A ROS context to share. By default it makes its own, and needs no `rclpy.init`.
        connect_s: How long a call waits for the verifier to be discovered.
    """

    def __init__(
        self,
        verifier: str = "guardian",
        *,
        namespace: str = "",
        context: Context | None = None,
        connect_s: float = DISCOVERY_S,
    ) -> None:
        own_context = None if context else new_context()
        node = helper_node("guardian_client", context or own_context, namespace)
        self._name = node.resolve_service_name(verifier)
        self._connect_s = connect_s
        self._default_timeout_s: float | None = None
        # Made before the services, so that it has been discovered by the time that they reply.
        self._feeds = Feeds(node, f"{verifier}/progress")
        self._services = {
            kind: node.create_client(kind, f"{verifier}/{name}", qos_profile=REQUEST_QOS)
            for kind, name in (
                (BeginSubtask, "begin_subtask"),
                (VerifySubtask, "verify_subtask"),
                (VerifyPlan, "verify_plan"),
                (CheckSubtask, "check_subtask"),
                (VerifyJob, "verify_job"),
                (GetState, "get_state"),
                (GetParameters, "get_parameters"),
            )
        }
        self._events = node.create_publisher(SubtaskEvent, f"{verifier}/events", REQUEST_QOS)
        self._spinner = Spinner(node)
        self._gone = partial(_why_gone, self._spinner, self._services[BeginSubtask], self._name)
        # A thread that is still waiting in ROS when Python exits would abort the process.
        self._close = weakref.finalize(self, _close, self._feeds, self._spinner, own_context)

    def wait_until_active(self, timeout_s: float) -> bool:
        """Whether the verifier became active in time. Its first start may take minutes."""
        deadline = time.monotonic() + timeout_s
        while self._spinner.alive and (left_s := deadline - time.monotonic()) > 0:
            try:
                reply = self._call(GetState, lambda _: GetState.Request(), left_s, left_s)
                ready = all(service.service_is_ready() for service in self._services.values())
                if ready and reply.current_state.id == State.PRIMARY_STATE_ACTIVE:
                    return True
            except Undecided:
                pass
            time.sleep(_POLL_S)
        return False

    def check(self, subtask: str, *, task: str = "", timeout_s: float | None = None) -> Clearance:
        """Before the robot moves: is the step untaught, its place taken, or its work done?"""
        try:
            reply = self._timed(
                CheckSubtask, timeout_s, task=wire_text(task), subtask=wire_text(subtask)
            )
        except Undecided as error:
            return Clearance(error.fault, str(error))
        return Clearance(reply.fault, reply.message, reply.seen_instead)

    def begin(
        self, subtask: str, *, task: str = "", episode_id: str = "", attempt_id: str = ""
    ) -> Receipt:
        """Start one try at `subtask`. Move the robot only once this has returned a true receipt."""
        request = BeginSubtask.Request(
            attempt_id=attempt_id or uuid.uuid4().hex,
            episode_id=episode_id,
            task=wire_text(task),
            subtask=wire_text(subtask),
        )
        about = Progress(attempt_id=request.attempt_id, episode_id=episode_id, subtask=subtask)
        feed = self._feeds.open(about, self._gone)
        try:
            reply = self._call(BeginSubtask, lambda _: request, self._timeout(None))
            receipt = Receipt(reply.attempt_id, reply.fault, reply.message)
        except Undecided as error:
            receipt = Receipt(request.attempt_id, error.fault, str(error))
        if not receipt:
            feed.fail(receipt.fault, receipt.message)
        return receipt

    def watch(
        self,
        attempt: Receipt | str,
        *,
        stop_on: Collection[str] = STOPS,
        on_progress: OnProgress | None = None,
    ) -> Feed:
        """The try's progress since `begin`, to poll or to `wait` on. `verify` and `abort` close it.

        Args:
            attempt: One that another client began is followed from now on.
            stop_on: `done` and the warnings that are to end a wait.
            on_progress: Called with each message, on a thread of its own. It may call the client.

        Raises:
            InputError: `stop_on` names something else.
        """
        name = _id_of(attempt)
        if (feed := self._feeds.find(name)) is None:
            feed = self._feeds.open(Progress(attempt_id=name), self._gone)
            wait_until(lambda: not (self._spinner.alive and self._gone()), self._connect_s)
        feed.stop_on = stop_on
        if on_progress:
            feed.listen(on_progress)
        return feed

    def verify(self, attempt: Receipt | str, *, timeout_s: float | None = None) -> Verdict:
        """End the try and wait for its verdict, which is true only for PASS.

        After LOOK_AGAIN, calling again takes new end frames. `timeout_s` defaults to the node's.
        """
        if isinstance(attempt, Receipt) and not attempt:
            return Request(attempt.attempt_id).verdict(undecided(attempt.fault, attempt.message))
        name = _id_of(attempt)
        self._feeds.end(name)
        return self._ask(VerifySubtask, Request(name), timeout_s, attempt_id=name)

    def abort(self, attempt: Receipt | str) -> None:
        """Give up a try without judging it. It uses no retry."""
        name = _id_of(attempt)
        self._feeds.end(name)
        if self._spinner.alive:
            self._events.publish(SubtaskEvent(kind=SubtaskEvent.ABORTED, attempt_id=name))

    def verify_plan(
        self,
        task: str,
        plan: Sequence[str],
        *,
        episode_id: str = "",
        timeout_s: float | None = None,
    ) -> Verdict:
        """Check `plan`, which is phrases or 3D-LOTUS++ calls, one step each."""
        steps = plan.splitlines() if isinstance(plan, str) else plan
        about = Request(uuid.uuid4().hex, task=task, episode_id=episode_id, kind=Kind.PLAN)
        return self._ask(
            VerifyPlan,
            about,
            timeout_s,
            attempt_id=about.attempt_id,
            episode_id=episode_id,
            task=wire_text(task),
            plan=[wire_text(step) for step in steps],
        )

    def verify_job(
        self, episode_id: str, *, subtasks: Sequence[str] = (), timeout_s: float | None = None
    ) -> JobVerdict:
        """Is the result of each step that passed in the episode, or of `subtasks`, still there?"""
        steps = [wire_text(s) for s in ([subtasks] if isinstance(subtasks, str) else subtasks)]
        try:
            reply = self._timed(VerifyJob, timeout_s, episode_id=episode_id, subtasks=steps)
        except Undecided as error:
            gone = Request("", episode_id=episode_id).verdict(undecided(error.fault, str(error)))
            return JobVerdict(**vars(gone), unchecked=tuple(steps))
        found = vars(from_message(reply.verdict))
        return JobVerdict(**found, undone=tuple(reply.undone), unchecked=tuple(reply.unchecked))

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(self, kind: Any, about: Request, timeout_s: float | None, **fields: Any) -> Verdict:
        try:
            reply = self._timed(kind, timeout_s, **fields)
        except Undecided as error:
            return about.verdict(undecided(error.fault, str(error)))
        return from_message(reply.verdict)

    def _timed(self, kind: Any, timeout_s: float | None, **fields: Any) -> Any:
        return self._call(
            kind, lambda left_s: kind.Request(timeout_s=left_s, **fields), self._timeout(timeout_s)
        )

    def _timeout(self, given_s: float | None) -> float:
        if self._default_timeout_s is None and not given_s:
            request = GetParameters.Request(names=["timeout_s"])
            values = self._call(GetParameters, lambda _: request, self._connect_s).values
            found = [value.double_value or value.integer_value for value in values]
            self._default_timeout_s = max(found, default=0)
        return float(given_s or self._default_timeout_s or Settings().timeout_s)

    def _call(
        self,
        kind: Any,
        request: Callable[[float], Any],
        timeout_s: float,
        connect_s: float | None = None,
    ) -> Any:
        """The reply to `request(seconds left)`, or else `Undecided`."""
        service = self._services[kind]
        answered = threading.Event()
        futures: list[Any] = []
        began = resend_at = time.monotonic()
        last_at = began + timeout_s + _LAST_RESEND_S
        try:
            while not answered.is_set():
                now = time.monotonic()
                left_s = began + timeout_s - now
                if gone := _why_gone(self._spinner, service, self._name):
                    connecting = now - began <= min(timeout_s, connect_s or self._connect_s)
                    if futures or not (connecting and self._spinner.alive):
                        self._default_timeout_s = None
                        raise Undecided(Fault.UNAVAILABLE, gone)
                elif left_s < -_TRANSIT_S:
                    late = f"The verifier {self._name} did not answer in {timeout_s:g} s."
                    raise Undecided(Fault.UNAVAILABLE, late)
                elif now >= resend_at:
                    resend_at = now + _RESEND_S * 2 ** len(futures)
                    if resend_at > began + timeout_s:
                        resend_at = last_at if now < last_at else math.inf
                    if kind is BeginSubtask:
                        # A repeat that crosses the reply takes new start frames. So only its own
                        # reply counts, or the robot would be moving by then.
                        answered = threading.Event()
                    futures.append(service.call_async(request(max(left_s, 1e-3))))
                    futures[-1].add_done_callback(lambda _, answered=answered: answered.set())
                answered.wait(_POLL_S)
            replies = [future.result() for future in futures if future.done()]
            return replies[-1 if kind is BeginSubtask else 0]
        finally:
            for future in futures:
                service.remove_pending_request(future)


def _id_of(attempt: Receipt | str) -> str:
    return attempt if isinstance(attempt, str) else attempt.attempt_id


def _why_gone(spinner: Spinner, service: Any, name: str) -> str:
    if not spinner.alive:
        return _CLOSED
    return "" if service.service_is_ready() else f"The verifier {name} is not running."


def _close(feeds: Feeds, spinner: Spinner, context: Context | None) -> None:
    feeds.fail(Fault.UNAVAILABLE, _CLOSED)
    spinner.close()
    if context:
        context.try_shutdown()
