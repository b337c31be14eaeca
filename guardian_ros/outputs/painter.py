"""Draws each verdict's overlay, and skips to the latest if it falls behind."""

import time
from dataclasses import dataclass
from typing import Final

from guardian_ros.core.pixels import Pixels
from guardian_ros.core.request import Report
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Verdict
from guardian_ros.outputs.background import Background
from guardian_ros.outputs.overlay import render
from guardian_ros.verifier.events import Concluded, Events

_DELAY_S: Final = 0.05  # The planner's reply goes first.


@dataclass(frozen=True)
class Painted:
    """The event that holds a verdict's overlay."""

    verdict: Verdict
    overlay: Pixels


class Painter(Background):
    def __init__(self, settings: Settings, events: Events) -> None:
        super().__init__("overlay", 1)
        self._settings, self._events = settings, events
        self._latest: Report | None = None
        events.listen(Concluded, self._concluded)

    def _concluded(self, event: Concluded) -> None:
        self._latest = event.report
        self.offer(self._paint)

    def _paint(self) -> None:
        time.sleep(_DELAY_S)
        if report := self._latest:
            overlay = render(report.verdict, report.timeline.views, self._settings.max_retries)
            self._events.emit(Painted(report.verdict, overlay))
