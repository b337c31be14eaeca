"""An attempt that is watched without ROS. The caller brings its frames, signals and times."""

import logging
import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Final

from guardian_ros.api.inputs import Frames, Reading, Series, by_name, samples_at
from guardian_ros.api.signal_log import SignalLog
from guardian_ros.core.errors import InputError, Undecided
from guardian_ros.core.feed import Feed
from guardian_ros.core.progress import Progress
from guardian_ros.core.question import Question
from guardian_ros.core.request import Request
from guardian_ros.core.timeline import Frame, Signal, Timeline, View
from guardian_ros.core.timeline.signal import MAX_SIGNALS
from guardian_ros.core.verdict import Fault, Verdict
from guardian_ros.judges.watch.watch import CANNOT_WATCH, Watch
from guardian_ros.verifier.given import GivenVerifier

Signals = Mapping[str, Reading | Series]
"""By name: what each reads now, or its new samples as `(seconds, values)`."""
LazyFrames = Frames | Callable[[], Frames] | None
"""A function is called only if its frames will be looked at. None gives only the signals."""

_TICK_S: Final = 1e-3
_SLACK: Final = 0.1  # Of the time between looks, since frames do not come on the dot.

_Due = tuple[tuple[View, ...], float]
"""The frames for a look, and its time."""

_log = logging.getLogger(__name__)


