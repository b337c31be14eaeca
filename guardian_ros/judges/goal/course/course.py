"""All that was learned of how one task runs, and measuring an attempt against it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from guardian_ros.core.timeline import Signal
from guardian_ros.judges.goal.camera import Shot
from guardian_ros.judges.goal.course.alarms import Look, Pause, Usual
from guardian_ros.judges.goal.course.route import Follower, Lens, Route
from guardian_ros.judges.goal.cues import places_of
from guardian_ros.runtimes.export.checkpoint import Floats

Channel = Sequence[str]
"""A signal's name, and the channel's."""

_FAR_FROM_DONE = 3.0


@dataclass(frozen=True, eq=False)
class Course:
    """Attributes:
    demonstrations: The ids of all that the task had when this was learned.
    lenses: One for each camera.
    peaks: Shape (demonstrations, alarms). See `alarms.limits`.
    """

    demonstrations: Sequence[str]
    lenses: Sequence[Lens]
    routes: Sequence[Route]
    channels: Sequence[Channel]
    usual: Usual
    peaks: Floats


def spacing_s(routes: Sequence[Route]) -> float:
    """The usual time between two of their frames."""
    return float(np.median([route.times[1] for route in routes]))


class Measurer:
    """Measures one attempt's moments, in order.

    Args:
        start: Each camera's start frame.
    """

    def __init__(
        self,
        lenses: Sequence[Lens],
        routes: Sequence[Route],
        channels: Sequence[Channel],
        start: Sequence[Shot],
    ) -> None:
        self._lenses, self._channels = lenses, channels
        self._follower, self._pause = Follower(routes, self._patches(start)), Pause()
        places = places_of(np.arange(len(start[0].features)), len(start[0].features))
        self._shown = np.array(
            [((places >= shot.visible[0]) & (places <= shot.visible[1])).all(1) for shot in start]
        )
        self._time_s = 0.0
        self._first = np.full(len(channels), np.nan, np.float32)

    def look(
        self, shots: Sequence[Shot], signals: Sequence[Signal], deviation: float, time_s: float
    ) -> Look:
        """`deviation` is the worst of the goal's checks."""
        patches = self._patches(shots)
        outline = np.concatenate([a.outline(b) for a, b in zip(self._lenses, patches, strict=True)])
        passed_s, self._time_s = max(0.0, time_s - self._time_s), time_s
        share, oddness = self._follower.step(patches, outline, passed_s, self._shown)
        measures = np.array([*oddness, np.clip(deviation, 0, _FAR_FROM_DONE)], np.float32)
        first, *felt = self._read(signals)
        self._first = np.where(np.isnan(self._first), first, self._first)
        pause_s = self._pause.after(share, time_s)
        return Look(time_s, share, measures, pause_s, np.array(felt), self._first)

    def _patches(self, shots: Sequence[Shot]) -> list[Floats]:
        return [lens.patches(s.features) for lens, s in zip(self._lenses, shots, strict=True)]

    def _read(self, signals: Sequence[Signal]) -> Floats:
        """Each channel's first, least and greatest value."""
        columns = {}
        for signal in signals:
            samples = signal.read()
            for name, column in zip(samples.channels, samples.values.T, strict=True):
                if len(known := column[np.isfinite(column)]):
                    columns[signal.name, name] = (known[0], known.min(), known.max())
        rows = [columns.get((signal, name), (np.nan,) * 3) for signal, name in self._channels]
        return np.array(rows, np.float32).reshape(-1, 3).T
