"""What a long run tells its user on standard error: its progress, and each warning once."""

import functools
import logging
import time
from collections.abc import Iterable, Iterator
from typing import Final, TypeVar

from tqdm import tqdm

T = TypeVar("T")

_LINE_EVERY_S: Final = 5.0

_log = logging.getLogger(__name__)


@functools.lru_cache(maxsize=1024)
def warn_once(message: str) -> None:
    """For code that meets one cause in every episode, and again on every pass over them."""
    _log.warning("%s", message)


def progress(
    items: Iterable[T], what: str, total: int | None = None, *, after_s: float = 0.0
) -> Iterator[T]:
    """`items`, with a bar at a terminal or a line every few seconds in a log, from `after_s` on."""
    bar = tqdm(items, what, total, leave=False, disable=None, delay=after_s)
    due = time.monotonic() + after_s
    for number, item in enumerate(bar, start=1):
        if bar.disable and time.monotonic() >= due:
            _log.info("%s: %d%s", what, number, f" of {bar.total}" if bar.total else "")
            due = time.monotonic() + _LINE_EVERY_S
        yield item
