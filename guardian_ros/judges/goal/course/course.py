"""All that was learned of how one task runs, and measuring an attempt against it."""

import collections
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from guardian_ros.core.timeline import Signal
from guardian_ros.judges.goal.course.alarms import ABOUT, Look, Usual
from guardian_ros.judges.goal.course.channels import Channel
from guardian_ros.judges.goal.course.route import Follower, Lens, Route
from guardian_ros.judges.goal.seeing.appearance import grid
from guardian_ros.judges.goal.seeing.camera import Shot
from guardian_ros.runtimes.export.checkpoint import Floats

_STILL_S = 0.25  # Pictures stand still if they change less than a moving robot's do in this time.
_LEAST_ADVANCE = 0.05
_MOVED = 12  # Levels.


@dataclass(frozen=True, eq=False)
class Course:
    """Attributes:
    lenses: One for each camera.
    peaks: Shape (demonstrations, alarms). See `alarms.limits`.
    """

    lenses: Sequence[Lens]
    routes: Sequence[Route]
    channels: Sequence[Channel]
    usual: Usual
    peaks: Floats


def spacing_s(routes: Sequence[Route]) -> float:
    """The usual time between two of their frames."""
    return float(np.median([route.times[1] for route in routes]))


class _Sight(NamedTuple):
    """What one moment's pictures show. `thumbnails` has shape (cameras, 3, rows, columns)."""

    shots: Sequence[Shot]
    patches: Sequence[Floats]
    outline: Floats
    thumbnails: Floats


class _Pause:
    """Times how long a vector has stayed within `reach` of one value."""

    def __init__(self, first: ArrayLike, reach: float) -> None:
        self._anchor, self._reach, self._since_s = first, reach, 0.0

    def after(self, value: ArrayLike, time_s: float) -> float:
        if np.linalg.norm(np.subtract(value, self._anchor)) > self._reach:
            self._anchor, self._since_s = value, time_s
        return time_s - self._since_s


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
        self._sight = self._sight_of(start)
        self._follower = Follower(routes, self._sight.patches)
        speeds = [np.linalg.norm(np.diff(r.outlines, axis=0), axis=1) / r.times[1] for r in routes]
        still = _STILL_S * float(np.quantile(np.concatenate(speeds), 0.6))
        self._pauses = _Pause(self._sight.outline, still), _Pause([0], _LEAST_ADVANCE)
        places = grid(len(start[0].features))
        self._shown = np.array(
            [((places >= shot.visible[0]) & (places <= shot.visible[1])).all(1) for shot in start]
        )
        self._time_s, self._spacing_s = 0.0, spacing_s(routes)
        self._earlier = collections.deque([(0.0, self._sight.thumbnails)])
        self._first = np.full(len(channels), np.nan, np.float32)

    def look(self, shots: Sequence[Shot], signals: Sequence[Signal], time_s: float) -> Look:
        if shots is not self._sight.shots:  # They are the same while nothing moves.
            self._sight = self._sight_of(shots)
        _, patches, outline, _ = self._sight
        passed_s, self._time_s = max(0.0, time_s - self._time_s), time_s
        share, oddness = self._follower.step(patches, outline, passed_s, self._shown)
        measures = np.array(oddness, np.float32)
        first, *felt = self._read(signals)
        self._first = np.where(np.isnan(self._first), first, self._first)
        still, stuck = self._pauses
        pauses_s = np.array([still.after(outline, time_s), stuck.after([share], time_s)])
        motion = self._motion(time_s)
        return Look(time_s, share, measures, pauses_s, motion, np.array(felt), self._first)

    def _motion(self, time_s: float) -> float:
        """Since as long ago as the demonstrations' frames are apart, however often it looks."""
        earlier, now = self._earlier, self._sight.thumbnails
        while len(earlier) > 1 and time_s - earlier[1][0] >= ABOUT * self._spacing_s:
            earlier.popleft()
        moved = (np.abs(now - earlier[0][1]) > _MOVED).any(axis=1)
        earlier.append((time_s, now))
        return float(moved.mean(axis=(1, 2)).max())

    def _sight_of(self, shots: Sequence[Shot]) -> _Sight:
        patches = [lens.patches(s.features) for lens, s in zip(self._lenses, shots, strict=True)]
        outline = np.concatenate([*map(Lens.outline, self._lenses, patches)])
        small = (s.gain * np.asarray(Image.fromarray(s.picture).reduce(4)) for s in shots)
        thumbnails = np.array([own.transpose(2, 0, 1) for own in small], np.float32)
        return _Sight(shots, patches, outline, thumbnails)

    def _read(self, signals: Sequence[Signal]) -> Floats:
        """Each channel's first, least and greatest value."""
        columns = {}
        for signal in signals:
            samples = signal.read()
            for name, column in zip(samples.channels, samples.values.T, strict=True):
                if len(known := column[np.isfinite(column)]):
                    columns[signal.name, name] = (known[0], known.min(), known.max())
        rows = [columns.get((signal, name), (np.nan,) * 3) for signal, name, _ in self._channels]
        return np.array(rows, np.float32).reshape(-1, 3).T
