"""Which of a recording's labelled attempts are handed to `guardian teach`."""

import json
import shutil
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

from guardian_ros.console.index import LABELLED, Index, task_of
from guardian_ros.console.link import NodeStatus
from guardian_ros.console.steps import covered
from guardian_ros.core.errors import InputError
from guardian_ros.episodes.kept import stored
from guardian_ros.episodes.label_log import LABELS
from guardian_ros.episodes.readers.folder import INDEX
from guardian_ros.judges.manifest import TASKS, Manifest
from guardian_ros.teach.baseline import MOST_ASKED
from guardian_ros.teach.examples import MOST_EXAMPLES
from guardian_ros.teach.lesson import ENOUGH_DEMONSTRATIONS
from guardian_ros.teach.tasks import MOST_TASKS

_MOST_INSTRUCTIONS: Final = 2000
# A judge has one set of cameras. If the cell's have changed, the newest are the ones that count.
_CAMERAS: Final = f"""SELECT cameras FROM attempts INDEXED BY labelled WHERE {LABELLED}
    ORDER BY is_demonstration DESC, number DESC LIMIT 1"""
_USABLE: Final = f"{LABELLED} AND cameras = ({_CAMERAS})"


@dataclass(frozen=True)
class Lesson:
    """`left_out` has the instructions that the robot was given, and that cannot be taught yet."""

    tasks: int
    taught: Sequence[sqlite3.Row]
    tested: Sequence[sqlite3.Row]
    left_out: Sequence[str]
    steps: Sequence[str]


def readiness(
    index: Index, only: str = "", base: Manifest | None = None, named: Sequence[str] = ()
) -> dict[str, list[dict[str, Any]]]:
    """What there is to teach the `steps` from, and the `tasks` or `only` one, the best first.

    A task that `base` knows misses nothing.
    """
    found = index.query(
        f"""SELECT task, min(instruction) AS instruction,
            total(n * ({_USABLE} AND NOT sampled AND success)) AS successes,
            total(n * ({_USABLE} AND NOT sampled AND NOT success)) AS failures,
            total(n * ({_USABLE} AND sampled)) AS kept_apart
        FROM tally WHERE n AND has_evidence AND is_step
        GROUP BY task ORDER BY successes DESC, sum(n) DESC LIMIT {_MOST_INSTRUCTIONS}"""
    )
    tasks = []
    for task in found:
        needed = 0 if base and base.task_of(task["instruction"]) else ENOUGH_DEMONSTRATIONS
        missing = max(0, needed - task["successes"])
        tasks.append(dict(task) | {"missing": missing, "ready": not missing, "step": ""})
    steps = covered(named, base, tasks)
    tasks = [task for task in tasks if task_of(only) in ("", task["task"])]
    plain = [task for task in tasks if not task["step"]][:MOST_TASKS]
    return {"tasks": plain + [task for task in tasks if task["step"]], "steps": steps}


def base_for(index: Index, node: NodeStatus) -> Manifest | None:
    """The running judge, if it keeps its examples and the recording's can be added to them."""
    try:
        running = Manifest.read(Path(node.judge_folder), node.cache_dir)
    except InputError:
        return None
    found = index.query(_CAMERAS)
    cameras = json.loads(found[0]["cameras"]) if found else running.cameras
    lone = len(cameras) == len(running.cameras) == 1
    fits = lone or ({*running.cameras} <= {*cameras} and bool(running.cameras) == bool(cameras))
    return running if node.judge_folder and running.tasks and fits else None


def withdrawn(index: Index, base: Manifest) -> list[str]:
    """The ids of the examples of `base` whose labels have been taken back."""
    kept = {e.id for key in base.tasks for e in stored(base.folder / TASKS / key).values()}
    found = index.query("SELECT id FROM attempts WHERE withdrawn AND success IS NULL")
    return [attempt["id"] for attempt in found if attempt["id"] in kept]


def lesson_in(index: Index, base: Manifest | None = None, named: Sequence[str] = ()) -> Lesson:
    tasks, steps = readiness(index, base=base, named=named).values()
    ready = [task["task"] for task in tasks if task["ready"]]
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
        f"SELECT * {among} AND sample_rank IS NOT NULL ORDER BY sample_rank LIMIT {MOST_ASKED}",
        ready,
    )
    count = len({task["step"] or task["task"] for task in tasks if task["ready"]})
    left_out = [task["instruction"] for task in tasks if not task["ready"]]
    new = [step["pattern"] for step in steps if step["ready"] and not step["known"]]
    return Lesson(count, taught, tested, left_out, new)


def write_episodes(index: Index, attempts: Sequence[sqlite3.Row], folder: Path) -> Path:
    """An episode folder of `attempts` with their labels. Their files stay in the recording."""

    def whole(path: str) -> str:
        return str(index.folder / path.replace("\\", "/"))

    folder.mkdir()
    if (index.folder / LABELS).is_file():
        shutil.copyfile(index.folder / LABELS, folder / LABELS)
    with (folder / INDEX).open("w", encoding="utf-8") as file:
        for attempt in attempts:
            row = {"source": index.folder.name, **index.row_of(attempt)}
            row["views"] = {n: [*map(whole, paths)] for n, paths in row.get("views", {}).items()}
            if isinstance(signals := row.get("signals"), dict):
                row["signals"] = {name: whole(str(path)) for name, path in signals.items()}
            file.write(json.dumps(row) + "\n")
    return folder
