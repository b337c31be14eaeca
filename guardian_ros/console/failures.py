"""Failures over time, by step and by kind. Where there is a label, it holds over the verdict."""

import collections
from dataclasses import replace
from typing import Any, Final

from guardian_ros.console.history import COUNTED, Filter
from guardian_ros.console.index import DAY_S, Index

_HOUR_S: Final = 3600
_MOST_BARS: Final = 48
_MOST_LINES: Final = 12
_FAILED: Final = f"{COUNTED} AND coalesce(NOT success, outcome = 'fail')"
_KIND: Final = (
    "iif(category != '', category, iif(outcome = 'fail' AND cause != '', cause, 'other'))"
)


def over_time(index: Index, chosen: Filter) -> dict[str, Any]:
    """The last bars of the period. Each is an hour if that fits, and else a day in UTC."""
    [(first, last)] = index.query(
        "SELECT (SELECT min(time) FROM attempts), (SELECT max(time) FROM attempts)"
    )
    first, last = max(first or 0, chosen.since or 0), min(last or 0, chosen.until or last or 0)
    width = _HOUR_S if last // _HOUR_S - first // _HOUR_S < _MOST_BARS else DAY_S
    bars = range(int(first // width), int(last // width) + 1)[-_MOST_BARS:]
    chosen = replace(chosen, since=max(first, bars.start * width))
    table, values = chosen.tally() if width == DAY_S else chosen.single()
    bar = "day" if width == DAY_S else f"CAST(time / {_HOUR_S} AS INT)"
    found = index.query(
        f"SELECT task, {_KIND}, {bar}, min(instruction), sum(n) FROM ({table}) WHERE {_FAILED} "
        "GROUP BY 1, 2, 3",
        values,
    )
    names: dict[str, str] = {}
    lines: dict[tuple[str, str], list[int]] = collections.defaultdict(lambda: [0] * len(bars))
    for task, kind, place, instruction, failures in found:
        if place in bars:  # One may have been recorded since the bars were chosen.
            lines[names.setdefault(task, instruction), kind][place - bars.start] += failures
    worst = sorted(lines.items(), key=lambda line: -sum(line[1]))
    return {
        "from": bars.start * width,
        "bar_s": width,
        "lines": [{"task": t, "kind": k, "counts": n} for (t, k), n in worst[:_MOST_LINES]],
        "more": max(0, len(worst) - _MOST_LINES),
    }
