"""One attempt under watch. The node, the Python API and `guardian watch` all use this."""

import collections
import functools
import logging
from dataclasses import replace
from typing import Final

import numpy as np

from guardian_ros.core.errors import Undecided
from guardian_ros.core.pixels import Pixels, cells_of, differing
from guardian_ros.core.progress import Progress
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop
from guardian_ros.core.timeline import Timeline, View
from guardian_ros.core.verdict import Fault
from guardian_ros.judges.base import Judge
from guardian_ros.judges.watch.base import Estimate, Tracker
from guardian_ros.sensing.pictures import usable
from guardian_ros.sensing.quality import measure

CANNOT_WATCH: Final = (
    "This judge cannot watch an attempt while it runs. Teach one with `guardian teach --demos`, "
    "from five or more camera recordings that hold the frames between the start and the end."
)

_RATE_LOOKS: Final = 10
_EARLY: Final = 0.8  # Frames do not come on the dot, so this share of done_hold_s will do.

_log = logging.getLogger(__name__)


class Watch:
    """Give it the attempt's moments in order. It may be given as few as the machine can take.

    Args:
        begun: The subtask, with each camera's start frame.
        origin_s: When it began, on the clock of its moments.
        retry: Whether it begins where a failed try left off. `begun` has the first try's start.
    """

    def __init__(
        self,
        judge: Judge,
        begun: Question,
        settings: Settings,
        origin_s: float = 0.0,
        *,
        retry: bool = False,
    ) -> None:
        self._origin_s, self._retry = origin_s, retry
        self._watcher, self._begun, self._settings = judge.watcher, begun, settings
        self._tracker: Tracker | None = None
        self._measured = functools.cache(lambda name: measure(self._start_of(name)))
        self._last: tuple[dict[str, Pixels], tuple[View, ...]] = ({}, ())
        self._looks: collections.deque[float] = collections.deque(maxlen=_RATE_LOOKS)
        self._done_since: float | None = None

    def look(self, moment: Timeline, time_s: float, stop: Stop) -> Progress:
        """It never raises: what cannot be watched has a `fault`.

        Args:
            moment: It ends with each camera's newest frame, and has the signals' new samples.
            time_s: Now, on its clock.
        """
        try:
            found = self._estimate(moment, time_s, stop)
        except Undecided as error:
            return self.suspend(error, time_s)
        except Exception as error:
            _log.exception("Watching failed")
            why = Undecided(Fault.MODEL_ERROR, f"{type(error).__name__}: {error}")
            return self.suspend(why, time_s)
        self._looks.append(time_s)
        if not found.finishing:
            self._done_since = None
        elif self._done_since is None:
            self._done_since = time_s
        since, span_s = self._done_since, time_s - self._looks[0]
        held = since is not None and time_s - since >= _EARLY * self._settings.done_hold_s
        done = held and found.looks_done
        return Progress(
            subtask=self._begun.subtask,
            elapsed_s=time_s - self._origin_s,
            share=1.0 if done else found.share,
            done=done,
            warning=found.warning,
            reasoning=found.reasoning,
            rate_hz=(len(self._looks) - 1) / span_s if span_s > 0 else 0.0,
        )

    def suspend(self, why: Undecided, time_s: float) -> Progress:
        """A moment that could not be looked at. Done must hold afresh after it."""
        self._done_since = None
        return Progress(
            subtask=self._begun.subtask,
            elapsed_s=time_s - self._origin_s,
            fault=why.fault,
            reasoning=str(why),
        )

    def _estimate(self, moment: Timeline, time_s: float, stop: Stop) -> Estimate:
        if self._watcher is None:
            raise Undecided(Fault.NO_JUDGE, CANNOT_WATCH)
        self._check_fresh(moment, time_s)
        if self._tracker is None:
            self._begun = self._begun.with_timeline(self._begun.timeline.judged())
            self._tracker = self._watcher.tracker(
                self._begun, self._settings, stop, retry=self._retry
            )
        views = self._usable({view.name: view.frames[-1].read() for view in moment.views})
        return self._tracker.follow(replace(moment, views=views), time_s - self._origin_s, stop)

    def _usable(self, newest: dict[str, Pixels]) -> tuple[View, ...]:
        """While nothing moves they are the very same views, which need no more work."""
        cells, before = {name: cells_of(pixels) for name, pixels in newest.items()}, self._last[0]
        sizes = [{name: own.shape for name, own in some.items()} for some in (cells, before)]
        if sizes[0] != sizes[1] or any(differing(cells[n], before[n]).any() for n in cells):
            views = tuple(
                View(v.name, v.start, newest[v.name], v.moving)
                for v in self._begun.views
                if v.name in newest
            )
            shown = replace(self._begun, views=views)
            self._last = (
                cells,
                usable(shown, self._settings, lambda v: self._measured(v.name)).views,
            )
        return self._last[1]

    def _check_fresh(self, moment: Timeline, time_s: float) -> None:
        oldest_s = time_s - self._settings.max_frame_age_s
        for view in moment.views:
            if (taken_s := view.frames[-1].time_s) < oldest_s:
                why = f"Camera '{view.name}' has had no frame for {time_s - taken_s:.1f} s."
                raise Undecided(Fault.STALE_CAMERA, why)
        felt = {signal.name: signal for signal in moment.signals}
        for name in (source.name for source in self._settings.signals if source.required):
            samples = felt[name].read() if name in felt else None
            if samples is None or not (samples.times >= oldest_s).any():
                raise Undecided(Fault.STALE_SIGNAL, f"Signal '{name}' has no fresh sample.")
            if not np.isfinite(samples.values[-1]).any():
                raise Undecided(Fault.BAD_SIGNAL, f"Signal '{name}' is not finite.")

    def _start_of(self, name: str) -> Pixels:
        return next(view.start for view in self._begun.views if view.name == name)
