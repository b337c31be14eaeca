"""The cameras' and the signals' messages into the verifier."""

from functools import partial
from typing import Any

from rclpy.node import Node

from guardian_ros.core.errors import InputError, Undecided
from guardian_ros.core.settings import Camera, Settings, SignalSource
from guardian_ros.ros.messages import to_nanoseconds
from guardian_ros.ros.node.subscription_thread import (
    PollingThread,
    SubscriptionThread,
    ThreadedGroup,
)
from guardian_ros.ros.node.topics import (
    Source,
    image_type,
    mismatch,
    signal_type,
    subscribe,
    topic_of,
)
from guardian_ros.sensing.decode import GUESSED, read_message
from guardian_ros.sensing.signals.messages import read_signal
from guardian_ros.verifier.threads import LiveVerifier


class Intake:
    """Cameras are subscribed to before the model loads, to be matched by then.

    A signal is subscribed to once it has a publisher, from which its type is learned.

    Attributes:
        live: Where frames and samples go. They are dropped while it is None.

    Raises:
        InputError: A topic's name is not valid.
    """

    def __init__(self, node: Node, settings: Settings) -> None:
        self.live: LiveVerifier | None = None
        self._node = node
        sources: list[Source] = [*settings.cameras, *settings.signals]
        self._topics = {source: topic_of(node, source) for source in sources}
        # The gripper and the arm are often on one topic, which is then read only once.
        self._unheard: dict[tuple[str, str], list[SignalSource]] = {}
        for signal in settings.signals:
            self._unheard.setdefault((self._topics[signal], signal.reliability), []).append(signal)
        self._warned: set[str] = set()
        self._subscriptions: list[Any] = []
        self._camera_thread: SubscriptionThread | None = None
        self._signal_thread = PollingThread(node.context) if settings.signals else None
        try:
            for camera in settings.cameras:
                self._subscribe(camera, image_type(camera), partial(self._take_frame, camera))
        except InputError:
            self.close()
            raise
        if settings.cameras:
            self._camera_thread = SubscriptionThread(node.context, tuple(self._subscriptions))

    def check_publishers(self) -> None:
        """Subscribe to each signal that now can be, and say which inputs cannot be reached."""
        for source, topic in self._topics.items():
            publishers = self._node.get_publishers_info_by_topic(topic)
            fault, shared = mismatch(source, publishers), (topic, source.reliability)
            unheard = source in self._unheard.get(shared, ())
            if unheard and publishers and not fault and self._signal_thread:
                made = self._subscribe(source, signal_type(publishers), lambda _: None)
                take = partial(self._take_readings, self._unheard.pop(shared))
                self._signal_thread.add(made, take)
            if self.live:
                self.live.set_mismatch(source, fault)

    def close(self) -> None:
        self.live = None
        for thread in (self._camera_thread, self._signal_thread):
            if thread:
                thread.close()
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def _subscribe(self, source: Source, kind: str, callback: Any) -> Any:
        self._subscriptions.append(subscribe(self._node, source, kind, callback, ThreadedGroup()))
        return self._subscriptions[-1]

    def _take_readings(self, signals: list[SignalSource], messages: list[Any]) -> None:
        if (live := self.live) is None:
            return
        try:
            readings = [read_signal(message) for message in messages]
        except Undecided as error:
            for signal in signals:
                live.reject(signal, error.with_traceback(None))
            return
        for signal in signals:
            live.add_readings(signal.name, readings)

    def _take_frame(self, camera: Camera, message: Any) -> None:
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
