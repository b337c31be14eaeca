"""A signal model's two files, in its task's folder."""

import json
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Final

import numpy as np

from guardian_ros.core.errors import InputError
from guardian_ros.core.timeline.signal import Numbers
from guardian_ros.episodes.kept import stored_signals
from guardian_ros.judges.signals.band import Band
from guardian_ros.judges.signals.features import Layout
from guardian_ros.judges.signals.felt import Felt, reach_of
from guardian_ros.judges.signals.forest import Forest
from guardian_ros.judges.signals.model import SignalModel
from guardian_ros.judges.signals.sensor import MOST_EXAMPLES, Sensor

FORMAT: Final = 2
"""Format 1 has no sensors and no reach. They are learned from its examples as it is opened."""
ABOUT: Final = "signals.json"
_ARRAYS: Final = "signals.npz"


def save_model(model: SignalModel, folder: Path) -> None:
    about = {"sensors": [*map(asdict, model.sensors)], "limits": model.limits, "alone": model.alone}
    (folder / ABOUT).write_text(json.dumps({"format": FORMAT, **about}), encoding="utf-8")
    trees = vars(model.forest) if model.forest else {}
    np.savez_compressed(folder / _ARRAYS, reach=model.reach, **vars(model.band), **trees)


def open_model(folder: Path) -> SignalModel | None:
    """None if the task has none."""
    if not (folder / ABOUT).exists():
        return None
    about = json.loads((folder / ABOUT).read_bytes())
    if about["format"] not in (1, FORMAT):
        raise InputError(f"{folder / ABOUT} has format {about['format']}. Upgrade guardian_ros.")
    with np.load(folder / _ARRAYS, allow_pickle=False) as file:
        arrays = dict(file)
    if about["format"] == 1:
        sensors, reach = _relearned(folder, [Layout(**layout) for layout in about["layouts"]])
    else:
        sensors = [Sensor(**s | {"layout": Layout(**s["layout"])}) for s in about["sensors"]]
        reach = arrays["reach"]
    forest = Forest(*(arrays[f.name] for f in fields(Forest))) if "roots" in arrays else None
    band = Band(arrays["middle"], arrays["spread"])
    return SignalModel(sensors, band, reach, forest, about["limits"], about["alone"])


def _relearned(folder: Path, layouts: Sequence[Layout]) -> tuple[list[Sensor], Numbers]:
    names = [layout.name for layout in layouts]
    good, bad = (
        stored_signals(folder, names, success=success, most=MOST_EXAMPLES)
        for success in (True, False)
    )
    sensors = [
        Sensor.learn(layout, [own[n].read() for own in good], [own[n].read() for own in bad])
        for n, layout in enumerate(layouts)
    ]
    return sensors, reach_of([Felt.of(signals, sensors) for signals in good], sensors)
