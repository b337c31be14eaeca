"""The verdicts of closed attempts, so that asking again costs nothing."""

from typing import Final

from cachetools import FIFOCache

from guardian_ros.core.request import Report, Request
from guardian_ros.core.verdict import Kind

MAX_KEPT: Final = 1024

Key = tuple[Kind, str]


class VerdictStore:
    def __init__(self) -> None:
        self._kept: FIFOCache[Key, tuple[Request | None, Report]] = FIFOCache(MAX_KEPT)

    def keep(self, report: Report, request: Request | None = None) -> None:
        key = (report.verdict.kind, report.verdict.attempt_id)
        self._kept[key] = (request, report.bare())

    def kept(self, key: Key, request: Request | None = None) -> Report | None:
        """The kept report for `key`; with `request`, only if it answered that very request."""
        asked, report = self._kept.get(key, (None, None))
        return report if request is None or asked == request else None

    def forget(self, key: Key) -> None:
        self._kept.pop(key, None)
