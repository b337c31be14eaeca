"""The console's side of a running node."""

import math
import re
import time
from dataclasses import replace
from typing import Any, Final

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.exceptions import InvalidServiceNameException

from guardian_ros.console.attempts import without_commands
from guardian_ros.console.link import Health, Link, NodeStatus
from guardian_ros.core.errors import InputError, SetupError, Undecided
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.progress import Progress
from guardian_ros.core.request import Receipt
from guardian_ros.core.verdict import Verdict
from guardian_ros.msg import Progress as ProgressMessage
from guardian_ros.msg import Verdict as VerdictMessage
from guardian_ros.ros.client import Client
from guardian_ros.ros.messages import REQUEST_QOS, from_message, from_progress_message, wire_text
from guardian_ros.ros.spinning import DISCOVERY_S, Spinner, helper_node, new_context, wait_until
from guardian_ros.ros.taps import Taps
from guardian_ros.sensing.decode import read_message
from guardian_ros.sensing.signals.messages import read_signal
from guardian_ros.srv import Label, LoadJudge

_SILENCE_S: Final = 5.0  # The node speaks twice a second.
_LABEL_S: Final = 60.0
_LOAD_S: Final = 900.0
_LEVELS: Final[dict[Any, Any]] = {DiagnosticStatus.OK: "ok", DiagnosticStatus.WARN: "warning"}


