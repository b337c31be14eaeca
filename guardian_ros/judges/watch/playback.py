"""Watches a recorded attempt as the node would have: in order, and seeing only the past."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Final

from guardian_ros.core.progress import Progress
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop, deadline
from guardian_ros.core.timeline import Frame, Timeline, View
from guardian_ros.core.verdict import Fault
from guardian_ros.judges.base import Judge
from guardian_ros.judges.watch.watch import Watch

_SLACK_S: Final = 0.02


def moments(timeline: Timeline, rate_hz: float) -> Iterator[Timeline]:
    """The first camera's frames at this rate at most, and its last, with what goes with each.

    It reads each video once, and holds one frame of it.

    Raises:
        InputError: A file cannot be read.
    """
    leader, *others = timeline.views
    followers = [_Newest(view) for view in others]
    signals = [signal.judged(read=True) for signal in timeline.signals]
    since_s = -float("inf")
    for frame in _thinned(leader, 1 / rate_hz):
        views = (replace(leader, frames=[frame]), *(own.at(frame.time_s) for own in followers))
        yield Timeline(views, tuple(signal.cut(since_s, frame.time_s) for signal in signals))
        since_s = frame.time_s


def play_back(
    judge: Judge,
    subtask: str,
    recorded: Iterator[Timeline],
    settings: Settings,
    run: Callable[[Callable[[Stop], Progress]], Progress] | None = None,
) -> Iterator[tuple[Timeline, Progress]]:
    """Each of the `moments` with its progress. The first is the start, and gets a share of 0.

    Args:
        run: Runs one look. By default it does so at once, within `timeout_s`.
    """

    def at_once(look: Callable[[Stop], Progress]) -> Progress:
        with deadline(settings.timeout_s) as stop:
            return look(stop)

    start = next(recorded)
    watch = Watch(judge, Question("", subtask, start.views), settings, time_of(start))
    yield start, Progress(subtask=subtask, share=0.0)
    for moment in recorded:
        progress = (run or at_once)(partial(watch.look, moment, time_of(moment)))
        yield moment, progress
        if progress.fault == Fault.NO_JUDGE:
            return


def time_of(moment: Timeline) -> float:
    return moment.views[0].frames[-1].time_s


class _Newest:
    def __init__(self, view: View) -> None:
        self._view, self._frames = view, iter(view.frames)
        self._shown = next(self._frames)
        self._next = next(self._frames, None)

    def at(self, time_s: float) -> View:
        while self._next and self._next.time_s <= time_s + _SLACK_S:
            self._shown, self._next = self._next, next(self._frames, None)
        return replace(self._view, frames=[self._shown])


def _thinned(view: View, period_s: float) -> Iterator[Frame]:
    due_s, skipped = -float("inf"), None
    for frame in view.frames:
        skipped = frame
        if frame.time_s >= due_s - _SLACK_S:
            due_s, skipped = max(due_s, frame.time_s - _SLACK_S) + period_s, None
            yield frame
    if skipped:
        yield skipped
