"""What one task's signals taught, and how it judges."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np

from guardian_ros.core.timeline.signal import Numbers
from guardian_ros.core.verdict import OTHER, Fault, Judgement, Outcome, undecided
from guardian_ros.judges.signals.band import PHASES, Band
from guardian_ros.judges.signals.features import Layout
from guardian_ros.judges.signals.felt import Felt
from guardian_ros.judges.signals.forest import Forest
from guardian_ros.judges.signals.numbers import plain
from guardian_ros.judges.signals.sensor import Sensor

_EXTREMES: Final = ("rose by", "fell by", "jumped up by", "jumped down by")


@dataclass(frozen=True, eq=False)
class SignalModel:
    """An attempt passes if the `forest` says so, and the band's distances are within `limits`.

    Attributes:
        reach: The extremes past which nothing passes.
        limits: Empty once there are enough real failures for the forest to judge alone.
        alone: Whether the cameras are not asked, because they did not help.
    """

    sensors: Sequence[Sensor]
    band: Band
    reach: Numbers
    forest: Forest | None = None
    limits: Sequence[float] = ()
    alone: bool = True

    @property
    def layouts(self) -> list[Layout]:
        return [sensor.layout for sensor in self.sensors]

    @property
    def curves(self) -> list[str]:
        return [f"{one.name}: {name}" for one in self.layouts for name in one.curve_names]

    def judge(self, felt: Felt) -> Judgement:
        if felt.doubt:
            return undecided(felt.doubt.fault, str(felt.doubt))
        p_success, curve, phase = self.weigh(felt)
        if felt.stepped and (self.weigh(felt.stepped)[0] > 0.5) != (p_success > 0.5):
            return undecided(Fault.BAD_SIGNAL, self._too_sparse(felt))
        if p_success <= 0.5:
            why = f"The signals are not those of a success: {self._told(felt, curve, phase)}"
            return Judgement(
                outcome=Outcome.FAIL, p_success=p_success, category=OTHER, reasoning=why
            )
        if why := self._beyond_reach(felt) or self._spiked(felt):
            return undecided(Fault.BAD_SIGNAL, why)
        why = "The signals are like those of a success."
        return Judgement(outcome=Outcome.PASS, p_success=p_success, reasoning=why)

    def weigh(self, felt: Felt) -> tuple[float, int, int]:
        """P(success), and the curve and the phase that speak most against it."""
        straying, p_success, curve = self.band.straying(felt.phases), 1.0, 0
        if self.forest:
            p_success, effects = self.forest.predict(felt.features.ravel())
            curve = int(effects.reshape(felt.features.shape).sum(axis=1).argmin())
        if self.limits:
            typical, worst = self.band.distances(felt.phases) / self.limits
            if (p_band := 1 / (1 + max(typical, worst) ** 4)) <= p_success:
                straying = straying * np.sqrt(self.band.weights) if typical > worst else straying
                p_success, curve = p_band, int(straying.max(axis=0).argmax())
        apart = np.abs(felt.phases - self.band.middle)[:, curve]
        return float(p_success), curve, int(np.argmax(straying[:, curve] * apart + 1e-6 * apart))

    def _told(self, felt: Felt, curve: int, phase: int) -> str:
        middle, spread = self.band.middle[phase, curve], self.band.spread[phase, curve]
        return (
            f"'{self.curves[curve]}' was {plain(felt.phases[phase, curve], sign=True)} from its "
            f"start at {felt.duration_s * phase / (PHASES - 1):.1f} s, where successes are at "
            f"{plain(middle, sign=True)} (spread {plain(spread, 2)})."
        )

    def _too_sparse(self, felt: Felt) -> str:
        rates_hz = np.array([(len(table.times) - 1) / table.times[-1] for table in felt.tables])
        n = int(np.argmin(rates_hz / [layout.rate_hz for layout in self.layouts]))
        return (
            f"Signal '{self.layouts[n].name}' gave new readings at a rate of {plain(rates_hz[n])} "
            f"Hz, and was taught at {plain(self.layouts[n].rate_hz)} Hz. The verdict depends on "
            "what happened between them."
        )

    def _beyond_reach(self, felt: Felt) -> str:
        shares = felt.extremes / self.reach
        kind, curve = np.unravel_index(shares.argmax(), shares.shape)
        if shares[kind, curve] <= 1:
            return ""
        return (
            f"'{self.curves[curve]}' {_EXTREMES[kind]} {plain(felt.extremes[kind, curve])}, "
            "which is far more than in any success. Check the sensor or, if it is right, label "
            "the attempt."
        )

    def _spiked(self, felt: Felt) -> str:
        """A bad sample and a real knock look alike, so a PASS must hold with and without it."""
        if felt.with_spikes is None or self.weigh(felt.with_spikes)[0] > 0.5:
            return ""
        _, curve, _ = self.weigh(felt.with_spikes)
        return (
            f"'{self.curves[curve]}' has a brief spike, which may be a bad sample or a knock. "
            "Without it, the signals are like those of a success."
        )
