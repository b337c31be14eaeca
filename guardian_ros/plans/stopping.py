"""How the executor asks a running skill to stop."""

import threading
import time
from typing import Final

from guardian_ros.core.feed import Feed
from guardian_ros.core.progress import Progress

_POLL_S: Final = 0.01


class StopRequest:
    """Read it as a `threading.Event`. It is set on done, on a warning, or when a task is cancelled.

    It may never be set, so the skill still needs a budget of its own.
    """

    def __init__(self, feed: Feed, cancel: threading.Event) -> None:
        self._feed, self._cancel = feed, cancel

    @property
    def progress(self) -> Progress:
        """What set it or, until then, the latest."""
        return self._feed.cause or self._feed.latest

    def is_set(self) -> bool:
        return self._feed.should_stop or self._cancel.is_set()

    __bool__ = is_set

    def wait(self, timeout_s: float) -> bool:
        """Whether it was set in time."""
        end = time.monotonic() + timeout_s
        while not self.is_set() and (left_s := end - time.monotonic()) > 0:
            self._cancel.wait(min(left_s, _POLL_S))
        return self.is_set()
