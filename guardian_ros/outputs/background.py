"""Work that no verdict waits for."""

import collections
import logging
import threading
from collections.abc import Callable
from typing import Final

_DRAIN_S: Final = 3.0

_log = logging.getLogger(__name__)


class Background:
    """Runs jobs in order, on a thread of its own.

    Attributes:
        dropped: How many were refused because `depth` were already waiting.
    """

    def __init__(self, name: str, depth: int) -> None:
        self.dropped = 0
        self._depth = depth
        self._jobs: collections.deque[Callable[[], object]] = collections.deque()
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._run, name=f"guardian-{name}", daemon=True)
        self._thread.start()

    def offer(self, job: Callable[[], object]) -> None:
        with self._changed:
            if len(self._jobs) >= self._depth:
                self.dropped += 1
            else:
                self._jobs.append(job)
                self._changed.notify()

    def close(self) -> None:
        """Give the waiting jobs a few seconds, and drop the rest."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join(_DRAIN_S)
        with self._changed:
            self._jobs.clear()

    def _run(self) -> None:
        while self._run_one():
            pass

    def _run_one(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._jobs or self._closed)
            if not self._jobs:
                return False
            job = self._jobs.popleft()
        try:
            job()
        except Exception:
            _log.exception("%s failed", self._thread.name)
        return True
