"""Sorts `~/progress` into a feed for each of one client's attempts."""

import threading
from collections.abc import Callable
from typing import Any, Final

from rclpy.node import Node

from guardian_ros.core.feed import MAX_BACKLOG, Feed
from guardian_ros.core.progress import Progress
from guardian_ros.core.verdict import Fault
from guardian_ros.msg import Progress as ProgressMessage
from guardian_ros.ros.messages import from_progress_message

MAX_FEEDS: Final = 128

_FORGOTTEN: Final = f"A client follows only its newest {MAX_FEEDS} open attempts."


class Feeds:
    """Messages about any other attempt are dropped, so other planners cost no memory."""

    def __init__(self, node: Node, topic: str) -> None:
        self._lock = threading.RLock()  # A finalizer may call `fail` at any point.
        self._feeds: dict[str, Feed] = {}
        node.create_subscription(ProgressMessage, topic, self._take, MAX_BACKLOG)

    def open(self, about: Progress, gone: Callable[[], str]) -> Feed:
        """A new feed, which replaces any that its id had."""
        with self._lock:
            if old := self._feeds.pop(about.attempt_id, None):
                old.close()
            if len(self._feeds) >= MAX_FEEDS:
                oldest = min(self._feeds, key=lambda name: not self._feeds[name].closed)
                self._feeds.pop(oldest).fail(Fault.EXPIRED, _FORGOTTEN)
            feed = self._feeds[about.attempt_id] = Feed(about, gone)
        return feed

    def find(self, attempt_id: str) -> Feed | None:
        with self._lock:
            return self._feeds.get(attempt_id)

    def end(self, attempt_id: str) -> None:
        if feed := self.find(attempt_id):
            feed.close()

    def fail(self, fault: str, reasoning: str) -> None:
        with self._lock:
            for feed in self._feeds.values():
                feed.fail(fault, reasoning)

    def _take(self, message: Any) -> None:
        if feed := self.find(message.attempt_id):
            feed.put(from_progress_message(message))
