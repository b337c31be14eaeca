"""What to label next, and saving a label."""

import json
import threading
from typing import Any, Final, Literal

from cachetools import TTLCache

from guardian_ros.console.index import WAITING, Index
from guardian_ros.core.errors import InputError
from guardian_ros.episodes.label_log import Label, add_label

Queue = Literal["doubtful", "sample"]

_LISTED: Final = 200
_HELD_S: Final = 300
_MOST_HELD: Final = 10_000
_QUEUES: Final = {
    "doubtful": f"by_doubt WHERE {WAITING} AND NOT sampled ORDER BY doubt DESC, number DESC",
    # So that any part of it is random too.
    "sample": f"by_rank WHERE {WAITING} AND sampled ORDER BY sample_rank",
}
_CONTRADICTED: Final = f"""SELECT id FROM suggestions CROSS JOIN attempts USING (id)
    WHERE {WAITING} AND NOT sampled AND outcome = iif(suggested, 'fail', 'pass')"""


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
    found = index.query(f"{_CONTRADICTED} LIMIT {_LISTED}") if queue == "doubtful" else []
    found += index.query(f"SELECT id FROM attempts INDEXED BY {_QUEUES[queue]} LIMIT {_LISTED}")
    [counts] = index.query(
        f"SELECT total(n * (NOT sampled)), total(n * sampled) FROM tally WHERE {WAITING}"
    )
    ids = list(dict.fromkeys(row["id"] for row in found))
    return {"ids": ids, "doubtful": int(counts[0]), "sample": int(counts[1])}


def give(index: Index, label: Label, replacing: str = "") -> dict[str, Any]:
    """Save `label`. Returns it with the one before, which is what undoing it restores."""
    attempt = index.attempt(label.id)
    if not attempt["has_evidence"]:
        raise InputError("This attempt has no frames or signals, so it cannot be labelled.")
    add_label(index.folder, label, replacing=replacing)
    return {"label": vars(label), "previous": json.loads(attempt["label"] or "null")}
