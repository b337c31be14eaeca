"""The attempts that a filter leaves, and the rates of each task among them."""

import collections
import functools
from dataclasses import dataclass
from typing import Any, Final, Literal

import numpy as np

from guardian_ros.console.attempts import summary_of
from guardian_ros.console.index import Index, task_of
from guardian_ros.core.verdict import Advice, Fault, Outcome
from guardian_ros.evaluate.statistics import Figures, rate
from guardian_ros.evaluate.success_rate import Counts, success_rate

PAGE_SIZE: Final = 24
MOST_RATES: Final = 12
MOST_TASKS: Final = 500

Shown = Literal["", "pass", "fail", "unknown", "wrong", "labelled", "demonstration"]
_SHOWN: Final[dict[str, str]] = {
    "": "1",
    **{str(outcome): f"outcome = '{outcome}' AND NOT is_demonstration" for outcome in Outcome},
    "wrong": "outcome = CASE success WHEN 1 THEN 'fail' WHEN 0 THEN 'pass' END",
    "labelled": "success IS NOT NULL",
    "demonstration": "is_demonstration",
}
_VERDICTS: Final = (Outcome.FAIL, Outcome.PASS, Outcome.UNKNOWN)  # The order of `Counts`.


@dataclass(frozen=True)
class Filter:
    """`task` is any wording of one. Times are in seconds since 1970."""

    task: str = ""
    since: float | None = None
    until: float | None = None

    def sql(self) -> tuple[str, list[Any]]:
        task = task_of(self.task) if self.task else None
        tests = {"task = ?": task, "time >= ?": self.since, "time <= ?": self.until}
        given = {test: value for test, value in tests.items() if value is not None}
        return " AND ".join(["1", *given]), list(given.values())


def tasks(index: Index) -> list[dict[str, str]]:
    """The commonest, in alphabetical order."""
    found = index.query(
        "SELECT min(instruction) AS instruction FROM rows WHERE task != '' GROUP BY task "
        f"ORDER BY count(*) DESC LIMIT {MOST_TASKS}"
    )
    return sorted(map(dict, found), key=lambda task: task["instruction"].lower())


def page_of(index: Index, chosen: Filter, shown: Shown, page: int) -> dict[str, Any]:
    where, values = chosen.sql()
    rest = f"FROM attempts WHERE {where} AND {_SHOWN[shown]}"
    [(count,)] = index.query(f"SELECT count(*) {rest}", values)
    found = index.query(
        f"SELECT * {rest} ORDER BY time DESC, number DESC LIMIT {PAGE_SIZE} OFFSET ?",
        [*values, page * PAGE_SIZE],
    )
    [(broken,)] = index.query("SELECT total(broken) FROM bookmarks")
    return {
        "attempts": list(map(summary_of, found)),
        "count": count,
        "pages": max(1, -(-count // PAGE_SIZE)),
        "broken_lines": int(broken),
    }


def rates(index: Index, chosen: Filter) -> dict[str, Any]:
    """Only the random sample's labels correct a success rate. The others were picked for doubt."""
    where, values = chosen.sql()
    groups = index.query(
        "SELECT task, min(instruction), outcome, advice = ?, "
        "CASE WHEN sample_rank IS NOT NULL THEN success END, count(*) FROM attempts "
        f"WHERE {where} AND is_step AND NOT is_demonstration AND outcome IN (?, ?, ?) "
        "AND cause NOT IN (?, ?) GROUP BY 1, 3, 4, 5",
        [Advice.RETRY.value, *values, *map(str, _VERDICTS), Fault.ABORTED, Fault.CANCELLED],
    )
    counts: dict[str | None, Counts] = collections.defaultdict(lambda: np.zeros((3, 3), np.int64))
    retries: collections.Counter[str | None] = collections.Counter()
    names: dict[str | None, str] = {None: "All tasks"}
    for task, instruction, outcome, retried, success, count in groups:
        names.setdefault(task, instruction)
        for key in (None, task):
            counts[key][_VERDICTS.index(outcome), 2 if success is None else success] += count
            retries[key] += retried * count
    keys = sorted(counts, key=lambda key: -counts[key].sum())[1 if len(counts) == 2 else 0 :]
    return {
        "rates": [
            {"task": names[key], **_rates(counts[key].tobytes(), retries[key])}
            for key in keys[: MOST_RATES + 1]
        ],
        "more_tasks": max(0, len(keys) - MOST_RATES - 1),
    }


@functools.lru_cache(256)
def _rates(packed: bytes, retries: int) -> Figures:
    counts = np.frombuffer(packed, np.int64).reshape(3, 3)
    total, unknown = int(counts.sum()), int(counts[2].sum())
    return (
        success_rate(counts)
        | rate("retry_rate", retries, total)
        | rate("unknown_rate", unknown, total)
    )
