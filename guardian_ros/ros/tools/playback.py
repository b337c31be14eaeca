"""Pictures published as live cameras."""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Final

from rclpy.context import Context
from sensor_msgs.msg import Image

from guardian_ros.core.errors import SetupError
from guardian_ros.core.pixels import Pixels
from guardian_ros.ros.messages import to_image
from guardian_ros.ros.spinning import helper_node

_MATCH_S: Final = 30.0


class Playback:
    """Publishes on each of `topics` at `rate_hz`, from the first `show` until it is closed.

    Attributes:
        sent: Frames published so far, over all topics.

    Raises:
        SetupError: Nothing subscribed to one of the topics.
    """

    def __init__(
        self, context: Context, namespace: str, topics: Sequence[str], rate_hz: float
    ) -> None:
        self.sent = 0
        self._node = helper_node("guardian_playback", context, namespace)
        self._publishers = [self._node.create_publisher(Image, topic, 5) for topic in topics]
        self._period_s = 1 / rate_hz
        self._scenes: Iterator[Sequence[Pixels]] = itertools.repeat(())
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="guardian-playback", daemon=True)
        self._thread.start()
        deadline = time.monotonic() + _MATCH_S
        while not all(publisher.get_subscription_count() for publisher in self._publishers):
            if time.monotonic() > deadline:
                self.close()
                raise SetupError(f"The node did not subscribe to the cameras in {_MATCH_S:g} s.")
            time.sleep(0.02)

    def show(self, *scenes: Iterable[Pixels]) -> None:
        """Publish the first scene, a picture for each topic, now; then loop over all of them."""
        with self._lock:
            self._scenes = itertools.cycle([tuple(scene) for scene in scenes])
        self._publish()

    def close(self) -> None:
        if not self._closed.is_set():
            self._closed.set()
            self._thread.join(_MATCH_S)
            self._node.destroy_node()

    def __enter__(self) -> Playback:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self) -> None:
        due = time.monotonic()
        while not self._closed.wait(max(0.0, due - time.monotonic())):
            self._publish()
            due = max(due + self._period_s, time.monotonic() - self._period_s)

    def _publish(self) -> None:
        with self._lock:
            for publisher, pixels in zip(self._publishers, next(self._scenes), strict=False):
                publisher.publish(to_image(pixels, self._node.get_clock().now().nanoseconds))
                self.sent += 1
