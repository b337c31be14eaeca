"""The attempts that a filter leaves, and the rates of each task among them."""

import collections
import csv
import functools
import io
import json
import sqlite3
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Final, Literal

import numpy as np

from guardian_ros.console.attempts import summary_of
from guardian_ros.console.index import DAY_S, TALLIED, Index, task_of
from guardian_ros.core.verdict import Advice, Fault, Outcome
from guardian_ros.episodes.sheet import as_cell
from guardian_ros.evaluate.statistics import Figures, estimate, rate
from guardian_ros.evaluate.success_rate import VERDICTS, Counts, no_counts, success_rate

PAGE_SIZE: Final = 24
MOST_RATES: Final = 12
MOST_TASKS: Final = 500

Shown = Literal[
    "",
    "pass",
    "fail",
    "unknown",
    "wrong",
    "labelled",
    "worked",
    "failed",
    "demonstration",
    "disputed",
]
_SHOWN: Final[dict[str, str]] = {
    "": "1",
    **{str(outcome): f"outcome = '{outcome}' AND NOT is_demonstration" for outcome in Outcome},
    "wrong": "outcome = CASE success WHEN 1 THEN 'fail' WHEN 0 THEN 'pass' END",
    "labelled": "success IS NOT NULL",
    "worked": "success",
    "failed": "NOT success",
    "demonstration": "is_demonstration AND NOT withdrawn",
    "disputed": "shadow NOT IN ('', outcome)",
}
COUNTED: Final = f"""is_step AND NOT is_demonstration AND outcome IN ('pass', 'fail', 'unknown')
    AND cause NOT IN ('{Fault.ABORTED}', '{Fault.CANCELLED}')"""
"""The robot's own tries at a step, which it took to their end."""
_EXPORTED: Final = (
    *("id", "attempt_id", "episode_id", "instruction", "outcome", "advice", "cause", "p_success"),
    *("judge", "is_demonstration", "success"),
)
_EXPORTED_AT_ONCE: Final = 2000
_ENOUGH_LABELS: Final = 20
"""Of one verdict. For each that is missing, the judge is taken at its word."""


