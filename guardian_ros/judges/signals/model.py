"""What one task's signals taught, as it is stored and as it judges."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Final

import numpy as np

from guardian_ros.core.errors import InputError, Undecided
from guardian_ros.core.timeline import Signal
from guardian_ros.core.timeline.signal import NO_SAMPLES, Numbers
from guardian_ros.core.verdict import OTHER, Fault, Judgement, Outcome
from guardian_ros.judges.signals.band import PHASES, Band, phases_of
from guardian_ros.judges.signals.features import Layout, features_of
from guardian_ros.judges.signals.forest import Forest

FORMAT: Final = 1
ABOUT: Final = "signals.json"
_ARRAYS: Final = "signals.npz"


@dataclass(frozen=True, eq=False)
class Felt:
    """One attempt's signals, with the curves of all of them side by side."""

    phases: Numbers
    features: Numbers
    duration_s: float

    @classmethod
    def of(cls, signals: Sequence[Signal], layouts: Sequence[Layout]) -> Felt:
        """Raises `Undecided` if a signal or a channel is missing or not finite."""
        have = {signal.name: signal for signal in signals}
        samples = [have[one.name].read() if one.name in have else NO_SAMPLES for one in layouts]
        curves = [layout.curves(own) for layout, own in zip(layouts, samples, strict=True)]
        duration_s = max(float(np.ptp(own.times)) for own in samples)
        return cls(
            np.hstack([*map(phases_of, curves)]), np.vstack([*map(features_of, curves)]), duration_s
        )


@dataclass(frozen=True, eq=False)
class SignalModel:
    """With failures it has a `forest`. From successes alone, `limits` bound the band's distances.

    Attributes:
        alone: Whether the cameras are not asked, because they did not help.
    """

    layouts: Sequence[Layout]
    band: Band
    forest: Forest | None = None
    limits: Sequence[float] = ()
    alone: bool = True

    @property
    def curves(self) -> list[str]:
        return [f"{one.name}: {name}" for one in self.layouts for name in one.curve_names]

    def judge_signals(self, signals: Sequence[Signal]) -> Judgement:
        """Raises `Undecided` if a taught signal is missing, constant or not finite."""
        felt, first = Felt.of(signals, self.layouts), 0
        for layout in self.layouts:
            own = slice(first, first := first + len(layout.curve_names))
            if not felt.phases[:, own].any() and self.band.middle[:, own].any():
                why = f"Signal '{layout.name}' is constant, unlike in teaching. Check its driver."
                raise Undecided(Fault.FROZEN_SIGNAL, why)
        return self.judge(felt)

    def judge(self, felt: Felt) -> Judgement:
        p_success, curve, phase = self.weigh(felt)
        passed, (middle, spread) = (
            p_success > 0.5,
            (a[phase, curve] for a in vars(self.band).values()),
        )
        where = (
            f"'{self.curves[curve]}' was {felt.phases[phase, curve]:+.3g} from its start at "
            f"{felt.duration_s * phase / (PHASES - 1):.1f} s, where successes are at {middle:+.3g} "
            f"(spread {spread:.2g})."
        )
        return Judgement(
            outcome=Outcome.PASS if passed else Outcome.FAIL,
            p_success=p_success,
            category="" if passed else OTHER,
            reasoning="The signals are like those of a success."
            if passed
            else f"The signals are not those of a success: {where}",
        )

    def weigh(self, felt: Felt) -> tuple[float, int, int]:
        """P(success), and the curve and the phase that speak most against it."""
        straying = self.band.straying(felt.phases)
        if self.forest is None:
            typical, worst = self.band.distances(felt.phases) / self.limits
            straying = straying * np.sqrt(self.band.weights) if typical > worst else straying
            p_success, curve = (
                1 / (1 + max(typical, worst) ** 4),
                int(straying.max(axis=0).argmax()),
            )
        else:
            p_success, effects = self.forest.predict(felt.features.ravel())
            curve = int(effects.reshape(felt.features.shape).sum(axis=1).argmin())
        apart = np.abs(felt.phases - self.band.middle)[:, curve]
        return float(p_success), curve, int(np.argmax(straying[:, curve] * apart + 1e-6 * apart))

    def save(self, folder: Path) -> None:
        about = {
            "layouts": [*map(asdict, self.layouts)],
            "limits": self.limits,
            "alone": self.alone,
        }
        (folder / ABOUT).write_text(json.dumps({"format": FORMAT, **about}), encoding="utf-8")
        np.savez_compressed(
            folder / _ARRAYS, **vars(self.band), **(vars(self.forest) if self.forest else {})
        )

    @classmethod
    def open(cls, folder: Path) -> SignalModel:
        about = json.loads((folder / ABOUT).read_bytes())
        if about["format"] != FORMAT:
            raise InputError(
                f"{folder / ABOUT} has format {about['format']}. Upgrade guardian_ros."
            )
        with np.load(folder / _ARRAYS, allow_pickle=False) as arrays:
            band = Band(arrays["middle"], arrays["spread"])
            forest = (
                Forest(*(arrays[f.name] for f in fields(Forest))) if "roots" in arrays else None
            )
        layouts = [Layout(**layout) for layout in about["layouts"]]
        return cls(layouts, band, forest, about["limits"], about["alone"])

    @staticmethod
    def remove(folder: Path) -> None:
        for name in (ABOUT, _ARRAYS):
            (folder / name).unlink(missing_ok=True)
