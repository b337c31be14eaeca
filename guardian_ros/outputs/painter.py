"""Draws the overlay of each verdict, and of progress. It skips to the latest if it falls behind."""

import contextlib
import time
from dataclasses import dataclass
from typing import Final

from guardian_ros.core.errors import Undecided
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Fault, Verdict
from guardian_ros.outputs.background import Background
from guardian_ros.outputs.overlay import render, render_progress
from guardian_ros.verifier.events import Concluded, Events, Progressed

_DELAY_S: Final = 0.05  # The planner's reply goes first.
_VERDICT_STAYS_S: Final = 2.0
_PROGRESS_STAYS_S: Final = 0.5


@dataclass(frozen=True)
class Painted:
    """The event that holds a verdict's overlay."""

    verdict: Verdict
    overlay: Pixels


@dataclass(frozen=True)
class ProgressPainted:
    """The event that holds a running attempt's overlay."""

    overlay: Pixels


class Painter(Background):
    def __init__(self, settings: Settings, events: Events) -> None:
        super().__init__("overlay", 1)
        self._settings, self._events = settings, events
        self._latest: Concluded | Progressed | None = None
        self._stays_until = -float("inf")
        events.listen(Concluded, lambda event: self._show(event, _VERDICT_STAYS_S))
        events.listen(Progressed, self._progressed)

    def _progressed(self, event: Progressed) -> None:
        if event.progress.fault != Fault.NO_JUDGE and time.monotonic() >= self._stays_until:
            self._show(event, _PROGRESS_STAYS_S)

    def _show(self, event: Concluded | Progressed, stays_s: float) -> None:
        self._latest, self._stays_until = event, time.monotonic() + stays_s
        self.offer(self._paint)

    def _paint(self) -> None:
        time.sleep(_DELAY_S)
        if isinstance(event := self._latest, Concluded):
            report = event.report
            overlay = render(report.verdict, report.timeline.views, self._settings.max_retries)
            self._events.emit(Painted(report.verdict, overlay))
        elif event:
            with contextlib.suppress(Undecided):  # A frame that cannot be decoded.
                self._events.emit(ProgressPainted(render_progress(event.progress, event.views)))
