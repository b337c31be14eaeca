"""An attempt's signal against the successes' band, for a report."""

from dataclasses import dataclass
from typing import Final

import numpy as np

from guardian_ros.core.errors import Undecided
from guardian_ros.core.question import Question
from guardian_ros.core.timeline.signal import Numbers
from guardian_ros.judges.signals.band import PHASES
from guardian_ros.judges.signals.felt import Felt
from guardian_ros.judges.signals.model import SignalModel

WIDTH, HEIGHT = 300, 120
_SPREADS: Final = 2


@dataclass(frozen=True)
class Plot:
    """Shapes for an SVG of `WIDTH` by `HEIGHT`. `moment` is across it."""

    caption: str
    band: str
    curve: str
    moment: float


def plot_of(model: SignalModel | None, question: Question) -> Plot | None:
    """Of the curve that speaks most against success."""
    if model is None:
        return None
    try:
        felt = Felt.of(question.signals, model.sensors)
    except Undecided:
        return None
    _, curve, phase = model.weigh(felt)
    own, middle = felt.phases[:, curve], model.band.middle[:, curve]
    reach = _SPREADS * model.band.spread[:, curve]
    low, high = min(own.min(), (middle - reach).min()), max(own.max(), (middle + reach).max())
    across = np.linspace(0, WIDTH, PHASES)

    def points(values: Numbers) -> list[str]:
        down = HEIGHT * (high - values) / (high - low)
        return [f"{x:.0f},{y:.1f}" for x, y in zip(across, down, strict=True)]

    return Plot(
        f"{model.curves[curve]}, over {felt.duration_s:.1f} s, from {low:.3g} to {high:.3g}. "
        "The band is the successes'.",
        " ".join(points(middle + reach) + points(middle - reach)[::-1]),
        " ".join(points(own)),
        float(across[phase]),
    )