@dataclass(frozen=True)
class Filter:
    """`task` is any wording of one, and `search` a part of any id. Times are in Unix seconds."""

    task: str = ""
    search: str = ""
    since: float | None = None
    until: float | None = None

    def sql(self) -> tuple[str, list[Any]]:
        task = task_of(self.task) if self.task else None
        tests = {"task = ?": task, "time >= ?": self.since, "time <= ?": self.until}
        tests["instr(ids, ?)"] = self.search.strip().lower() or None
        given = {test: value for test, value in tests.items() if value is not None}
        return " AND ".join(["1", *given]), list(given.values())

    def single(self) -> tuple[str, list[Any]]:
        """A query for these attempts one by one, with their `time` and the columns of `tally`."""
        where, values = self.sql()
        found = f"SELECT number FROM attempts INDEXED BY by_time WHERE {where}"
        columns = f"{TALLIED}, instruction, 1 AS n, time"
        return f"SELECT {columns} FROM attempts WHERE number IN ({found})", values

    def tally(self) -> tuple[str, list[Any]]:
        """A table like `tally`, of these attempts. Only parts of days are counted one by one."""
        where, values = Filter(self.task).sql()
        days = f"SELECT *, NULL AS time FROM tally WHERE n AND {where}"
        first = -(-(self.since or 0) // DAY_S)
        end = (2**40 if self.until is None else self.until) // DAY_S
        if self.search.strip() or first >= end:
            parts = [self.single()]
        elif self.since is None and self.until is None:
            parts = [(days, values)]
        else:
            parts = [
                replace(self, until=first * DAY_S - 1).single(),
                (f"{days} AND day >= ? AND day < ?", [*values, first, end]),
                replace(self, since=end * DAY_S).single(),
            ]
        queries, given = zip(*parts, strict=True)
        return f"({' UNION ALL '.join(queries)})", [value for own in given for value in own]


def tasks(index: Index) -> list[dict[str, str]]:
    """The commonest, in alphabetical order."""
    found = index.query(
        "SELECT min(instruction) AS instruction FROM tally WHERE task != '' GROUP BY task "
        f"ORDER BY sum(n) DESC LIMIT {MOST_TASKS}"
    )
    return sorted(map(dict, found), key=lambda task: task["instruction"].lower())


def page_of(index: Index, chosen: Filter, shown: Shown, page: int) -> dict[str, Any]:
    table, values = chosen.tally()
    [(count, first, last)] = index.query(
        f"SELECT coalesce(sum(n), 0), min(day), max(day) FROM {table} WHERE {_SHOWN[shown]}", values
    )
    where, values = chosen.sql()
    if count and first >= 0:  # No other day needs to be looked through.
        where += f" AND time >= {first * DAY_S} AND time < {(last + 1) * DAY_S}"
    order = "ORDER BY time DESC, number DESC"
    found = index.query(
        "SELECT * FROM attempts WHERE number IN (SELECT number FROM attempts INDEXED BY by_time "
        f"WHERE {where} AND {_SHOWN[shown]} {order} LIMIT ? OFFSET ?) {order}",
        [*values, max(0, min(PAGE_SIZE, count - page * PAGE_SIZE)), page * PAGE_SIZE],
    )
    [(broken,)] = index.query("SELECT total(broken) FROM bookmarks")
    return {
        "attempts": list(map(summary_of, found)),
        "count": count,
        "pages": max(1, -(-count // PAGE_SIZE)),
        "broken_lines": int(broken),
    }


def as_csv(index: Index, chosen: Filter, shown: Shown) -> Iterator[str]:
    """A few rows at a time. `success` and `category` are the label, as `--labels` reads them."""
    where, values = chosen.sql()
    query = f"SELECT * FROM attempts NOT INDEXED WHERE number > ? AND {where} AND {_SHOWN[shown]}"
    rows: list[Any] = [("time", *_EXPORTED, "category", "labeller")]
    yield "\ufeff"  # Without it, Excel reads UTF-8 as the local code page.
    last = 0
    while rows:
        csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
        yield text.getvalue()
        found = index.query(f"{query} ORDER BY number LIMIT {_EXPORTED_AT_ONCE}", [last, *values])
        rows, last = list(map(_exported, found)), found[-1]["number"] if found else last


def _exported(attempt: sqlite3.Row) -> list[object]:
    label = json.loads(attempt["label"] or "{}")
    when = attempt["time"] and time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(attempt["time"]))
    cells = (when, *(attempt[key] for key in _EXPORTED), *map(label.get, ("category", "labeller")))
    return list(map(as_cell, cells))


def rates(index: Index, chosen: Filter) -> dict[str, Any]:
    """Only the random sample's labels correct a success rate. The others were picked by hand."""
    table, values = chosen.tally()
    groups = index.query(
        "SELECT task, min(instruction), outcome, advice = ?, iif(sampled AND NOT picked, success, "
        f"NULL), sum(n) FROM {table} WHERE {COUNTED} GROUP BY 1, 3, 4, 5",
        [Advice.RETRY.value, *values],
    )
    counts: dict[str | None, Counts] = collections.defaultdict(no_counts)
    retries: collections.Counter[str | None] = collections.Counter()
    names: dict[str | None, str] = {None: "All tasks"}
    for task, instruction, outcome, retried, success, count in groups:
        names.setdefault(task, instruction)
        for key in (None, task):
            counts[key][VERDICTS.index(outcome), 2 if success is None else success] += count
            retries[key] += retried * count
    keys = sorted(counts, key=lambda key: -counts[key].sum())[1 if len(counts) == 2 else 0 :]
    # All tasks together are the sum of their parts, however the labels fall among them.
    successes = {key: _successes(own) for key, own in counts.items() if key is not None}
    found = []
    for key in keys[: MOST_RATES + 1]:
        figures = _rates(counts[key].tobytes(), retries[key])
        share = (sum(successes.values()) if key is None else successes[key]) / figures["episodes"]
        low, high = figures["success_rate_interval"]
        bounds = (min(low, share), max(high, share))
        found.append({"task": names[key], **figures, **estimate("success_rate", share, bounds)})
    return {"rates": found, "more_tasks": max(0, len(keys) - MOST_RATES - 1)}


def _successes(counts: Counts) -> float:
    """The labelled ones, and an estimate of the rest that one label moves by little."""
    labelled = counts[:, :2].sum(axis=1)
    missing = np.maximum(_ENOUGH_LABELS - labelled, 0)
    shares = (counts[:, 1] + missing * np.array([0, 1, 0.5])) / (labelled + missing)
    return float(counts[:, 1].sum() + counts[:, 2] @ shares)


@functools.lru_cache(256)
def _rates(packed: bytes, retries: int) -> Figures:
    counts = np.frombuffer(packed, np.int64).reshape(3, 3)
    total, unknown = int(counts.sum()), int(counts[2].sum())
    return (
        success_rate(counts)
        | rate("retry_rate", retries, total)
        | rate("unknown_rate", unknown, total)
    )
