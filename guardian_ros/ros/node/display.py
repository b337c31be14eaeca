"""Shows people the latest verdict: the overlay and the marker."""

import logging
import threading
from typing import Final

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image
from visualization_msgs.msg import Marker, MarkerArray

from guardian_ros.core.request import Report
from guardian_ros.core.settings import Settings
from guardian_ros.outputs.overlay import COLOURS, advice_text, render
from guardian_ros.ros.messages import to_image, wire_text

_log = logging.getLogger(__name__)
_LATCHED: Final = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_DELAY_S: Final = 0.05  # The planner's reply goes first.
_JOIN_S: Final = 1.0


class Display:
    """Draws on a thread of its own, and skips to the latest verdict if it falls behind."""

    def __init__(self, node: Node, settings: Settings) -> None:
        self._node = node
        self._settings = settings
        self._overlay = node.create_publisher(Image, "~/overlay", _LATCHED)
        self._markers = node.create_publisher(MarkerArray, "~/markers", _LATCHED)
        self._latest: Report | None = None
        self._changed = threading.Event()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="guardian-overlay", daemon=True)
        self._thread.start()

    def show(self, report: Report) -> None:
        self._latest = report
        self._changed.set()

    def close(self) -> None:
        self._closed.set()
        self._changed.set()
        self._thread.join(_JOIN_S)
        self._node.destroy_publisher(self._overlay)
        self._node.destroy_publisher(self._markers)

    def _run(self) -> None:
        while self._changed.wait() and not self._closed.wait(_DELAY_S):
            self._changed.clear()
            try:
                if self._latest:
                    self._draw(self._latest)
            except Exception:
                _log.exception("The overlay could not be drawn")
            if self._closed.is_set():
                return

    def _draw(self, report: Report) -> None:
        verdict, settings = report.verdict, self._settings
        marker = Marker(ns="guardian", type=Marker.TEXT_VIEW_FACING, action=Marker.ADD)
        marker.header.frame_id = settings.marker_frame  # Its stamp of zero means the latest TF.
        headline = f"{verdict.outcome.name}: {advice_text(verdict, settings.max_retries)}"
        marker.text = wire_text(f"{headline}\n{(verdict.subtask or verdict.task)[:80]}")
        marker.pose.position.z, marker.pose.orientation.w, marker.scale.z = 1.0, 1.0, 0.1
        colour = marker.color
        colour.r, colour.g, colour.b, colour.a = (c / 255 for c in (*COLOURS[verdict.outcome], 255))
        self._markers.publish(MarkerArray(markers=[marker]))
        pixels = render(verdict, report.views, settings.max_retries)
        self._overlay.publish(to_image(pixels, self._node.get_clock().now().nanoseconds))