class RosLink(Link):
    """Knows the node `name` by its diagnostics, so it asks nothing of a node that it only shows."""

    expects_node = True

    def __init__(self, name: str) -> None:
        name = f"/{name.strip('/')}"
        self.absence = (
            f"The node {name} is not running, or cannot be reached. What was recorded is safe, and "
            "this page goes on when the node is back."
        )
        self._prefix = f"{name[1:]}: "
        self._heard: tuple[float, dict[str, Any]] = (-math.inf, {})
        self._verdict: Verdict | None = None
        self._progress = Progress()
        self._context = new_context()
        node = helper_node("guardian_console", self._context)
        try:
            self._labels = node.create_client(Label, f"{name}/label", qos_profile=REQUEST_QOS)
        except InvalidServiceNameException as error:
            raise InputError(f"'{name}' cannot be a node's name: {error}") from error
        self._loads = node.create_client(LoadJudge, f"{name}/load_judge")
        self._shadows = node.create_client(LoadJudge, f"{name}/shadow_judge")
        for topic in {"/diagnostics", f"{name.rpartition('/')[0]}/diagnostics"}:
            node.create_subscription(DiagnosticArray, topic, self._take_diagnostics, 10)
        node.create_subscription(VerdictMessage, f"{name}/verdicts", self._take_verdict, 1)
        node.create_subscription(ProgressMessage, f"{name}/progress", self._take_progress, 1)
        self._taps = Taps(self._context)
        node.create_timer(1.0, self._taps.drop_unused)
        self._client = Client(name, context=self._context)
        self._spinner = Spinner(node)

    def status(self) -> NodeStatus | None:
        if "judge" not in (parts := self._parts()):
            return None
        values, attempt = _values(parts["judge"]), None
        if "attempt_id" in values:
            watched = self._progress.attempt_id == values["attempt_id"]
            attempt = replace(
                self._progress if watched else Progress(attempt_id=values["attempt_id"]),
                subtask=values["subtask"],
                elapsed_s=float(values["elapsed_s"]),
            )
        return NodeStatus(
            **{key: values.get(key, "") for key in ("state", "judge", "judge_folder", "cache_dir")},
            started=float(values.get("started", 0)),
            record_dir=parts["recording"].hardware_id if "recording" in parts else "",
            shadow_folder=parts["shadow"].hardware_id if "shadow" in parts else "",
            health=tuple(_health(name, status) for name, status in parts.items()),
            attempt=attempt,
            verdict=self._verdict,
        )

    def frame(self, camera: str) -> Pixels | None:
        values = self._inputs("camera").get(camera, {})
        message = self._taps.newest(values["topic"]) if "topic" in values else None
        return message and read_message(message, values.get("encoding", "")).decode()

    def readings(self) -> dict[str, dict[str, float]]:
        found: dict[str, dict[str, float]] = {}
        for name, values in self._inputs("signal").items():
            joint, found[name] = values.get("joint"), {}
            if "topic" in values and (message := self._taps.newest(values["topic"])):
                try:
                    channels, numbers, *_ = read_signal(message)
                except (Undecided, AttributeError, TypeError, ValueError):
                    continue  # Its health says what is wrong.
                found[name] = {
                    channel: float(number)
                    for channel, number in zip(channels, numbers, strict=True)
                    if math.isfinite(number)
                    and (not joint or joint in (channel, channel.rpartition(".")[0]))
                }
        return found

    def begin(self, subtask: str, episode_id: str) -> Receipt:
        return self._client.begin(subtask, episode_id=episode_id)

    def verify(self, attempt_id: str) -> Verdict:
        return self._client.verify(attempt_id)

    def abort(self, attempt_id: str) -> None:
        self._client.abort(attempt_id)

    def label(self, attempt_id: str, success: bool, labeller: str) -> str:
        outcome = Label.Request.SUCCESS if success else Label.Request.FAILURE
        asked = Label.Request(attempt_id=attempt_id, outcome=outcome, labeller=wire_text(labeller))
        if not (reply := self._call(self._labels, asked, _LABEL_S)).accepted:
            raise SetupError(reply.message)
        return reply.id

    def load_judge(self, folder: str) -> str:
        reply = self._call(self._loads, LoadJudge.Request(judge=folder), _LOAD_S)
        if not reply.accepted:
            raise SetupError(f"The node goes on with the judge that it had. {reply.message}")
        # So that no page shows the old judge after the reply.
        wait_until(lambda: not (now := self.status()) or now.judge == reply.name, _SILENCE_S)
        return reply.previous

    def shadow_judge(self, folder: str) -> None:
        reply = self._call(self._shadows, LoadJudge.Request(judge=folder), _LOAD_S)
        if not reply.accepted:
            raise SetupError(reply.message)

    def close(self) -> None:
        self._client.close()
        self._spinner.close()
        self._taps.close()
        self._context.try_shutdown()

    def _call(self, service: Any, request: Any, timeout_s: float) -> Any:
        if self.status() is None or not service.wait_for_service(DISCOVERY_S):
            raise SetupError(self.absence)
        future = service.call_async(request)
        wait_until(lambda: future.done() or not service.service_is_ready(), timeout_s)
        if not future.done():
            service.remove_pending_request(future)
            raise SetupError("The node did not answer.")
        return future.result()

    def _parts(self) -> dict[str, Any]:
        when, parts = self._heard
        return parts if time.monotonic() - when < _SILENCE_S else {}

    def _inputs(self, kind: str) -> dict[str, dict[str, str]]:
        parts = ((*name.partition(" "), status) for name, status in self._parts().items())
        return {name: _values(status) for first, _, name, status in parts if first == kind}

    def _take_diagnostics(self, message: Any) -> None:
        ours = [status for status in message.status if status.name.startswith(self._prefix)]
        if ours:
            self._heard = time.monotonic(), {s.name.removeprefix(self._prefix): s for s in ours}

    def _take_verdict(self, message: Any) -> None:
        self._verdict = from_message(message)

    def _take_progress(self, message: Any) -> None:
        self._progress = from_progress_message(message)


def _values(status: Any) -> dict[str, str]:
    return {pair.key: pair.value for pair in status.values}


def _health(part: str, status: Any) -> Health:
    kind, _, name = part.partition(" ")
    values, message = _values(status), status.message
    if status.level == DiagnosticStatus.OK:
        if "rate_hz" in values:
            rate_hz = round(float(values["rate_hz"]))  # Over half a second, so it may be none.
            message = f"{f'{rate_hz} a second' if rate_hz else 'Slow'}, from {status.hardware_id}."
        elif kind == "recording":
            message = f"{values['used_mb']} MB in {status.hardware_id}."
        else:
            message = values.get("judge", message)
    words = without_commands(re.sub(r"^(active\. |[a-z_]+: )", "", message))
    return Health(kind, name, _LEVELS.get(status.level, "problem"), words)
