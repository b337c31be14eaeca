"""What to label next, and saving a label."""

import json
import threading
from typing import Any, Final, Literal

from cachetools import TTLCache

from guardian_ros.console.index import Index
from guardian_ros.core.errors import InputError
from guardian_ros.episodes.label_log import Label, add_label

Queue = Literal["doubtful", "sample"]

_LISTED: Final = 200
_HELD_S: Final = 300
_MOST_HELD: Final = 10_000
_UNLABELLED: Final = """FROM attempts WHERE has_evidence AND is_step
    AND (success IS NULL OR picked AND sample_rank IS NOT NULL)
    AND NOT (is_demonstration AND withdrawn)"""
_DOUBT: Final = """CASE
    WHEN outcome = CASE suggested WHEN 1 THEN 'fail' WHEN 0 THEN 'pass' END THEN 3
    WHEN outcome NOT IN ('pass', 'fail') THEN 2
    ELSE 1 - 2 * abs(coalesce(p_success, 0.75) - 0.5) END"""
_QUEUES: Final = {
    "doubtful": ("sample_rank IS NULL", f"{_DOUBT} DESC, number DESC"),
    "sample": ("sample_rank IS NOT NULL", "sample_rank"),  # So that any part of it is random too.
}


class Reviewers:
    """Keeps an attempt for the window that was given it, for a few minutes."""

    def __init__(self) -> None:
        self._held: TTLCache[str, str] = TTLCache(_MOST_HELD, _HELD_S)
        self._lock = threading.Lock()

    def share(self, ids: list[str], window: str, count: int) -> list[str]:
        """The first `count` that no other window holds. Those that it held before are let go."""
        with self._lock:
            for name in [name for name, holder in self._held.items() if holder == window]:
                self._held.pop(name, None)
            free = [name for name in ids if name not in self._held][:count]
            self._held.update(dict.fromkeys(free, window))
        return free


def waiting(index: Index, queue: Queue) -> dict[str, Any]:
    """The first ids of a queue, and the length of each queue."""
    where, order = _QUEUES[queue]
    found = index.query(f"SELECT id {_UNLABELLED} AND {where} ORDER BY {order} LIMIT {_LISTED}")
    [(count, sampled)] = index.query(f"SELECT count(*), count(sample_rank) {_UNLABELLED}")
    return {"ids": [row["id"] for row in found], "doubtful": count - sampled, "sample": sampled}


def give(index: Index, label: Label, replacing: str = "") -> dict[str, Any]:
    """Save `label`. Returns it with the one before, which is what undoing it restores."""
    attempt = index.attempt(label.id)
    if not attempt["has_evidence"]:
        raise InputError("This attempt has no frames or signals, so it cannot be labelled.")
    add_label(index.folder, label, replacing=replacing)
    return {"label": vars(label), "previous": json.loads(attempt["label"] or "null")}
