"""Work that no verdict waits for."""

import logging
import queue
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
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._closed = False
        self._thread = threading.Thread(target=self._run, name=f"guardian-{name}", daemon=True)
        self._thread.start()

    def offer(self, job: Callable[[], object]) -> None:
        if self._jobs.qsize() >= self._depth:
            self.dropped += 1
        else:
            self._jobs.put(job)

    def close(self) -> None:
        """Give the waiting jobs a few seconds, and drop the rest."""
        self._jobs.put(None)
        self._thread.join(_DRAIN_S)
        self._closed = True

    def _run(self) -> None:
        while (job := self._jobs.get()) and not self._closed:
            try:
                job()
            except Exception:
                _log.exception("%s failed", self._thread.name)
            del job  # It may hold an attempt's frames.
