"""Shows people the latest verdict or progress: the overlay and the marker."""

from typing import Final

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image
from visualization_msgs.msg import Marker, MarkerArray

from guardian_ros.core.settings import Settings
from guardian_ros.outputs.overlay import advice_text, colour_of, outcome_text
from guardian_ros.outputs.painter import Painted, ProgressPainted
from guardian_ros.ros.messages import to_image, wire_text

_LATCHED: Final = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Display:
    def __init__(self, node: Node, settings: Settings) -> None:
        self._node = node
        self._settings = settings
        self._overlay = node.create_publisher(Image, "~/overlay", _LATCHED)
        self._markers = node.create_publisher(MarkerArray, "~/markers", _LATCHED)

    def show(self, event: Painted) -> None:
        verdict, settings = event.verdict, self._settings
        marker = Marker(ns="guardian", type=Marker.TEXT_VIEW_FACING, action=Marker.ADD)
        marker.header.frame_id = settings.marker_frame  # Its stamp of zero means the latest TF.
        headline = f"{outcome_text(verdict)}: {advice_text(verdict, settings.max_retries)}"
        marker.text = wire_text(f"{headline}\n{(verdict.subtask or verdict.task)[:80]}")
        marker.pose.position.z, marker.pose.orientation.w, marker.scale.z = 1.0, 1.0, 0.1
        marker.scale.x = 0.04  # The width of a space. At 0, RViz makes it over a metre.
        colour = marker.color
        colour.r, colour.g, colour.b, colour.a = (c / 255 for c in (*colour_of(verdict), 255))
        self._markers.publish(MarkerArray(markers=[marker]))
        self.show_overlay(event)

    def show_overlay(self, event: Painted | ProgressPainted) -> None:
        self._overlay.publish(to_image(event.overlay, self._node.get_clock().now().nanoseconds))

    def close(self) -> None:
        self._node.destroy_publisher(self._overlay)
        self._node.destroy_publisher(self._markers)
