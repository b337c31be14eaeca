"""The health of the judge, of each camera and of the recording, on /diagnostics."""

from collections import Counter
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node

from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Fault, Verdict
from guardian_ros.outputs.recorder import Recording
from guardian_ros.ros.messages import key_values, wire_text
from guardian_ros.ros.node.aftermath import Aftermath
from guardian_ros.sensing.buffer import CameraBuffer
from guardian_ros.sensing.stamps import NS, Moment
from guardian_ros.verifier.threads import LiveVerifier

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
_JUDGE_FAULTS = (Fault.MODEL_ERROR, Fault.SERVER_ERROR, Fault.INVALID_ANSWER, Fault.TIMEOUT)


class Diagnostics:
    """Publishes when it is told to.

    Attributes:
        judge: The judge's name, once it is loaded.
    """

    def __init__(self, node: Node) -> None:
        self.judge = ""
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._outcomes: Counter[str] = Counter()
        self._last: Verdict | None = None
        self._counted: dict[str, tuple[int, float]] = {}

    def note(self, verdict: Verdict) -> None:
        self._outcomes[verdict.outcome.value] += 1
        self._last = verdict

    def publish(self, state: str, live: LiveVerifier | None, aftermath: Aftermath | None) -> None:
        """`state` is the node's, in words."""
        values: dict[str, object] = {"state": state, "judge": self.judge, **self._outcomes}
        cameras = []
        if live:
            with live.locked() as (verifier, now):
                jobs = len(verifier.jobs) + (verifier.jobs.running is not None)
                values |= {"open_attempts": verifier.open_attempts, "jobs": jobs}
                cameras = [self._camera(f, live.settings, now) for f in verifier.feeds.values()]
        level, message = OK if state == "active" else WARN, state
        if (last := self._last) is not None:
            values["last_latency_s"] = f"{last.latency_s:.3f}"
            if state == "active" and last.fault in _JUDGE_FAULTS:
                level, message = ERROR, f"{last.fault}: {last.reasoning}"
        statuses = [("judge", self.judge, level, message, values), *cameras]
        if aftermath and aftermath.diagnosing.dropped:
            values["diagnoses_skipped"] = aftermath.diagnosing.dropped
        if aftermath and aftermath.recording:
            statuses.append(_recording(aftermath.recording, aftermath.saving.dropped))
        array = DiagnosticArray(status=[self._status(*status) for status in statuses])
        array.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(array)

    def _camera(self, feed: CameraBuffer, settings: Settings, now: Moment) -> tuple[Any, ...]:
        camera, newest, distrust = feed.camera, feed.newest, feed.stamps.distrust
        before, then = self._counted.get(camera.name, (feed.received, 0.0))
        self._counted[camera.name] = (feed.received, now.steady)
        age_s = (now.ros - newest.stamp) / NS if newest else float("inf")
        values = {
            "rate_hz": f"{max(0, feed.received - before) / (now.steady - then):.1f}",
            "age_s": f"{age_s:.3f}",
            "received": feed.received,
            "rejected": feed.rejected,
            "stamps": f"receipt time ({distrust})" if distrust else "header",
        }
        level, message = OK, "ok"
        if age_s > settings.max_frame_age_s or feed.problem:
            fault = feed.fault(now, "now", settings.max_frame_age_s)
            level, message = ERROR if camera.required else WARN, f"{fault.fault}: {fault}"
        elif distrust:
            level, message = WARN, f"Its stamps are {distrust}, so receipt time is used."
        return f"camera {camera.name}", camera.topic, level, message, values

    def _status(self, name: str, hardware: str, level: Any, message: str, values: Any) -> Any:
        return DiagnosticStatus(
            name=f"{self._node.get_fully_qualified_name().lstrip('/')}: {name}",
            hardware_id=hardware,
            level=level,
            message=wire_text(message),
            values=key_values(values),
        )


def _recording(recording: Recording, dropped: int) -> tuple[Any, ...]:
    lost = recording.lost + dropped
    values = {"saved": recording.saved, "lost": lost, "used_mb": recording.used_bytes // 10**6}
    level, message = OK, "ok"
    if recording.problem:
        level, message = ERROR, f"Not recording: {recording.problem}"
    elif lost:
        level, message = WARN, f"{lost} attempts were not saved."
    return "recording", str(recording.folder), level, message, values
