"""The subtasks of a LeRobot episode, in each of the ways that LeRobot has stored them."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from guardian_ros.episodes.rows import Row

_SARM_PREFIXES = ("sparse_", "", "dense_")
_SARM_WHOLE = ["task"]  # What SARM writes for an episode that it has not divided.


class Part(NamedTuple):
    """An instruction, with its first and its last frame."""

    instruction: str
    first: int
    last: int


def indexed_parts(indexes: Iterable[int | None], names: Mapping[int, str]) -> list[Part]:
    """From each frame's `task_index` or `subtask_index`, which is negative where it has none."""
    parts, first = [], 0
    for index, frames in itertools.groupby(indexes):
        count = len(list(frames))
        if index is not None and index >= 0:
            parts.append(Part(names[index], first, first + count - 1))
        first += count
    return parts


def language_parts(rows: Sequence[Row], length: int, fps: float) -> list[Part]:
    """From `language_persistent`, in which a subtask holds from its time until the next one's."""
    timed = sorted((r for r in rows if r["style"] == "subtask"), key=lambda r: r["timestamp"])
    # The times are 32-bit, so that one may lie just past its own frame.
    firsts = [min(length, max(0, math.ceil(row["timestamp"] * fps - 0.05))) for row in timed]
    return [
        Part(row["content"], first, after - 1)
        for row, (first, after) in zip(timed, itertools.pairwise([*firsts, length]), strict=True)
        if row["content"] and first < after
    ]


def sarm_parts(episode: Row) -> list[Part]:
    """From the lists that SARM's annotator adds to an episode's metadata, the coarsest first."""
    for prefix in _SARM_PREFIXES:
        if (names := episode.get(f"{prefix}subtask_names")) and names != _SARM_WHOLE:
            firsts, lasts = (episode[f"{prefix}subtask_{end}_frames"] for end in ("start", "end"))
            return [
                Part(name, int(first), min(int(last), episode["length"] - 1))
                for name, first, last in zip(names, firsts, lasts, strict=True)
            ]
    return []
