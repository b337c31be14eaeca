"""One row for each judged episode: JSON Lines for programs, and CSV for spreadsheets."""

import contextlib
import csv
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Final

from guardian_ros.core.errors import InputError
from guardian_ros.core.files import replacing
from guardian_ros.episodes import Episode
from guardian_ros.episodes.rows import Row, check_version, read_every_row
from guardian_ros.episodes.sheet import as_cell
from guardian_ros.evaluate.cache import TimedJudgement

VERSION: Final = 1
JSONL: Final = "verdicts.jsonl"
CSV: Final = "verdicts.csv"

# `success` and `category` are the truth, as in an episode, so the CSV can be filled in as labels.
_COLUMNS: Final = (
    *("source", "id", "instruction", "success", "category"),
    *("outcome", "p_success", "judged_category", "fault", "reasoning", "control_outcome", "where"),
)


def verdict_row(
    episode: Episode, digest: str, answer: TimedJudgement, control: TimedJudgement | None
) -> Row:
    judgement, recorded = answer.judgement, episode.extra.get("verdict")
    return {
        "version": VERSION,
        "source": episode.source,
        "id": episode.id,
        "instruction": episode.instruction,
        "task": episode.task,
        "plan": episode.plan,
        "success": episode.success,
        "category": episode.category,
        "outcome": judgement.outcome.value,
        "p_success": judgement.p_success,
        "judged_category": judgement.category,
        "fault": judgement.fault,
        "reasoning": judgement.reasoning,
        "details": dict(judgement.details),
        "judge": judgement.judge,
        "latency_s": answer.outcome_s,
        "control_outcome": control.judgement.outcome.value if control else None,
        "control_p_success": control.judgement.p_success if control else None,
        "recorded_outcome": str(recorded.get("outcome")) if isinstance(recorded, dict) else None,
        "where": episode.where,
        "digest": digest,
    }


@contextlib.contextmanager
def writing_verdicts(folder: Path) -> Iterator[Callable[[Row], None]]:
    """A function that adds a row to both files."""
    # Without the byte order mark, Excel reads UTF-8 as the local code page.
    with replacing(folder / JSONL) as lines, replacing(folder / CSV, "utf-8-sig") as sheet:
        table = csv.writer(sheet, quoting=csv.QUOTE_NONNUMERIC)
        table.writerow(_COLUMNS)

        def write(row: Row) -> None:
            lines.write(json.dumps(row, allow_nan=False) + "\n")
            table.writerow([as_cell(row[column]) for column in _COLUMNS])

        yield write


def read_verdicts(path: Path) -> Iterator[Row]:
    """The rows of an evaluation's folder, or of its JSON Lines file.

    Raises:
        InputError: It is not one, or a row is broken.
    """
    file = path / JSONL if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"There is no {file}. Give a folder that `guardian evaluate --out` wrote.")
    return read_every_row(file, _checked)


def _checked(row: Row, line: int) -> Row:
    check_version(row, VERSION)
    texts = ("source", "id", "outcome", "digest", "judge")
    if not all(isinstance(row.get(key), str) for key in texts) or "success" not in row:
        raise InputError("This is not a row that `guardian evaluate` wrote.")
    if row["outcome"] not in ("pass", "fail", "unknown"):
        raise InputError(f"'outcome' must be pass, fail or unknown, not {row['outcome']!r}.")
    if row["success"] not in (True, False, None):
        raise InputError(f"'success' must be true, false or null, not {row['success']!r}.")
    return row
