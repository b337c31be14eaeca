"""Recorded signals published as live ones, at their own pace."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from typing import Final

from rclpy.context import Context
from sensor_msgs.msg import JointState

from guardian_ros.core.errors import SetupError
from guardian_ros.core.timeline import Samples
from guardian_ros.ros.messages import to_time
from guardian_ros.ros.spinning import helper_node
from guardian_ros.sensing.stamps import NS

_PERIOD_S: Final = 0.01
_MATCH_S: Final = 30.0


class SignalPlayback:
    """Each channel is the position of a joint of its name. Between plays, the last values repeat.

    Raises:
        SetupError: Nothing subscribed to one of the topics.
    """

    def __init__(self, context: Context, namespace: str, topics: Sequence[str]) -> None:
        self._node = helper_node("guardian_signal_playback", context, namespace)
        self._publishers = [self._node.create_publisher(JointState, topic, 500) for topic in topics]
        self._held: Sequence[Samples] = ()
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._repeat, name="guardian-signals", daemon=True)
        self._thread.start()
        deadline = time.monotonic() + _MATCH_S
        while not all(publisher.get_subscription_count() for publisher in self._publishers):
            if time.monotonic() > deadline:
                self.close()
                raise SetupError(f"The node did not subscribe to the signals in {_MATCH_S:g} s.")
            time.sleep(0.02)

    def hold(self, signals: Sequence[Samples]) -> None:
        """Repeat the first sample of each."""
        self._held = [samples.rows(slice(1)) for samples in signals]

    def play(self, signals: Sequence[Samples]) -> None:
        """Publish every sample when it is due, and return after the last."""
        due = sorted(
            (t, n, row) for n, s in enumerate(signals) for row, t in enumerate(s.times.tolist())
        )
        with self._lock:
            began = self._node.get_clock().now().nanoseconds
            for time_s, number, row in due:
                stamp = began + round((time_s - due[0][0]) * NS)
                time.sleep(max(0, stamp - self._node.get_clock().now().nanoseconds) / NS)
                self._publish(number, signals[number], row, stamp)
            self._held = [samples.rows(slice(-1, None)) for samples in signals]

    def close(self) -> None:
        self._closed.set()
        self._thread.join(_MATCH_S)
        self._node.destroy_node()

    def _repeat(self) -> None:
        while not self._closed.wait(_PERIOD_S):
            with self._lock:
                for number, samples in enumerate(self._held):
                    self._publish(number, samples, 0, self._node.get_clock().now().nanoseconds)

    def _publish(self, number: int, samples: Samples, row: int, stamp: int) -> None:
        message = JointState(name=samples.channels, position=samples.values[row].tolist())
        message.header.stamp = to_time(stamp)
        self._publishers[number].publish(message)
