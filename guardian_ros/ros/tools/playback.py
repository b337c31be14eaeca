"""Recorded pictures and signals, published as live ones."""

import itertools
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Final, TypeVar

from rclpy.context import Context
from sensor_msgs.msg import Image, JointState

from guardian_ros.core.errors import SetupError
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.timeline import Samples
from guardian_ros.ros.messages import to_image, to_time
from guardian_ros.ros.spinning import helper_node, wait_until
from guardian_ros.sensing.stamps import NS

_MATCH_S: Final = 30.0
_SIGNAL_PERIOD_S: Final = 0.01


P = TypeVar("P", bound="Repeating")


class Repeating(ABC):
    """Publishes messages of one `kind` on each of `topics`, every `period_s` until it is closed.

    Raises:
        SetupError: Nothing subscribed to one of the topics.
    """

    kind: Any
    depth: int

    def __init__(
        self, context: Context, namespace: str, topics: Sequence[str], period_s: float
    ) -> None:
        self._node = node = helper_node("guardian_playback", context, namespace)
        self._publishers = [node.create_publisher(self.kind, topic, self.depth) for topic in topics]
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, args=(period_s,), daemon=True)
        self._thread.start()
        counts = [publisher.get_subscription_count for publisher in self._publishers]
        if not wait_until(lambda: all(count() for count in counts), _MATCH_S):
            self.close()
            raise SetupError(f"The node did not subscribe to its inputs in {_MATCH_S:g} s.")

    def close(self) -> None:
        if not self._closed.is_set():
            self._closed.set()
            self._thread.join(_MATCH_S)
            self._node.destroy_node()

    def __enter__(self: P) -> P:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def _repeat(self) -> None:
        """Publish once on each topic."""

    def _now(self) -> int:
        return self._node.get_clock().now().nanoseconds

    def _run(self, period_s: float) -> None:
        due = time.monotonic()
        while not self._closed.wait(max(0.0, due - time.monotonic())):
            self._repeat()
            due = max(due + period_s, time.monotonic() - period_s)


class Playback(Repeating):
    """Cameras, which send nothing before the first `show`. `sent` counts the frames of all."""

    kind, depth = Image, 5

    def __init__(
        self, context: Context, namespace: str, topics: Sequence[str], rate_hz: float
    ) -> None:
        self.sent = 0
        self._scenes: Iterator[Sequence[Pixels]] = itertools.repeat(())
        super().__init__(context, namespace, topics, 1 / rate_hz)

    def show(self, *scenes: Iterable[Pixels]) -> None:
        """Publish the first scene, a picture for each topic, now; then loop over all of them."""
        with self._lock:
            self._scenes = itertools.cycle([tuple(scene) for scene in scenes])
        self._repeat()

    def _repeat(self) -> None:
        with self._lock:
            for publisher, pixels in zip(self._publishers, next(self._scenes), strict=False):
                publisher.publish(to_image(pixels, self._now()))
                self.sent += 1


class SignalPlayback(Repeating):
    """Each channel is the position of a joint of its name. Between plays, the values repeat."""

    kind, depth = JointState, 500

    def __init__(self, context: Context, namespace: str, topics: Sequence[str]) -> None:
        self._held: Sequence[Samples] = ()
        super().__init__(context, namespace, topics, _SIGNAL_PERIOD_S)

    def hold(self, signals: Sequence[Samples]) -> None:
        """Repeat the first sample of each."""
        self._held = [samples.rows(slice(1)) for samples in signals]

    def play(self, signals: Sequence[Samples]) -> None:
        """Publish every sample when it is due, and return after the last."""
        due = sorted(
            (t, n, row) for n, s in enumerate(signals) for row, t in enumerate(s.times.tolist())
        )
        with self._lock:
            began = self._now()
            for time_s, number, row in due:
                stamp = began + round((time_s - due[0][0]) * NS)
                time.sleep(max(0, stamp - self._now()) / NS)
                self._publish(number, signals[number], row, stamp)
            self._held = [samples.rows(slice(-1, None)) for samples in signals]

    def _repeat(self) -> None:
        with self._lock:
            for number, samples in enumerate(self._held):
                self._publish(number, samples, 0, self._now())

    def _publish(self, number: int, samples: Samples, row: int, stamp: int) -> None:
        message = JointState(name=samples.channels, position=samples.values[row].tolist())
        message.header.stamp = to_time(stamp)
        self._publishers[number].publish(message)
