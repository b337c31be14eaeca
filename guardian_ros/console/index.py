"""A recording's files as tables. They are kept in the cache, and can always be made again."""

import contextlib
import functools
import hashlib
import json
import logging
import sqlite3
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Final

from guardian_ros.console.suggestions import Suggestion
from guardian_ros.core.cache import cache_root
from guardian_ros.core.errors import InputError
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Fault, Outcome
from guardian_ros.episodes import retention
from guardian_ros.episodes.label_log import LABELS, label_of
from guardian_ros.episodes.readers.folder import INDEX
from guardian_ros.episodes.rows import MAX_ROW_BYTES, Row, label, text
from guardian_ros.episodes.sample import is_demonstration, sample_rank, verdict_in
from guardian_ros.judges.instructions import wording
from guardian_ros.outputs.recorder import SHADOWED, UNJUDGED

DAY_S: Final = 86_400
TALLIED: Final = """day, task, cameras, outcome, advice, cause, judge, is_step, has_evidence,
    is_demonstration, sampled, success, picked, withdrawn, category, shadow, shadow_judge"""
WAITING: Final = """has_evidence AND is_step AND (success IS NULL OR picked AND sampled)
    AND NOT (is_demonstration AND withdrawn)"""
LABELLED: Final = "has_evidence AND is_step AND success IS NOT NULL"

_FILES: Final = (INDEX, UNJUDGED, LABELS, SHADOWED)
_SLOW_BYTES: Final = 10**8
_KEY: Final = TALLIED.replace("success", "coalesce(success, -1)")
_ADD, _TAKE = (
    "INSERT INTO tally VALUES ("
    + "".join(f"{row}.{name.strip()}, " for name in [*TALLIED.split(","), "instruction"])
    + f"{n}) ON CONFLICT ({_KEY}) DO UPDATE SET n = n + {n};"
    for row, n in (("new", 1), ("old", -1))
)
_SCHEMA: Final = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA journal_size_limit = 10000000;
CREATE TABLE IF NOT EXISTS attempts (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE, file, start, time, day, task, instruction, cameras,
    outcome, advice, cause, p_success, doubt, judge, own_success, success, is_step, has_evidence,
    is_demonstration, sample_rank, sampled, attempt_id, episode_id, ids,
    label, picked DEFAULT 0, withdrawn DEFAULT 0, category DEFAULT '',
    shadow DEFAULT '', shadow_judge DEFAULT '', shadow_verdict
);
CREATE INDEX IF NOT EXISTS by_time
    ON attempts (time, task, outcome, success, is_demonstration, withdrawn, shadow, ids);
