"""All that was learned of how one task runs, and measuring an attempt against it."""

import collections
from collections.abc import Sequence
from dataclasses import dataclass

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


def _thumbnails(shots: Sequence[Shot]) -> Floats:
    return np.array(
        [s.gain * np.asarray(Image.fromarray(s.picture).reduce(4)) for s in shots], np.float32
    )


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
        self._follower = Follower(routes, patches := self._patches(start))
        speeds = [np.linalg.norm(np.diff(r.outlines, axis=0), axis=1) / r.times[1] for r in routes]
        still = _STILL_S * float(np.quantile(np.concatenate(speeds), 0.6))
        self._pauses = _Pause(self._outline(patches), still), _Pause([0], _LEAST_ADVANCE)
        places = grid(len(start[0].features))
        self._shown = np.array(
            [((places >= shot.visible[0]) & (places <= shot.visible[1])).all(1) for shot in start]
        )
        self._time_s, self._spacing_s = 0.0, spacing_s(routes)
        self._earlier = collections.deque([(0.0, _thumbnails(start))])
        self._first = np.full(len(channels), np.nan, np.float32)

    def look(self, shots: Sequence[Shot], signals: Sequence[Signal], time_s: float) -> Look:
        patches = self._patches(shots)
        outline = self._outline(patches)
        passed_s, self._time_s = max(0.0, time_s - self._time_s), time_s
        share, oddness = self._follower.step(patches, outline, passed_s, self._shown)
        measures = np.array(oddness, np.float32)
        first, *felt = self._read(signals)
        self._first = np.where(np.isnan(self._first), first, self._first)
        still, stuck = self._pauses
        pauses_s = np.array([still.after(outline, time_s), stuck.after([share], time_s)])
        return Look(
            time_s,
            share,
            measures,
            pauses_s,
            self._motion(shots, time_s),
            np.array(felt),
            self._first,
        )

    def _motion(self, shots: Sequence[Shot], time_s: float) -> float:
        """Since as long ago as the demonstrations' frames are apart, however often it looks."""
        earlier, now = self._earlier, _thumbnails(shots)
        while len(earlier) > 1 and time_s - earlier[1][0] >= ABOUT * self._spacing_s:
            earlier.popleft()
        moved = np.abs(now - earlier[0][1]).max(axis=-1) > _MOVED
        earlier.append((time_s, now))
        return float(moved.mean(axis=(1, 2)).max())

    def _patches(self, shots: Sequence[Shot]) -> list[Floats]:
        return [lens.patches(s.features) for lens, s in zip(self._lenses, shots, strict=True)]

    def _outline(self, patches: Sequence[Floats]) -> Floats:
        return np.concatenate([a.outline(b) for a, b in zip(self._lenses, patches, strict=True)])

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
