"""How a signal's sensor behaved in teaching, and whether it still does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Final

import numpy as np

from guardian_ros.core.errors import Undecided
from guardian_ros.core.timeline import Samples
from guardian_ros.core.timeline.signal import Numbers
from guardian_ros.core.verdict import Fault
from guardian_ros.judges.signals import symptoms
from guardian_ros.judges.signals.features import Layout
from guardian_ros.judges.signals.numbers import plain

MOST_EXAMPLES: Final = 100
"""Of each outcome, the newest, that a sensor is learned from."""

_MARGIN: Final = 4  # Times what nine examples in ten stayed within.
_LEAST_RATE: Final = 0.45  # Of the rate of teaching.
_LEAST_PAUSE: Final = 0.05  # Of the attempt's length.
_NOISY: Final = 0.1  # The jitter of a channel that never rests.
_STRONG: Final = 0.7  # Of a weak success. A weaker force may point anywhere.
_LEAST_TURN_DEG: Final = 30
_MOST_PADDING: Final = 0.4  # Of the attempt's length.
_AGAIN: Final = "Put that right, or teach the judge again."


@dataclass(frozen=True)
class Sensor:
    """The limits past which a signal is unlike any that was taught. Lists go by channel.

    Attributes:
        shortest_s: How long a quick attempt lasts.
        noisy: Whether it never rests, so that a repeated value is the driver's doing.
        spike: The tallest brief jump that is usual, and so belongs to the task.
        zeroes: Whether it is usual for the sensor to be zeroed during an attempt.
        peaks: The largest force of each example that was about as strong as a success.
        turn_deg: How far an attempt's may point from the nearest of those.
    """

    layout: Layout
    frame_ids: Sequence[str]
    shortest_s: float
    gap_s: float
    noisy: Sequence[bool]
    hold_s: Sequence[float]
    least_noise: Sequence[float]
    most_noise: Sequence[float]
    spike: Sequence[float]
    zeroes: bool
    peaks: Sequence[Sequence[float]]
    turn_deg: float

    @classmethod
    def learn(
        cls, layout: Layout, successes: Sequence[Samples], failures: Sequence[Samples]
    ) -> Sensor:
        """Quantiles are used, so that one faulty example does not widen a limit."""
        outcomes = [
            [layout.thinned(layout.table(samples)) for samples in own[-MOST_EXAMPLES:]]
            for own in (successes, failures)
            if own
        ]

        def usual(measure: Callable[[Samples], Any], share: float = 0.9) -> Numbers:
            each = [np.quantile([*map(measure, own)], share, axis=0) for own in outcomes]
            return np.max(each, axis=0) if share >= 0.5 else np.min(each, axis=0)

        noisy = np.median([*map(symptoms.jitter, outcomes[0])], axis=0) > _NOISY
        most_noise = usual(symptoms.noise) * noisy * _MARGIN
        peaks = np.array([symptoms.peak_force(layout, t) for own in outcomes for t in own])
        sizes = np.linalg.norm(peaks, axis=1)
        good = peaks[: len(outcomes[0])]
        nearest = np.sort([_angles_deg(good, peak) for peak in good], axis=1)[:, :2].max(axis=1)
        return cls(
            layout,
            frame_ids=sorted({table.frame_id for own in outcomes for table in own} - {""}),
            shortest_s=0.9 * float(usual(lambda table: table.times[-1], 0.02)),
            gap_s=float(usual(symptoms.longest_gap_s)) * _MARGIN,
            noisy=noisy.tolist(),
            hold_s=(usual(symptoms.longest_hold_s) * _MARGIN).tolist(),
            least_noise=(usual(symptoms.noise, 0.1) / _MARGIN).tolist(),
            most_noise=most_noise.tolist(),
            spike=(2 * usual(lambda t: np.abs(symptoms.spikes(t)).max(axis=0), 0.5)).tolist(),
            zeroes=bool(usual(lambda t: float(_zeroed_at_s(t, most_noise) is not None)) > 0.5),
            peaks=peaks[(sizes > 0) & (sizes >= np.quantile(sizes[: len(good)], 0.05))].tolist(),
            turn_deg=max(_LEAST_TURN_DEG, 2 * float(np.quantile(nearest, 0.9))),
        )

    def trimmed(self, table: Samples) -> Samples:
        """Without the repeats that a player sends before and after a whole attempt."""
        changes = np.flatnonzero(np.diff(table.values, axis=0).any(axis=1))
        if not any(self.noisy) or not len(changes):
            return table
        live = table.rows(slice(changes[0], changes[-1] + 2))
        if np.ptp(live.times) <= max(self.shortest_s, (1 - _MOST_PADDING) * table.times[-1]):
            return table
        return replace(live, times=live.times - live.times[0])

    def fresh(self, table: Samples) -> Samples:
        """Without the readings that a driver only repeated, and at the rate of teaching."""
        if any(self.noisy):
            changed = np.flatnonzero(np.diff(table.values, axis=0).any(axis=1)) + 1
            table = table.rows(np.unique([0, *changed, len(table.times) - 1]))
        return self.layout.thinned(table)

    def without_spikes(self, table: Samples) -> Samples:
        """`table` itself if it has no unusual one."""
        spikes = symptoms.spikes(table)
        unusual = np.abs(spikes) > self.spike
        return replace(table, values=table.values - spikes * unusual) if unusual.any() else table

    def doubt(self, table: Samples, clean: Samples) -> Undecided | None:
        """Why the signal cannot be judged. `clean` is `table`, fresh and without spikes."""
        if not np.ptp(table.values, axis=0).any():
            found = Fault.FROZEN_SIGNAL, "is constant, unlike in teaching. Check its driver."
        elif timing := self._late(table, clean):
            found = timing
        elif change := self._changed(clean):
            found = Fault.BAD_SIGNAL, change
        else:
            return None
        return Undecided(found[0], f"Signal '{self.layout.name}' {found[1]}")

    def _late(self, table: Samples, clean: Samples) -> tuple[str, str] | None:
        duration_s, count = table.times[-1], len(clean.times)
        least_s, gap_s = _LEAST_PAUSE * duration_s, symptoms.longest_gap_s(table)
        holds_s = symptoms.longest_hold_s(table) * self.noisy
        held = holds_s > np.maximum(self.hold_s, max(least_s, self.gap_s))
        slow = count < _LEAST_RATE * self.layout.points(duration_s)
        # Many short pauses are a low rate, and one long one is named as what it is.
        steady = count > 2 and symptoms.longest_gap_s(clean) < _MARGIN * duration_s / count
        if slow and steady:
            return Fault.BAD_SIGNAL, self._too_slow(clean)
        if gap_s > max(self.gap_s, least_s):
            return Fault.STALE_SIGNAL, f"was silent for {gap_s:.2g} s during the attempt."
        if held.any():
            return Fault.FROZEN_SIGNAL, (
                f"repeated one reading of {table.channels[held.argmax()]} for "
                f"{holds_s[held.argmax()]:.2g} s, which it never did in teaching. Its driver may "
                "have stalled, or the sensor may be at the end of its range."
            )
        return (Fault.BAD_SIGNAL, self._too_slow(clean)) if slow else None

    def _too_slow(self, table: Samples) -> str:
        return (
            f"gave new readings at a rate of {plain((len(table.times) - 1) / table.times[-1])} Hz, "
            f"and was taught at {plain(self.layout.rate_hz)} Hz. {_AGAIN}"
        )

    def _changed(self, table: Samples) -> str:
        if table.frame_id and self.frame_ids and table.frame_id not in self.frame_ids:
            return (
                f"has the frame_id '{table.frame_id}', and was taught in '{self.frame_ids[0]}', "
                f"so its axes may be turned. {_AGAIN}"
            )
        zeroed_s = None if self.zeroes else _zeroed_at_s(table, np.array(self.most_noise))
        if zeroed_s is not None:
            return f"was zeroed {zeroed_s:.2g} s into the attempt. Zero it before the step begins."
        # A filtered signal is rougher when it is sampled more slowly.
        slower = max(1, self.layout.points(table.times[-1]) / len(table.times))
        noise = symptoms.noise(table)
        odd = ((noise < self.least_noise) | (noise / slower**2 > self.most_noise)) & self.noisy
        if 3 * odd.sum() > sum(self.noisy):
            n = int(odd.argmax())
            return (
                f"has a noise of {plain(noise[n], 2)} in {table.channels[n]}, and was taught with "
                f"{plain(self.least_noise[n] * _MARGIN, 2)} to "
                f"{plain(self.most_noise[n] / _MARGIN, 2)}. Its "
                f"unit, its filter or its wiring may have changed. {_AGAIN}"
            )
        peak = symptoms.peak_force(self.layout, table)
        if self.peaks and np.linalg.norm(peak) > _STRONG * np.linalg.norm(self.peaks, axis=1).min():
            turn_deg = _angles_deg(np.array(self.peaks), peak).min()
            if turn_deg > self.turn_deg:
                return (
                    f"points {turn_deg:.0f} degrees away from every example. If its axes were "
                    "turned, teach the judge again. If the attempt failed, add it as a failure."
                )
        return ""


def _zeroed_at_s(table: Samples, most_noise: Numbers) -> float | None:
    return symptoms.zeroed_at_s(table, most_noise / _MARGIN)


def _angles_deg(vectors: Numbers, other: Numbers) -> Numbers:
    across = np.linalg.norm(np.cross(vectors, other), axis=1)
    return np.degrees(np.arctan2(across, vectors @ other))
