"""One attempt's progress as it arrives, to poll, to wait on or to be called with."""

import collections
import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Final

from guardian_ros.core.errors import InputError, suggest
from guardian_ros.core.progress import WARNINGS, Progress
from guardian_ros.core.verdict import Fault

DONE: Final = "done"
STOPS: Final = (DONE, *WARNINGS)
"""What an attempt can be stopped on."""
MAX_BACKLOG: Final = 256

OnProgress = Callable[[Progress], object]

_FINAL: Final = (Fault.NO_JUDGE, Fault.UNAVAILABLE)
_POLL_S: Final = 0.1
_SILENT: Final = "No progress has come in {:g} s."

_log = logging.getLogger(__name__)


def checked_stops(stop_on: Collection[str]) -> frozenset[str]:
    """Raises `InputError` for a name that is not in `STOPS`."""
    names = frozenset([stop_on] if isinstance(stop_on, str) else stop_on)
    for name in names.difference(STOPS):
        raise InputError(f"An attempt cannot be stopped on '{name}'. {suggest(str(name), STOPS)}")
    return names


class Feed:
    """Any thread may use it. The first `done` and the first of each warning are never forgotten.

    Args:
        about: Names the attempt, and stands as `latest` until there is news.
        gone: Says why no more can come, once that is so.
    """

    def __init__(self, about: Progress, gone: Callable[[], str] = str) -> None:
        self._latest, self._gone = about, gone
        self._stop_on = frozenset(STOPS)
        self._changed = threading.Condition()
        self._count, self._closed = 0, False
        self._backlog: collections.deque[tuple[int, Progress]]
        self._backlog = collections.deque(maxlen=MAX_BACKLOG)
        self._firsts: dict[str, tuple[int, Progress]] = {}

    @property
    def stop_on(self) -> Collection[str]:
        """Which of `STOPS` count. Change it to go on after a warning."""
        return self._stop_on

    @stop_on.setter
    def stop_on(self, names: Collection[str]) -> None:
        self._stop_on = checked_stops(names)

    @property
    def latest(self) -> Progress:
        self._check_source()
        return self._latest

    @property
    def cause(self) -> Progress | None:
        """The first progress that called for a stop, even if later ones did not."""
        with self._changed:
            return next((p for n, (_, p) in self._firsts.items() if n in self._stop_on), None)

    @property
    def should_stop(self) -> bool:
        return self.cause is not None

    @property
    def closed(self) -> bool:
        """Whether no more will come: the attempt has ended, or cannot be watched."""
        return self._closed

    def wait(self, timeout_s: float) -> Progress:
        """The `cause`, once there is one. At the deadline, or if no more will come, the latest.

        Raises:
            InputError: `timeout_s` is negative or not finite.
        """
        if not 0 <= timeout_s < float("inf"):
            raise InputError(f"'timeout_s' must be finite, and 0 or more, not {timeout_s}.")
        end = time.monotonic() + timeout_s
        while True:
            latest = self.latest
            with self._changed:
                if self.should_stop or self._closed:
                    return self.cause or self._latest
                if (left_s := end - time.monotonic()) <= 0:
                    if self._count:
                        return self._latest
                    return replace(latest, fault=Fault.TIMEOUT, reasoning=_SILENT.format(timeout_s))
                self._changed.wait(min(left_s, _POLL_S))

    def listen(self, on_progress: OnProgress) -> None:
        """Call it with each progress from the first, in order, on a thread of its own.

        If it falls `MAX_BACKLOG` behind it skips the oldest, but never one that could be a `cause`.
        """

        def deliver() -> None:
            for progress in self._from_the_first():
                try:
                    on_progress(progress)
                except Exception:
                    _log.exception("on_progress failed")

        threading.Thread(target=deliver, name="guardian-progress", daemon=True).start()

    def put(self, progress: Progress) -> None:
        with self._changed:
            if self._closed:
                return
            self._count += 1
            self._latest, self._closed = progress, progress.fault in _FINAL
            self._backlog.append((self._count, progress))
            for name in (DONE if progress.done else "", progress.warning):
                if name in STOPS:
                    self._firsts.setdefault(name, self._backlog[-1])
            self._changed.notify_all()

    def fail(self, fault: str, reasoning: str) -> None:
        """Close it, with a last progress that says why."""
        with self._changed:
            blank = replace(self._latest, share=None, done=False, warning="", rate_hz=0.0)
            self.put(replace(blank, fault=fault, reasoning=reasoning))
            self.close()

    def close(self) -> None:
        """Take no more. Waits return, and callbacks still get what had come."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _check_source(self) -> None:
        if not self._closed and (why := self._gone()):
            self.fail(Fault.UNAVAILABLE, why)

    def _from_the_first(self) -> Iterator[Progress]:
        seen = 0
        while True:
            with self._changed:
                kept = (*self._firsts.values(), *self._backlog) if self._count > seen else ()
                news = {number: progress for number, progress in kept if number > seen}
                if not news and self._closed:
                    return
                if not news:
                    self._changed.wait(_POLL_S)
            if news:
                seen = min(news)
                yield news[seen]
            else:
                self._check_source()
