"""Listen to the configured cameras, and say what would keep the node from using them."""

import dataclasses
import difflib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Final

import numpy as np
from rclpy.context import Context
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock

from guardian_ros.core.errors import Undecided
from guardian_ros.core.settings import Camera, Settings
from guardian_ros.ros.messages import to_nanoseconds
from guardian_ros.ros.node.topics import image_type, mismatch, reliability_of, subscribe
from guardian_ros.ros.spinning import DISCOVERY_S, spinning, wait_until
from guardian_ros.sensing.buffer import CameraBuffer
from guardian_ros.sensing.decode import GUESSED, read_message
from guardian_ros.sensing.stamps import NS, Moment

_MAX_LOSS: Final = 0.2
_FROZEN_REPEATS: Final = 3


@dataclass(frozen=True)
class CameraReport:
    """One camera, as a node on this machine would receive it.

    Attributes:
        loss: The fraction of frames missing, estimated from gaps in their stamps.
        age_s: The median age of a frame on arrival. Both are None without usable stamps.
        qos: The publishers' reliability; empty if there is no publisher.
        problems: Pairs of a problem and its cure.
    """

    name: str
    topic: str
    rate_hz: float
    loss: float | None
    age_s: float | None
    qos: str
    problems: tuple[tuple[str, str], ...]


def check_cameras(
    settings: Settings, seconds: float, context: Context | None = None
) -> list[CameraReport]:
    """Listen for `seconds` after discovery. Ages are by /clock, if something publishes it."""
    with spinning("guardian_survey", context) as spinner:
        node = spinner.node
        simulated: list[int] = []

        def on_clock(message: Clock) -> None:
            simulated[:] = [to_nanoseconds(message.clock)]

        def now() -> Moment:
            return Moment(simulated[0] if simulated else time.time_ns(), time.monotonic())

        node.create_subscription(Clock, "/clock", on_clock, qos_profile_sensor_data)
        listeners = [_Listener(node, camera, now) for camera in settings.cameras]
        wait_until(lambda: all(one.buffer.received for one in listeners), DISCOVERY_S)
        time.sleep(seconds)
        spinner.stop()
        return [listener.report(settings.max_frame_age_s) for listener in listeners]


class _Listener:
    def __init__(self, node: Node, camera: Camera, now: Callable[[], Moment]) -> None:
        self.buffer = CameraBuffer(camera)
        self._node = node
        self._now = now
        self._arrivals: list[tuple[Moment, int]] = []
        self._encoding = ""
        self._topic = subscribe(node, camera, image_type(camera), self._take).topic_name

    def _take(self, message: Any) -> None:
        now, stamp = self._now(), to_nanoseconds(message.header.stamp)
        self._arrivals.append((now, stamp))
        self._encoding = self.buffer.source.encoding or getattr(message, "encoding", "")
        try:
            self.buffer.add(read_message(message, self.buffer.source.encoding), stamp, now)
        except Undecided as error:
            self.buffer.reject(error)

    def report(self, max_age_s: float) -> CameraReport:
        publishers = self._node.get_publishers_info_by_topic(self._topic)
        times = [moment.steady for moment, _ in self._arrivals]
        rate_hz = (len(times) - 1) / (times[-1] - times[0]) if len(times) > 1 else 0.0
        loss = age_s = None
        if times and not self.buffer.stamps.distrust:
            age_s = float(np.median([now.ros - stamp for now, stamp in self._arrivals])) / NS
            loss = loss_of([stamp for _, stamp in self._arrivals])
        qos = ", ".join(sorted(set(map(reliability_of, publishers))))
        report = CameraReport(self.buffer.source.name, self._topic, rate_hz, loss, age_s, qos, ())
        problems = self._problems(report, max_age_s) if times else [self._silence(publishers)]
        return dataclasses.replace(report, problems=tuple(problems))

    def _silence(self, publishers: list[Any]) -> tuple[str, str]:
        key = f"camera.{self.buffer.source.name}"
        if wrong := mismatch(self.buffer.source, publishers):
            return str(wrong), f"Change {key}, or the driver, so that they agree."
        if publishers:
            return "It has a publisher, but no frame arrived.", _LOSS_CURE
        images = [
            name
            for name, types in self._node.get_topic_names_and_types()
            if any(kind.endswith("Image") for kind in types) and self._node.count_publishers(name)
        ]
        nearest = difflib.get_close_matches(self._topic, images, n=3, cutoff=0)
        hint = f" The nearest that exist: {', '.join(nearest)}." if nearest else ""
        return (
            "Nothing publishes it.",
            f"Start the driver; check ROS_DOMAIN_ID and {key}.topic.{hint}",
        )

    def _problems(self, report: CameraReport, max_age_s: float) -> Iterator[tuple[str, str]]:
        buffer, key = self.buffer, f"camera.{self.buffer.source.name}"
        try:
            if buffer.problem:
                raise buffer.problem
            if buffer.newest:
                buffer.newest.value.decode()
        except Undecided as error:
            yield str(error), f"Use the driver's colour topic, or set {key}.encoding."
        if self._encoding.lower() in GUESSED:
            yield f"{self._encoding} is read as BGR.", f"Set {key}.encoding to bgr8 or rgb8."
        if buffer.repeats >= _FROZEN_REPEATS and not (buffer.newest and buffer.newest.repeat):
            cure = f"Restart the driver or, for a simulation, set {key}.detect_frozen to false."
            yield "It repeats one frame.", cure
        if distrust := buffer.stamps.distrust:
            yield (
                f"Its stamps are {distrust}, so receipt time is used.",
                "Synchronise the clocks, and have the driver stamp frames with ROS time.",
            )
        if report.loss is not None and report.loss > _MAX_LOSS:
            yield f"About {report.loss:.0%} of its frames are lost.", _LOSS_CURE
        oldest_s = (report.age_s or 0.0) + (1 / report.rate_hz if report.rate_hz else math.inf)
        if oldest_s > max_age_s:
            yield (
                f"Its frames are too few or too late for a max_frame_age_s of {max_age_s:g}.",
                "Raise the camera's rate, or max_frame_age_s.",
            )


def loss_of(stamps: Sequence[int]) -> float | None:
    """The fraction of frames missing, taking the shortest common gap for the camera's period."""
    gaps = np.diff(np.unique(stamps))
    if len(gaps) < 4:
        return None
    periods = np.maximum(1, np.round(gaps / np.quantile(gaps, 0.15)))
    return float(1 - len(gaps) / periods.sum())


_LOSS_CURE: Final = (
    "Point FASTRTPS_DEFAULT_PROFILES_FILE at config/fastdds_large_images.xml for the camera's "
    "driver, or use its /compressed topic."
)
