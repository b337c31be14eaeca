"""Which of a recording's labelled attempts are taught from, and which are kept for the test."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

from guardian_ros.console.index import Index, task_of
from guardian_ros.episodes.readers.folder import INDEX
from guardian_ros.teach.demonstrations.pipeline import MOST_TASKS
from guardian_ros.teach.examples import MOST_EXAMPLES
from guardian_ros.teach.lesson import ENOUGH_DEMONSTRATIONS

MOST_TESTED: Final = 200

_LABELLED: Final = "has_evidence AND is_step AND success IS NOT NULL"
# A judge has one set of cameras. If the cell's have changed, the newest are the ones that count.
_USABLE: Final = f"""{_LABELLED} AND cameras = (
    SELECT cameras FROM attempts WHERE {_LABELLED}
    ORDER BY is_demonstration DESC, number DESC LIMIT 1)"""


@dataclass(frozen=True)
class Lesson:
    """`left_out` has the instructions that the robot was given, and that cannot be taught yet."""

    tasks: int
    taught: Sequence[sqlite3.Row]
    tested: Sequence[sqlite3.Row]
    left_out: Sequence[str]


def readiness(index: Index, only: str = "") -> list[dict[str, Any]]:
    """What there is to teach each task from, or `only` one, with the best supplied first."""
    found = index.query(
        f"""SELECT task, min(instruction) AS instruction,
            total({_USABLE} AND sample_rank IS NULL AND success) AS successes,
            total({_USABLE} AND sample_rank IS NULL AND NOT success) AS failures,
            total({_USABLE} AND sample_rank IS NOT NULL) AS kept_apart
        FROM attempts WHERE has_evidence AND is_step AND ? IN ('', task)
        GROUP BY task ORDER BY successes DESC, count(*) DESC LIMIT {MOST_TASKS}""",
        [task_of(only)],
    )
    return [
        dict(task) | {"missing": max(0, ENOUGH_DEMONSTRATIONS - task["successes"])}
        for task in found
    ]


def lesson_in(index: Index) -> Lesson:
    tasks = readiness(index)
    ready = [task["task"] for task in tasks if not task["missing"]]
    among = f"FROM attempts WHERE {_USABLE} AND task IN ({', '.join('?' * len(ready))})"
    taught = index.query(
        f"""SELECT * FROM (
            SELECT *, row_number() OVER (
                PARTITION BY task, success ORDER BY is_demonstration DESC, number DESC) AS place
            {among} AND sample_rank IS NULL)
        WHERE place <= {MOST_EXAMPLES // 2} ORDER BY number""",
        ready,
    )
    tested = index.query(
        f"SELECT * {among} AND sample_rank IS NOT NULL ORDER BY sample_rank LIMIT {MOST_TESTED}",
        ready,
    )
    return Lesson(len(ready), taught, tested, [t["instruction"] for t in tasks if t["missing"]])


def write_episodes(index: Index, attempts: Sequence[sqlite3.Row], folder: Path) -> Path:
    """An episode folder of `attempts` with their labels. Their files stay in the recording."""

    def whole(path: str) -> str:
        return str(index.folder / path.replace("\\", "/"))

    folder.mkdir()
    with (folder / INDEX).open("w", encoding="utf-8") as file:
        for attempt in attempts:
            row, given = dict(index.row_of(attempt)), json.loads(attempt["label"] or "{}")
            if given.get("success") is not None:
                row |= {"success": given["success"], "category": given["category"]}
            row["views"] = {n: [*map(whole, paths)] for n, paths in row.get("views", {}).items()}
            if isinstance(signals := row.get("signals"), dict):
                row["signals"] = {name: whole(str(path)) for name, path in signals.items()}
            file.write(json.dumps(row) + "\n")
    return folder
