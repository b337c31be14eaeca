"""One recorded attempt, as a page shows it. No file outside the recording is ever read for it."""

import json
import re
import sqlite3
from pathlib import Path
from typing import Any, Final

import numpy as np

from guardian_ros.console.index import Index
from guardian_ros.console.suggestions import suggestion_in
from guardian_ros.core.errors import InputError
from guardian_ros.core.pixels import Pixels
from guardian_ros.episodes import Episode
from guardian_ros.episodes.readers.folder import INDEX, episode_of
from guardian_ros.episodes.rows import Row, text
from guardian_ros.episodes.sample import verdict_in

_CHANNELS: Final = 3
_POINTS: Final = 150
_COMMAND: Final = re.compile(r"[A-Z][^.`]*`guardian teach[^.]*\.")
_SUMMARY: Final = ("id", "time", "instruction", "outcome", "advice", "cause", "p_success")


def summary_of(attempt: sqlite3.Row) -> dict[str, Any]:
    return {
        **{key: attempt[key] for key in _SUMMARY},
        "success": None if attempt["success"] is None else bool(attempt["success"]),
        "cameras": json.loads(attempt["cameras"]),
        "is_demonstration": bool(attempt["is_demonstration"]),
        "in_sample": attempt["sample_rank"] is not None,
    }


def details_of(index: Index, name: str) -> dict[str, Any]:
    attempt = index.attempt(name)
    row = index.row_of(attempt)
    own = suggestion_in(verdict_in(row))
    found: dict[str, Any] = summary_of(attempt) | {
        "verdict": shown_verdict(dict(verdict_in(row))),
        "label": json.loads(attempt["label"] or "null"),
        "suggestion": json.loads(attempt["suggestion"] or "null") or (own and vars(own)),
        "shadow": attempt["shadow_verdict"]
        and shown_verdict(json.loads(attempt["shadow_verdict"])),
        "plan": () if attempt["is_step"] else row.get("plan") or (),
        "can_label": bool(attempt["has_evidence"]),
        "views": [],
        "has_signals": False,
    }
    if attempt["has_evidence"]:
        try:
            episode = _episode(index, row)
        except InputError as error:
            return found | {"problem": str(error)}
        found["has_signals"] = bool(episode.signals)
        for view in episode.views:
            found["views"].append({"name": view.name, "times": [f.time_s for f in view.frames]})
    return found


def without_commands(advice: str) -> str:
    """The node's advice is for a terminal."""
    return _COMMAND.sub("To teach it, open Show it, and then Teach.", advice)


def shown_verdict(verdict: dict[str, Any]) -> dict[str, Any]:
    """Without the paths of its examples' pictures, which are in the judge's folder."""
    shown = verdict | {"reasoning": without_commands(text(verdict, "reasoning"))}
    for name in ("reference", "counterexample"):
        if example := verdict.get(name):
            shown[name] = {key: value for key, value in example.items() if key != "picture"}
    return shown


def frame_of(index: Index, name: str, camera: str, number: int) -> Pixels:
    """`number` counts from 0, or back from the end at -1."""
    episode = _episode(index, index.row_of(index.attempt(name)))
    views = {view.name: view.frames for view in episode.views}
    if camera not in views or not -len(views[camera]) <= number < len(views[camera]):
        raise InputError("The attempt has no such frame.")
    frame = views[camera][number]
    _check_inside(index, frame.file)
    return frame.read()


def traces_of(index: Index, name: str) -> list[dict[str, Any]]:
    """The channels of each signal that moved most, thinned so that peaks stay."""
    row, traces = index.row_of(index.attempt(name)), []
    for signal in _episode(index, row).signals:
        _check_inside(index, index.folder / row["signals"][signal.name].replace("\\", "/"))
        samples = signal.read()
        finite = np.flatnonzero(np.isfinite(samples.values).all(axis=0))
        moved = sorted(finite, key=lambda column: -np.ptp(samples.values[:, column]))
        parts = np.array_split(np.arange(len(samples.times)), min(_POINTS, len(samples.times)))
        for column in moved[:_CHANNELS]:
            values = samples.values[:, column]
            kept = sorted({p[i] for p in parts for i in (values[p].argmin(), values[p].argmax())})
            points = np.column_stack([samples.times[kept], values[kept]]).tolist()
            channel = samples.channels[column].removeprefix(f"{signal.name}.")
            traces.append({"name": f"{signal.name}: {channel}", "points": points})
    return traces


def _episode(index: Index, row: Row) -> Episode:
    return episode_of(row, index.folder / INDEX, 0, "")


def _check_inside(index: Index, file: Path | None) -> None:
    if file is None or not file.resolve().is_relative_to(index.folder):
        raise InputError("That file is outside the recording, so the console does not show it.")
