"""Our values to and from ROS messages."""

import array
import math
from typing import TYPE_CHECKING, Any, Final

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import KeyValue
from rclpy.qos import QoSProfile
from sensor_msgs.msg import Image

from guardian_ros.core.pixels import Pixels
from guardian_ros.core.progress import Progress
from guardian_ros.core.request import Report
from guardian_ros.core.verdict import Advice, Kind, Outcome, Region, Verdict
from guardian_ros.msg import Diagnosis as DiagnosisMessage
from guardian_ros.msg import DiagnosisEvent, DiagnosisGap
from guardian_ros.msg import Progress as ProgressMessage
from guardian_ros.msg import Region as RegionMessage
from guardian_ros.msg import Verdict as VerdictMessage
from guardian_ros.sensing.stamps import NS
from guardian_ros.verifier.verifier import MAX_WAITING

if TYPE_CHECKING:
    from guardian_ros.outputs.diagnoser import Diagnosed

REQUEST_QOS: Final = QoSProfile(depth=2 * MAX_WAITING)
"""For both ends of a service. Fast DDS queues every client's replies at each of them, and drops
the oldest past the depth, so the default of 10 loses requests in a burst and a slow client's reply.
"""

_ENUMS: Final[dict[str, Any]] = {"outcome": Outcome, "advice": Advice, "kind": Kind}
_TEXTS: Final = (
    *("attempt_id", "episode_id", "task", "subtask"),
    *("category", "fault", "reasoning", "judge"),
)
_PLAIN: Final = {
    **dict.fromkeys(("calibrated", "complete"), bool),
    **dict.fromkeys(("retries_used", "replans_used"), int),
    "latency_s": float,
}
_IN_DETAILS: Final = ("basis", "seen_instead")  # The released message has no fields for these.
_PROGRESS_TEXTS: Final = ("attempt_id", "episode_id", "subtask", "warning", "fault", "reasoning")
_EDGES: Final = ("left", "top", "right", "bottom")


def to_time(nanoseconds: int) -> Time:
    return Time(sec=nanoseconds // NS, nanosec=nanoseconds % NS)


def to_nanoseconds(time: Time) -> int:
    return time.sec * NS + time.nanosec


def wire_text(text: str) -> str:
    """`text` without what a ROS string cannot hold: NUL and lone surrogates."""
    return text.replace("\0", "").encode(errors="replace").decode()


def key_values(values: Any) -> list[KeyValue]:
    return [KeyValue(key=wire_text(k), value=wire_text(str(v))) for k, v in values.items()]


def to_image(pixels: Pixels, stamp: int) -> Image:
    """An `rgb8` message, stamped in nanoseconds."""
    height, width = pixels.shape[:2]
    image = Image(height=height, width=width, encoding="rgb8", step=3 * width)
    image.header.stamp = to_time(stamp)
    image.data = array.array("B", pixels.tobytes())  # Any other type is checked byte by byte.
    return image


def to_message(report: Report, now: int) -> VerdictMessage:
    """The message for `report`, stamped `now` (nanoseconds)."""
    verdict = report.verdict
    message = VerdictMessage(
        **{name: wire_text(getattr(verdict, name)) for name in _TEXTS},
        **{name: kind(getattr(verdict, name)) for name, kind in _PLAIN.items()},
        **{name: getattr(VerdictMessage, getattr(verdict, name).name) for name in _ENUMS},
        p_success=math.nan if verdict.p_success is None else float(verdict.p_success),
        failed_step=-1 if verdict.failed_step is None else int(verdict.failed_step),
        views=list(verdict.views),
        start_stamps=[to_time(stamp) for stamp in report.start_stamps],
        end_stamps=[to_time(stamp) for stamp in report.end_stamps],
        evidence=[
            RegionMessage(
                view=box.view,
                label=wire_text(box.label),
                **{edge: float(getattr(box, edge)) for edge in _EDGES},
            )
            for box in verdict.evidence
        ],
        details=key_values(_details(verdict)),
    )
    message.header.stamp = to_time(now)
    return message


def _details(verdict: Verdict) -> dict[str, str]:
    extra = {name: getattr(verdict, name) for name in _IN_DETAILS}
    if good := verdict.reference:
        extra["reference"] = good.demonstration
    if bad := verdict.counterexample:
        extra |= {"counterexample": bad.demonstration, "counterexample_is": bad.region.label}
    return {**verdict.details, **{name: value for name, value in extra.items() if value}}


def to_diagnosis_message(diagnosed: "Diagnosed", now: int) -> DiagnosisMessage:
    """Stamped `now` (nanoseconds)."""
    diagnosis, report = diagnosed.diagnosis, diagnosed.report

    def fields(value: object, *texts: str) -> dict[str, Any]:
        times = {name: float(getattr(value, name)) for name in ("start_s", "end_s")}
        return times | {name: wire_text(getattr(value, name)) for name in texts}

    about = ("attempt_id", "episode_id", "task", "subtask")
    message = DiagnosisMessage(
        **{name: wire_text(getattr(report.verdict, name)) for name in about},
        judge=wire_text(diagnosis.judge),
        start_stamp=to_time(min(report.start_stamps)),
        duration_s=diagnosis.duration_s,
        dimensions=list(diagnosis.dimensions),
        events=[
            DiagnosisEvent(
                **fields(event, "dimension", "type", "description", "source"),
                severity=event.severity,
                evidence_views=[frame.view for frame in event.evidence],
                evidence_times_s=[frame.time_s for frame in event.evidence],
            )
            for event in diagnosis.events
        ],
        not_examined=[
            DiagnosisGap(**fields(gap, "what", "reason")) for gap in diagnosis.not_examined
        ],
        details=key_values({"questions": diagnosis.questions, "budget": diagnosis.budget}),
    )
    message.header.stamp = to_time(now)
    return message


def to_progress_message(progress: Progress, stamp: int) -> ProgressMessage:
    message = ProgressMessage(
        **{name: wire_text(getattr(progress, name)) for name in _PROGRESS_TEXTS},
        elapsed_s=float(progress.elapsed_s),
        progress=math.nan if progress.share is None else float(progress.share),
        done=bool(progress.done),
        rate_hz=float(progress.rate_hz),
    )
    message.header.stamp = to_time(stamp)
    return message


def from_progress_message(message: ProgressMessage) -> Progress:
    same = (*_PROGRESS_TEXTS, "elapsed_s", "done", "rate_hz")
    return Progress(
        **{name: getattr(message, name) for name in same},
        share=None if math.isnan(message.progress) else message.progress,
    )


def from_message(message: VerdictMessage) -> Verdict:
    words: dict[str, Any] = {
        name: next(w for w in enum if getattr(VerdictMessage, w.name) == getattr(message, name))
        for name, enum in _ENUMS.items()
    }
    details = {pair.key: pair.value for pair in message.details}
    words |= {name: details.pop(name, "") for name in _IN_DETAILS}
    return Verdict(
        **{name: getattr(message, name) for name in (*_TEXTS, *_PLAIN)},
        **words,
        p_success=None if math.isnan(message.p_success) else message.p_success,
        failed_step=None if message.failed_step < 0 else message.failed_step,
        views=tuple(message.views),
        evidence=tuple(
            Region(box.view, box.left, box.top, box.right, box.bottom, box.label)
            for box in message.evidence
        ),
        details=details,
    )