class Watching(Feed):
    """Made by `Guardian.watch`. Feed it from one thread, with `step` or with `offer`.

    Times are seconds since the attempt began. Frames are looked at `watch_hz` times a second at
    most, and every sample of a signal counts.
    """

    def __init__(
        self,
        verifier: GivenVerifier,
        begun: Question,
        signals: Signals | None,
        episode_id: str,
        verify: Callable[..., Verdict],
    ) -> None:
        super().__init__(Progress(episode_id=episode_id, subtask=begun.subtask))
        judge, settings = verifier.judge, verifier.settings
        self._settings, self._turns, self._verify = settings, verifier.turns, verify
        self._episode_id, self._began = episode_id, time.monotonic()
        self._starts = {v.name: View(v.name, v.start.copy(), moving=v.moving) for v in begun.views}
        own = tuple(self._starts.values())
        failed = verifier.begin(Request("", begun.subtask, begun.task, episode_id))
        first = replace(begun, views=failed.restarted(own) if failed else own)
        self._watch = Watch(judge, first, settings, retry=failed is not None)
        self._logs: dict[str, SignalLog] = {}
        self._time_s = self._seen_s = 0.0
        self._felt_until_s = -math.inf
        self._due_s = self._period_s = 1 / settings.watch_hz if settings.watch_hz else math.inf
        self._looking, self._offering = threading.Lock(), threading.Lock()
        self._offered: _Due | None = None
        self._working = False
        self._take(signals, 0.0)
        if judge.watcher is None:
            self._refuse(CANNOT_WATCH)
        elif not settings.watch_hz:
            self._refuse("Watching is off, because watch_hz is 0.")
        elif not begun.views:
            raise InputError("Watching needs each camera's start frame.")

    def step(
        self, frames: LazyFrames, *, time_s: float, signals: Signals | None = None
    ) -> Progress:
        """Look now, if a look is due, and return the latest. It suits a simulator, which can wait.

        Raises:
            InputError: The frames or the signals are unusable, or the time has gone back.
        """
        self._take(signals, time_s)
        if due := self._due(frames):
            self._look(*due)
        return self.latest

    def offer(
        self, frames: LazyFrames, *, time_s: float | None = None, signals: Signals | None = None
    ) -> Progress:
        """Return the latest at once. Another thread looks, and skips what it has no time for.

        Args:
            frames: They are copied, so the camera may reuse its buffers.
            time_s: By default, the real time since `Guardian.watch`.

        Raises:
            InputError: As for `step`.
        """
        self._take(signals, time.monotonic() - self._began if time_s is None else time_s)
        if due := self._due(frames):
            with self._offering:
                idle, self._working, self._offered = not self._working, True, due
            if idle:
                threading.Thread(target=self._work, name="guardian-watch").start()
        return self.latest

    def verify(
        self, end: Frames, *, time_s: float | None = None, signals: Signals | None = None
    ) -> Verdict:
        """End the watch, and judge `end` as `Guardian.verify` does, with all the signals given.

        Args:
            end: Fresh frames, taken once the robot is at rest.
            time_s: When they and `signals` were taken. By default, just after the last step.
        """
        self.close()
        self._take(signals, self._time_s + _TICK_S if time_s is None else time_s)
        wholes = {name: log.whole() for name, log in self._logs.items()}
        felt = {
            name: (whole.times, dict(zip(whole.channels, whole.values.T, strict=True)))
            for name, whole in wholes.items()
        }
        starts = {name: view.start for name, view in self._starts.items()}
        return self._verify(starts, end, signals=felt)

    def _refuse(self, why: str) -> None:
        _log.warning("%s", why)
        self.fail(Fault.NO_JUDGE, why)

    def _take(self, signals: Signals | None, time_s: float) -> None:
        if not self._time_s <= time_s < math.inf:
            raise InputError(
                f"'time_s' counts from the attempt's start and never goes back, but {time_s} "
                f"came after {self._time_s}."
            )
        given = {name: samples_at(name, each, time_s) for name, each in (signals or {}).items()}
        if (count := len(given.keys() | self._logs.keys())) > MAX_SIGNALS:
            raise InputError(f"There are {count} signals; the limit is {MAX_SIGNALS}.")
        for name, samples in given.items():
            ahead_s = samples.times[-1] - time_s
            if ahead_s > self._settings.max_frame_age_s and not self.closed:
                raise InputError(
                    f"Signal '{name}' is {ahead_s:.1f} s ahead of the frames. Count its seconds "
                    "from the attempt's start."
                )
        self._time_s = float(time_s)
        for name, samples in given.items():
            log = self._logs.get(name) or SignalLog(name, samples.channels)
            log.add(samples)
            self._logs = self._logs | {name: log}  # A look may be reading the old one.

    def _due(self, frames: LazyFrames) -> _Due | None:
        time_s, period_s = self._time_s, self._period_s
        if frames is not None:
            self._seen_s = time_s
        elif time_s - self._seen_s <= self._settings.max_frame_age_s:
            return None
        if self.closed or time_s < self._due_s - _SLACK * period_s:
            return None
        if frames is None:  # The look finds them stale, and says so.
            named = {name: view.start for name, view in self._starts.items()}
        else:
            named = by_name(self._settings, frames() if callable(frames) else frames)
        if not named or named.keys() - self._starts.keys():
            raise InputError(
                f"The views are {list(named)}, but the attempt began with {list(self._starts)}."
            )
        self._due_s = max(self._due_s + period_s, time_s + period_s / 2)
        views = tuple(
            replace(self._starts[name], frames=[Frame.of(self._seen_s, pixels.copy())])
            for name, pixels in named.items()
        )
        return views, time_s

    def _work(self) -> None:
        while True:
            with self._offering:
                due, self._offered = self._offered, None
                if due is None:
                    self._working = False
                    return
            self._look(*due)

    def _look(self, views: tuple[View, ...], time_s: float) -> None:
        """A look that gave way to a verdict on some other attempt is made again."""
        with self._looking:
            moment = Timeline(views, self._signals_until(time_s))
            while not self.closed:
                try:
                    with self._turns.look(self._settings.timeout_s) as stop:
                        progress = self._watch.look(moment, time_s, stop)
                except Undecided as error:
                    progress = self._watch.suspend(error, time_s)
                if progress.fault != Fault.CANCELLED:
                    self._felt_until_s = time_s
                    self.put(replace(progress, episode_id=self._episode_id))
                    return

    def _signals_until(self, time_s: float) -> tuple[Signal, ...]:
        since_s = self._felt_until_s
        return tuple(
            Signal(name, partial(log.since, since_s)).cut(since_s, time_s).judged(read=True)
            for name, log in self._logs.items()
        )
