"""What is usual at each point of the way, and how far an attempt is from it.

There is an alarm for each camera, three for a stall, and one for each channel of the signals.
Their scores come in that order.
"""

import collections
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from guardian_ros.runtimes.export.checkpoint import Floats

ABOUT: Final = 0.9
"""Frames do not come on the dot, so this share of a time will do."""

_NEAR = 0.04  # Shares of the way.
_SLACK = 0.08
_LEAST_VARIANCE = 0.1  # Of a measure's variance over the whole way.
_MARGIN = 2.0  # Standard deviations of a channel, on each side of the range that it had.
_LEAST_PAUSES_S = (0.55, 1.0)
_START_PAUSE_S = 2.0  # A policy may take a while to send its first action.
_NO_MOTION = 0.003
_FLOORS = {"camera": (2.0, 0.5), "stall": (0.8, 0.15), "channel": (0.15, 0.05)}
"""However alike the demonstrations were, a success's peak has at least this mean and spread."""


@dataclass(frozen=True, eq=False)
class Look:
    """One moment of an attempt, as measured against the routes.

    Attributes:
        measures: Three of oddness for each camera.
        pauses_s: How long the pictures have stood still, and how long the share has.
        motion: The share of the pixels that have just changed, in the camera where most have.
        felt: Shape (2, channels): the least and the most that each read since the last look.
        first: What each channel read at the start. Both are NaN for a channel that is absent.
    """

    time_s: float
    share: float
    measures: Floats
    pauses_s: Floats
    motion: float
    felt: Floats
    first: Floats


@dataclass(frozen=True, eq=False)
class Usual:
    """The demonstrations' looks, each measured against the other demonstrations, a row each.

    Attributes:
        felt: Shape (looks, 2, 2, channels): `Look.felt` as it was read, and less `Look.first`.
        left_s: Until its demonstration ends.
    """

    shares: Floats
    measures: Floats
    pauses_s: Floats
    motions: Floats
    felt: Floats
    left_s: Floats

    @classmethod
    def of(cls, demonstrations: Sequence[Sequence[Look]]) -> "Usual":
        rows = [
            (
                look.share,
                look.measures,
                look.pauses_s,
                look.motion,
                _both_ways(look),
                own[-1].time_s - look.time_s,
            )
            for own in demonstrations
            for look in own
        ]
        return cls(*(np.array(column, np.float32) for column in zip(*rows, strict=True)))

    def deviations(self, look: Look) -> Floats:
        """Of each measure from its mean near this share, in standard deviations."""
        squared = ((self.shares - look.share) / _NEAR) ** 2
        weights = np.exp((squared.min() - squared) / 2)
        mean = np.average(self.measures, axis=0, weights=weights)
        variance = np.average((self.measures - mean) ** 2, axis=0, weights=weights)
        least = _LEAST_VARIANCE * self.measures.var(axis=0) + 1e-4
        return (look.measures - mean) / np.sqrt(variance + least)

    def longest_pauses_s(self, look: Look) -> Floats:
        """The demonstrations', near this share."""
        at_start = (look.share < _SLACK) | (look.pauses_s >= look.time_s)
        least_s = np.where(at_start, _START_PAUSE_S, _LEAST_PAUSES_S)
        return np.maximum(least_s, self.pauses_s[self._near(look.share, look.share)].max(axis=0))

    def slowness(self, look: Look) -> float:
        """1 if it moves half as much as the slowest demonstration near this share, 2 if a quarter.

        Where they never pause, this tells a stall long before a pause could be timed.
        """
        if look.share < _SLACK or look.time_s < _START_PAUSE_S / 2:
            return 0.0
        least = self.motions[self._near(look.share, look.share)].min()
        return max(0.0, float(np.log2((least + _NO_MOTION) / (look.motion + _NO_MOTION))))

    def straying(self, look: Look, since: float) -> Floats:
        """How far each channel left the demonstrations' range, as a share of its whole swing.

        A sensor may have another offset in each run, so it must be out both as it was read and
        less its first value.
        """
        near, own = self.felt[self._near(*sorted((since, look.share)))], _both_ways(look)
        margin = _MARGIN * near.std(axis=(0, 2))
        low, high = near[:, :, 0].min(axis=0) - margin, near[:, :, 1].max(axis=0) + margin
        outside = np.maximum(low - own[:, 0], own[:, 1] - high).min(axis=0)
        swing = np.ptp(self.felt[:, 1], axis=(0, 1))
        return np.nan_to_num(outside.clip(0) / np.where(swing > 0, swing, np.inf))

    def _near(self, first: float, last: float) -> NDArray[np.bool_]:
        away = np.maximum(first - self.shares, self.shares - last)
        return away <= max(_SLACK, away.min())


class Scorer:
    """Turns one attempt's looks into each alarm's score.

    Args:
        hold_s: What the cameras show must last this long, and for two looks.
    """

    def __init__(self, usual: Usual, hold_s: float) -> None:
        self._usual, self._hold_s = usual, hold_s
        self._recent: collections.deque[tuple[float, Floats]] = collections.deque()
        self._share = 0.0

    def scores(self, look: Look) -> Floats:
        usual, recent = self._usual, self._recent
        deviations = usual.deviations(look)
        seen = np.append(deviations.reshape(-1, 3).mean(axis=1), usual.slowness(look))
        recent.append((look.time_s, seen))
        while len(recent) > 2 and look.time_s - recent[1][0] >= ABOUT * self._hold_s:
            recent.popleft()
        held = np.min([scores for _, scores in recent], axis=0) * (len(recent) > 1)
        since, self._share = self._share, look.share
        stalls = look.pauses_s / usual.longest_pauses_s(look)
        return np.concatenate([held, stalls, usual.straying(look, since)])


def limits(peaks: Floats, cameras: int, false_alarm_rate: float) -> Floats:
    """The score that one more demonstration would pass only at this rate, for any alarm.

    It is Student's prediction bound. The rate is shared equally by the cameras, the stall
    and the signals.

    Args:
        peaks: Each demonstration's highest score for each alarm, when it was left out.
    """
    kinds = kinds_of(peaks.shape[1], cameras)
    rates = [false_alarm_rate / len({*kinds}) / np.sum(kinds == kind) for kind in kinds]
    found, count = (peaks.mean(axis=0), peaks.std(axis=0, ddof=1)), len(peaks)
    usual, spread = np.maximum(found, np.transpose([_FLOORS[kind] for kind in kinds]))
    return usual + stats.t.isf(rates, count - 1) * np.sqrt(1 + 1 / count) * spread


def kinds_of(alarms: int, cameras: int) -> NDArray[np.str_]:
    """What each score is about."""
    own = ["camera"] * cameras + ["stall"] * 3
    return np.array(own + ["channel"] * (alarms - len(own)))


def _both_ways(look: Look) -> Floats:
    return np.stack([look.felt, look.felt - look.first])
