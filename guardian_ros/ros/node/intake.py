"""Camera messages into the verifier."""

from functools import partial
from typing import Any

from rclpy.node import Node

from guardian_ros.core.errors import InputError, Undecided
from guardian_ros.core.settings import Camera, Settings
from guardian_ros.ros.messages import to_nanoseconds
from guardian_ros.ros.node.cameras import mismatch, subscribe
from guardian_ros.ros.node.subscription_thread import SubscriptionThread, ThreadedGroup
from guardian_ros.sensing.decode import GUESSED, read_message
from guardian_ros.verifier.threads import LiveVerifier


class Intake:
    """The cameras' subscriptions. They are made before the model loads, to be matched by then.

    Attributes:
        live: Where frames go. They are dropped while it is None.
    """

    def __init__(self, node: Node, settings: Settings) -> None:
        self.live: LiveVerifier | None = None
        self._node = node
        self._warned: set[str] = set()
        self._subscriptions: dict[Camera, Any] = {}
        self._thread: SubscriptionThread | None = None
        try:
            for camera in settings.cameras:
                self._subscriptions[camera] = subscribe(
                    node, camera, partial(self._take, camera), ThreadedGroup()
                )
        except InputError:
            self.close()
            raise
        if settings.cameras:
            self._thread = SubscriptionThread(node.context, list(self._subscriptions.values()))

    def check_publishers(self) -> None:
        """Give each camera whose publishers cannot reach us that fault."""
        if self.live is None:
            return
        for camera, subscription in self._subscriptions.items():
            publishers = self._node.get_publishers_info_by_topic(subscription.topic_name)
            self.live.set_mismatch(camera, mismatch(camera, publishers))

    def close(self) -> None:
        self.live = None
        if self._thread:
            self._thread.close()
        for subscription in self._subscriptions.values():
            self._node.destroy_subscription(subscription)

    def _take(self, camera: Camera, message: Any) -> None:
        if (live := self.live) is None:
            return
        try:
            image = read_message(message, camera.encoding)
        except Undecided as error:
            live.reject(camera, error.with_traceback(None))
            return
        live.add_frame(camera.name, image, to_nanoseconds(message.header.stamp))
        encoding = camera.encoding or getattr(message, "encoding", "")
        if encoding.lower() in GUESSED and camera.name not in self._warned:
            self._warned.add(camera.name)
            self._node.get_logger().warning(
                f"Camera '{camera.name}' sends {encoding}, which is read as BGR. If it is RGB, "
                f"set camera.{camera.name}.encoding."
            )