CREATE INDEX IF NOT EXISTS by_doubt ON attempts (doubt) WHERE {WAITING} AND NOT sampled;
CREATE INDEX IF NOT EXISTS by_rank ON attempts (sample_rank) WHERE {WAITING} AND sampled;
CREATE INDEX IF NOT EXISTS labelled ON attempts (is_demonstration) WHERE {LABELLED};
CREATE TABLE IF NOT EXISTS tally ({TALLIED}, instruction, n);
CREATE UNIQUE INDEX IF NOT EXISTS by_kind ON tally ({_KEY});
CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON attempts BEGIN {_ADD} END;
CREATE TRIGGER IF NOT EXISTS changed AFTER UPDATE ON attempts BEGIN {_TAKE} {_ADD} END;
CREATE TABLE IF NOT EXISTS bookmarks (file TEXT PRIMARY KEY, end, last_line, broken, inode);
CREATE TEMP TABLE suggestions (id TEXT PRIMARY KEY, suggested, suggestion);
"""

_log = logging.getLogger(__name__)


class Index:
    """Follows the files as they grow. Any thread may use it, and several consoles may share it.

    `attempts` has a row for each verdict. `sample_rank` orders the random sample, and is NULL
    outside it. `tally` counts a day's attempts of each kind, as `n`, so no page reads them all.

    Args:
        suggestions: By episode id. They take the place of the node's own.
    """

    def __init__(self, folder: Path, suggestions: Iterable[tuple[str, Suggestion]] = ()) -> None:
        self.folder = folder.resolve()
        self._lock, self._seen = threading.Lock(), object()
        digest = hashlib.sha256(bytes(self.folder) + _SCHEMA.encode()).hexdigest()[:16]
        path = cache_root(Settings()) / "recordings" / f"{digest}.sqlite"
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._tables = _connect(path)
        except sqlite3.DatabaseError:
            for damaged in path.parent.glob(f"{path.name}*"):
                damaged.unlink()
            self._tables = _connect(path)
        with self._tables:
            given = ((name, one.success, json.dumps(vars(one))) for name, one in suggestions)
            self._tables.executemany("INSERT OR IGNORE INTO suggestions VALUES (?, ?, ?)", given)

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[sqlite3.Row]:
        """The result, once the tables have caught up with the files."""
        with self._lock:
            # Labels are measured first, so that none is read before its attempt.
            marks = {name: _mark(self.folder / name) for name in (retention.NOTE, *_FILES[::-1])}
            if marks != self._seen:
                with self._tables:
                    self._tables.execute("BEGIN IMMEDIATE")
                    self._catch_up(marks)
                self._seen = marks
            return self._tables.execute(sql, values).fetchall()

    def attempt(self, name: str) -> sqlite3.Row:
        found = self.query(
            "SELECT * FROM attempts LEFT JOIN suggestions USING (id) WHERE id = ?", [name]
        )
        if not found:
            raise InputError(f"The recording has no attempt '{name:.80}'.")
        return found[0]

    def row_of(self, attempt: sqlite3.Row) -> Row:
        """All that its file says of an attempt."""
        with (self.folder / attempt["file"]).open("rb") as file:
            file.seek(attempt["start"])
            with contextlib.suppress(ValueError, AttributeError):
                if text(row := json.loads(file.readline(MAX_ROW_BYTES)), "id") == attempt["id"]:
                    return row
        with self._lock, self._tables:
            self._forget()
        raise InputError(f"{attempt['file']} was rewritten, so it is being read again.")

    def _forget(self) -> None:
        self._seen = object()
        for table in ("attempts", "tally", "bookmarks"):
            self._tables.execute(f"DELETE FROM {table}")

    def _catch_up(self, marks: dict[str, tuple[int, ...]]) -> None:
        if not all(self._follow(name, *marks[name][:2]) for name in _FILES):
            self._forget()
            for name in _FILES:
                self._follow(name, *marks[name][:2])
        mark = (retention.NOTE, cleared := retention.cleared_bytes(self.folder))
        known = self._tables.execute("SELECT 1 FROM bookmarks WHERE file = ? AND end = ?", mark)
        if cleared and not known.fetchall():
            self._tables.execute(
                "UPDATE attempts SET has_evidence = 0, cameras = '[]' WHERE has_evidence AND "
                "start < ? AND success IS NULL AND label IS NULL AND NOT is_demonstration",
                [cleared],
            )
            self._tables.execute("REPLACE INTO bookmarks (file, end) VALUES (?, ?)", mark)

    def _follow(self, name: str, size: int, inode: int) -> bool:
        """Read what is new in a file. False if it was replaced or moved away."""
        marked = self._tables.execute("SELECT * FROM bookmarks WHERE file = ?", [name]).fetchone()
        _, end, last, broken, before = marked or (name, 0, b"", 0, inode)
        if not size or inode != before:
            return not end
        if size - end > _SLOW_BYTES:
            _log.info("Reading %d MB of %s. This is done only once.", (size - end) // 10**6, name)
        with (self.folder / name).open("rb") as file:
            file.seek(end - len(last))
            if file.read(len(last)) != last:
                return False
            while end < size and (line := file.readline(MAX_ROW_BYTES)):
                try:
                    if line.strip():
                        self._add(name, end, json.loads(line))
                except (ValueError, TypeError, AttributeError, KeyError, RecursionError):
                    if not line.endswith(b"\n") and len(line) < MAX_ROW_BYTES:
                        break  # It is still being written.
                    broken += 1
                end, last = end + len(line), line
        if end and (not marked or end != marked["end"]):
            mark = (name, end, last, broken, inode)
            self._tables.execute("REPLACE INTO bookmarks VALUES (?, ?, ?, ?, ?)", mark)
        return True

    def _add(self, file: str, start: int, row: Row) -> None:
        if file == LABELS:
            given = label_of(row)
            self._tables.execute(
                "UPDATE attempts SET success = coalesce(:success, own_success), label = :label, "
                "picked = :picked, withdrawn = :success IS NULL, category = :category "
                "WHERE id = :id",
                vars(given) | {"label": json.dumps(vars(given))},
            )
        elif file == SHADOWED:
            verdict = verdict_in(row)
            self._tables.execute(
                "UPDATE attempts SET shadow = ?1, shadow_judge = ?2, shadow_verdict = "
                "iif(outcome = ?1, NULL, ?3), doubt = iif(outcome = ?1, doubt, 3) WHERE id = ?4",
                (
                    text(verdict, "outcome"),
                    text(row, "folder"),
                    json.dumps(verdict),
                    text(row, "id"),
                ),
            )
        elif columns := _columns(file, start, row):
            self._tables.execute(_insertion(tuple(columns)), [*columns.values()])


def _connect(path: Path) -> sqlite3.Connection:
    tables = sqlite3.connect(path, timeout=3600, check_same_thread=False)
    tables.row_factory = sqlite3.Row
    tables.executescript(_SCHEMA)
    return tables


def _mark(path: Path) -> tuple[int, ...]:
    with contextlib.suppress(FileNotFoundError):
        found = path.stat()
        return found.st_size, found.st_ino % 2**63, found.st_mtime_ns
    return 0, 0, 0


def _columns(file: str, start: int, row: Row) -> dict[str, Any] | None:
    """None for a demonstration that was discarded."""
    name, verdict = text(row, "id", required=True), verdict_in(row)
    shown = is_demonstration(row)
    if shown and (file == UNJUDGED or verdict.get("fault") == Fault.ABORTED):
        return None
    instruction = text(row, "instruction") or text(verdict, "subtask") or text(verdict, "task")
    is_step = "plan" not in (row.get("kind"), verdict.get("kind"))
    rank = sample_rank(name, row) if is_step and file == INDEX else None
    said = {k: text(verdict, k) for k in ("outcome", "advice", "judge", "attempt_id", "episode_id")}
    chance = None if verdict.get("p_success") is None else float(verdict["p_success"])
    decided, time = said["outcome"] in (Outcome.PASS, Outcome.FAIL), retention.time_in(name)
    return said | {
        "id": name,
        "file": file,
        "start": start,
        "time": time,
        "day": -1 if time is None else int(time // DAY_S),
        "task": task_of(instruction),
        "instruction": instruction,
        "cameras": json.dumps(list(row.get("views") or ())),
        "cause": text(verdict, "category") or text(verdict, "fault"),
        "p_success": chance,
        "doubt": 1 - 2 * abs((0.75 if chance is None else chance) - 0.5) if decided else 2,
        **dict.fromkeys(("own_success", "success"), label(row, "success")),
        "is_step": is_step,
        "has_evidence": file == INDEX,
        "is_demonstration": shown,
        "sample_rank": rank,
        "sampled": rank is not None,
        "ids": f"{name} {said['attempt_id']} {said['episode_id']}".lower(),
    }


@functools.cache
def _insertion(names: tuple[str, ...]) -> str:
    """A row whose id is used again takes the earlier one's place, and keeps its label."""
    new = ", ".join(f"{name} = excluded.{name}" for name in names if name != "success")
    return f"""INSERT INTO attempts ({", ".join(names)}) VALUES ({", ".join("?" * len(names))})
        ON CONFLICT (id) DO UPDATE
        SET {new}, success = iif(label IS NULL OR withdrawn, excluded.success, success)"""


@functools.lru_cache(1024)
def task_of(instruction: str) -> str:
    """What all wordings of a task share."""
    return " ".join(wording(instruction))
