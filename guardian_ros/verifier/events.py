"""What a verifier tells its listeners."""

import logging
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from guardian_ros.core.progress import Progress
from guardian_ros.core.request import Report, Request
from guardian_ros.core.timeline import View
from guardian_ros.verifier.states import State

E = TypeVar("E")

_log = logging.getLogger(__name__)


def new_id() -> str:
    """Planners use their ids again, and a label must find one episode."""
    return f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{secrets.token_hex(4)}"


@dataclass(frozen=True)
class StateChanged:
    """An attempt has entered `state`."""

    request: Request
    state: State


@dataclass(frozen=True)
class Concluded:
    """A verdict is final, and has been counted. Its `id` is never used again."""

    report: Report
    id: str = field(default_factory=new_id)


@dataclass(frozen=True)
class Progressed:
    """An open attempt was looked at.

    Attributes:
        stamp: When its frames were taken, in nanoseconds.
        views: Each has the one frame that was looked at, undecoded.
    """

    progress: Progress
    stamp: int
    views: tuple[View, ...] = ()


class Events:
    """Hands each event to the listeners of its type, which must not block or call back in."""

    def __init__(self) -> None:
        self._listeners: tuple[tuple[type, Callable[[Any], object]], ...] = ()

    def listen(self, kind: type[E], listener: Callable[[E], object]) -> None:
        self._listeners += ((kind, listener),)

    def emit(self, event: object) -> None:
        for kind, listener in self._listeners:
            if isinstance(event, kind):
                tell(listener, event)


def tell(callback: Callable[[E], object], value: E) -> None:
    """Call someone else's code. If it raises, that costs nobody else their answer."""
    try:
        callback(value)
    except Exception:
        _log.exception("A callback failed")
