"""Shares one judge's model between threads. A look at a running attempt gives way to a verdict."""

import contextlib
import threading
from collections.abc import Iterator

from guardian_ros.core.errors import Undecided
from guardian_ros.core.stop import Stop, deadline
from guardian_ros.core.verdict import Fault


class Turns:
    """Both kinds of turn raise `Undecided` if they do not come in time."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._verdicts = 0  # Those that wait, and the one that runs.
        self._judging = self._closed = False
        self._look: Stop | None = None

    @contextlib.contextmanager
    def verdict(self, timeout_s: float) -> Iterator[None]:
        """A look that is under way is stopped, with the fault `cancelled`."""
        with self._changed:
            self._verdicts += 1
            try:
                self._stop_look()
                if not self._changed.wait_for(lambda: not (self._judging or self._look), timeout_s):
                    raise _busy(timeout_s)
            except BaseException:
                self._verdicts -= 1
                self._changed.notify_all()
                raise
            self._judging = True
        try:
            yield
        finally:
            with self._changed:
                self._verdicts, self._judging = self._verdicts - 1, False
                self._changed.notify_all()

    @contextlib.contextmanager
    def look(self, timeout_s: float) -> Iterator[Stop]:
        """It starts once no verdict is wanted, and has `timeout_s` from then."""
        with contextlib.ExitStack() as stack:
            with self._changed:
                if not self._changed.wait_for(self._may_look, timeout_s):
                    raise _busy(timeout_s)
                if self._closed:
                    raise Undecided(Fault.UNAVAILABLE, "The Guardian is closed.")
                stop = self._look = stack.enter_context(deadline(timeout_s))
                stack.callback(self._end_look)
            yield stop

    def close(self, timeout_s: float) -> None:
        """Allow no more looks, and wait until none uses the model."""
        with self._changed:
            self._closed = True
            self._stop_look()
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._look, timeout_s)

    def _may_look(self) -> bool:
        return self._closed or not (self._verdicts or self._look)

    def _stop_look(self) -> None:
        if self._look:
            self._look.set()

    def _end_look(self) -> None:
        with self._changed:
            self._look = None
            self._changed.notify_all()


def _busy(timeout_s: float) -> Undecided:
    return Undecided(Fault.BUSY, f"The judge was busy for {timeout_s:g} s.")
