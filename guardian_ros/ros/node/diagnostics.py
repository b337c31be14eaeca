"""The health of the judge, of each input and of the recording, on /diagnostics."""

import time
from collections import Counter
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node

from guardian_ros.core.cache import cache_root
from guardian_ros.core.request import Request
from guardian_ros.core.verdict import Fault, Verdict
from guardian_ros.judges.base import Judge
from guardian_ros.outputs.diagnoser import Diagnoser
from guardian_ros.outputs.drift import LEAST_USUAL, WINDOW, Drift
from guardian_ros.outputs.metrics import Metrics
from guardian_ros.outputs.recorder import Recorder, Recording
from guardian_ros.outputs.shadow import Shadow
from guardian_ros.ros.messages import key_values, wire_text
from guardian_ros.ros.node.trial import JUDGE_FAULTS
from guardian_ros.sensing.buffer import Health
from guardian_ros.verifier.events import StateChanged
from guardian_ros.verifier.states import UNENDED
from guardian_ros.verifier.threads import LiveVerifier

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
_PLANNERS_CHOICE = (Fault.ABORTED, Fault.CANCELLED)
_MANY_UNKNOWNS = 5


class Diagnostics:
    """Publishes when it is told to. The console learns all that it knows of the node from this.

    Attributes:
        judge: The judge's name, once it is loaded; its `caveat` and its `folder` likewise.
    """

    def __init__(self, node: Node) -> None:
        self.judge = self.caveat = self.folder = ""
        self.drift: Drift | None = None
        self.metrics: Metrics | None = None
        self._started = time.time()
        self._attempt: tuple[Request, float] | None = None
        self._unknowns = 0
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._outcomes: Counter[str] = Counter()
        self._last: Verdict | None = None
        self._counted: dict[str, tuple[int, float]] = {}

    def note_judge(self, judge: Judge, folder: str) -> None:
        self.judge, self.caveat, self.folder = judge.name, judge.caveat, folder
        self._unknowns, self._last = 0, None  # They were the old judge's faults.

    def note_state(self, event: StateChanged) -> None:
        """Follow the newest attempt until it ends. Any thread may call this."""
        followed = self._attempt is not None and self._attempt[0] == event.request
        if event.state in UNENDED and not followed:
            self._attempt = (event.request, time.monotonic())
        elif event.state not in UNENDED and followed:
            self._attempt = None

    def note(self, verdict: Verdict) -> None:
        self._outcomes[verdict.outcome.value] += 1
        self._last = verdict
        if verdict.fault not in _PLANNERS_CHOICE:
            self._unknowns = 0 if verdict.conclusive else self._unknowns + 1

    def publish(
        self,
        state: str,
        live: LiveVerifier | None,
        recorder: Recorder | None,
        diagnoser: Diagnoser | None,
        shadow: Shadow | None,
    ) -> None:
        """`state` is the node's, in words."""
        work, inputs = live.health() if live else ({}, [])
        values: dict[str, object] = {"state": state, "judge": self.judge, **self._outcomes, **work}
        values["started"] = f"{self._started:.3f}"
        if live:
            values |= {"judge_folder": self.folder, "cache_dir": cache_root(live.settings)}
        if attempt := self._attempt:
            values |= {"attempt_id": attempt[0].attempt_id, "subtask": attempt[0].subtask}
            values["elapsed_s"] = f"{time.monotonic() - attempt[1]:.1f}"
        if self._last is not None:
            values["last_latency_s"] = f"{self._last.latency_s:.3f}"
        if diagnoser and diagnoser.dropped:
            values["diagnoses_skipped"] = diagnoser.dropped
        if self.caveat:
            values["caveat"] = self.caveat
        statuses = [("judge", self.judge, *self._judging(state), values), *map(self._input, inputs)]
        if recorder:
            statuses.append(_recording(recorder.recording, recorder.dropped))
        if self.drift:
            statuses.append(_drift(self.drift))
        if shadow:
            statuses.append(_shadow(shadow))
        if self.metrics:
            levels = {"shadow": 0} | {s[0]: (OK, WARN, ERROR).index(s[2]) for s in statuses}
            used = recorder.recording.used_bytes / recorder.recording.quota_bytes if recorder else 0
            self.metrics.note_health(wire_text(self.judge), levels, used)
        array = DiagnosticArray(status=[self._status(*status) for status in statuses])
        array.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(array)

    def _judging(self, state: str) -> tuple[Any, str]:
        last = self._last
        if state != "active":
            return WARN, state
        if last is not None and last.fault in JUDGE_FAULTS:
            return ERROR, f"{last.fault}: {last.reasoning}"
        if last is not None and (count := self._unknowns) >= _MANY_UNKNOWNS:
            return WARN, f"{count} UNKNOWN verdicts in a row. {last.fault}: {last.reasoning}"
        return (WARN, f"active. {self.caveat}") if self.caveat else (OK, state)

    def _input(self, health: Health) -> tuple[Any, ...]:
        source, distrust, now = health.source, health.distrust, time.monotonic()
        name = f"{source.kind} {source.name}"
        before, then = self._counted.get(name, (health.received, 0.0))
        self._counted[name] = (health.received, now)
        values = {
            "rate_hz": f"{max(0, health.received - before) / (now - then):.1f}",
            "age_s": f"{health.age_s:.3f}",
            "received": health.received,
            "rejected": health.rejected,
            "stamps": f"receipt time ({distrust})" if distrust else "header",
            "topic": self._node.resolve_topic_name(source.topic),
            **{key: text for key in ("encoding", "joint") if (text := getattr(source, key, ""))},
        }
        level, message = OK, "ok"
        if fault := health.fault:
            level, message = ERROR if source.required else WARN, f"{fault.fault}: {fault}"
        elif distrust:
            level, message = WARN, f"Its stamps are {distrust}, so receipt time is used."
        return name, source.topic, level, message, values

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
    values["rows_only"] = recording.thinned
    level, message = OK, "ok"
    if recording.problem:
        level, message = ERROR, recording.problem
    elif lost:
        level, message = WARN, f"{lost} attempts were not saved."
    return "recording", str(recording.folder.absolute()), level, message, values


def _drift(drift: Drift) -> tuple[Any, ...]:
    findings = drift.findings
    level, message = OK, "Nothing has changed."
    if findings:
        step, finding = next(iter(findings.items()))
        others = f" So has something in {len(findings) - 1} more steps." * (len(findings) > 1)
        level, message = (
            WARN,
            f"In '{step:.80}', {finding}.{others} The judge may now be wrong more often. Put it "
            "back as it was, or label the latest attempts and teach again.",
        )
    elif not drift.watched:
        message = f"It begins to watch a step after {LEAST_USUAL + WINDOW} attempts."
    return "drift", "", level, message, {"watched": drift.watched, "drifting": len(findings)}


def _shadow(shadow: Shadow) -> tuple[Any, ...]:
    values = {"judge": shadow.name, "compared": shadow.compared, "skipped": shadow.dropped}
    return "shadow", shadow.folder, WARN if shadow.problem else OK, shadow.problem or "ok", values
