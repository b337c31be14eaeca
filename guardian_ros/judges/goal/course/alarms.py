"""What is usual at each point of the way, and how far an attempt is from it.

There is an alarm for each camera, one for the goal, one for standing still, and one for each
channel of the signals. Their scores come in that order.
"""

import collections
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np
from scipy import stats

from guardian_ros.runtimes.export.checkpoint import Floats

STALL: Final = 1
"""The stall's place among the scores, counted from the goal's, which follows the cameras'."""

_NEAR = 0.04  # Shares of the way.
_SLACK = 0.08
_STEP = 0.04
_LEAST_VARIANCE = 0.1  # Of a measure's variance over the whole way.
_LEAST_PAUSE_S = 0.5
_START_PAUSE_S = 2.0  # A policy may take a while to send its first action.
_LEAST_SPREADS = {"camera": 0.5, "goal": 0.5, "stall": 0.15, "channel": 0.03}
_LEAST_USUAL = {"camera": 1.5, "goal": 1.5, "stall": 1.0, "channel": 0.03}


@dataclass(frozen=True, eq=False)
class Look:
    """One moment of an attempt, as measured against the routes.

    Attributes:
        measures: Three of oddness for each camera, and then the goal checks' worst deviation.
        pause_s: How long the share has stood still.
        felt: Shape (2, channels): the least and the most that each read since the last look.
        first: What each channel read at the start. Both are NaN for a channel that is absent.
    """

    time_s: float
    share: float
    measures: Floats
    pause_s: float
    felt: Floats
    first: Floats


class Pause:
    """Times how long the share has stood still."""

    def __init__(self) -> None:
        self._share = self._since_s = 0.0

    def after(self, share: float, time_s: float) -> float:
        if not -2 * _STEP < share - self._share < _STEP:
            self._share, self._since_s = share, time_s
        return time_s - self._since_s


@dataclass(frozen=True, eq=False)
class Usual:
    """The demonstrations' looks, each measured against the other demonstrations, a row each.

    Attributes:
        felt: Shape (looks, 2, 2, channels): `Look.felt` as it was read, and less `Look.first`.
    """

    shares: Floats
    measures: Floats
    pauses_s: Floats
    felt: Floats

    @classmethod
    def of(cls, looks: Sequence[Look]) -> "Usual":
        rows = [(k.share, k.measures, k.pause_s, _both_ways(k)) for k in looks]
        return cls(*(np.array(column, np.float32) for column in zip(*rows, strict=True)))

    def deviations(self, look: Look) -> Floats:
        """Of each measure from its mean near this share, in standard deviations."""
        squared = ((self.shares - look.share) / _NEAR) ** 2
        weights = np.exp((squared.min() - squared) / 2)
        mean = np.average(self.measures, axis=0, weights=weights)
        variance = np.average((self.measures - mean) ** 2, axis=0, weights=weights)
        least = _LEAST_VARIANCE * self.measures.var(axis=0) + 1e-4
        return (look.measures - mean) / np.sqrt(variance + least)

    def pause_s(self, share: float) -> float:
        """The longest that a demonstration stood still near this share."""
        least_s = _START_PAUSE_S if share < _SLACK else _LEAST_PAUSE_S
        return max(least_s, float(self.pauses_s[self._near(share, share)].max()))

    def straying(self, look: Look, since: float) -> Floats:
        """How far each channel left the demonstrations' range, as a share of its whole swing.

        A sensor may have another offset in each run, so it must be out both as it was read and
        less its first value.
        """
        near, own = self.felt[self._near(*sorted((since, look.share)))], _both_ways(look)
        low, high = near[:, :, 0].min(axis=0), near[:, :, 1].max(axis=0)
        outside = np.maximum(low - own[:, 0], own[:, 1] - high).min(axis=0)
        swing = np.ptp(self.felt[:, 1], axis=(0, 1))
        return np.nan_to_num(outside.clip(0) / np.where(swing > 0, swing, np.inf))

    def _near(self, first: float, last: float) -> np.ndarray:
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
        seen = np.append(deviations[:-1].reshape(-1, 3).mean(axis=1), deviations[-1])
        recent.append((look.time_s, seen))
        while len(recent) > 2 and look.time_s - recent[1][0] >= self._hold_s:
            recent.popleft()
        held = np.min([scores for _, scores in recent], axis=0) * (len(recent) > 1)
        since, self._share = self._share, look.share
        stall = look.pause_s / usual.pause_s(look.share)
        return np.concatenate([held, [stall], usual.straying(look, since)])


def limits(peaks: Floats, cameras: int, false_alarm_rate: float) -> Floats:
    """The score that one more demonstration would pass only at this rate, for any alarm.

    It is Student's prediction bound. The rate is shared equally by the cameras, the goal, the
    stall and the signals.

    Args:
        peaks: Each demonstration's highest score for each alarm, when it was left out.
    """
    count, channels = len(peaks), peaks.shape[1] - cameras - 2
    kinds = ["camera"] * cameras + ["goal", "stall"] + ["channel"] * channels
    rates = [false_alarm_rate / len({*kinds}) / kinds.count(kind) for kind in kinds]
    usual = np.maximum(peaks.mean(axis=0), [_LEAST_USUAL[kind] for kind in kinds])
    spread = np.maximum(peaks.std(axis=0, ddof=1), [_LEAST_SPREADS[kind] for kind in kinds])
    return usual + stats.t.isf(rates, count - 1) * np.sqrt(1 + 1 / count) * spread


def _both_ways(look: Look) -> Floats:
    return np.stack([look.felt, look.felt - look.first])
