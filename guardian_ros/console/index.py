"""A recording's files as tables. They are on disk, so memory does not grow with the recording."""

import contextlib
import functools
import json
import sqlite3
import threading
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Final

from guardian_ros.console.suggestions import Suggestion, suggestion_in
from guardian_ros.core.errors import InputError
from guardian_ros.core.verdict import Fault
from guardian_ros.episodes.label_log import LABELS, label_of
from guardian_ros.episodes.readers.folder import INDEX
from guardian_ros.episodes.rows import MAX_ROW_BYTES, Row, label, text
from guardian_ros.evaluate.sample import is_demonstration, sample_rank, verdict_in
from guardian_ros.judges.instructions import wording
from guardian_ros.outputs.recorder import UNJUDGED

_SCHEMA: Final = """
CREATE TABLE rows (
    id TEXT PRIMARY KEY, file TEXT, start INT, time REAL, task TEXT, instruction TEXT, cameras TEXT,
    outcome TEXT, advice TEXT, cause TEXT, p_success REAL, judge TEXT, own_success INT,
    is_step INT, has_evidence INT, is_demonstration INT, sample_rank INT,
    attempt_id TEXT, episode_id TEXT
);
CREATE INDEX by_time ON rows (time);
CREATE TABLE labels (id TEXT PRIMARY KEY, success INT, label TEXT, picked INT);
CREATE TABLE suggestions (id TEXT PRIMARY KEY, success INT, suggestion TEXT, given INT);
CREATE TABLE bookmarks (file TEXT PRIMARY KEY, end INT, last_line BLOB, broken INT);
CREATE VIEW attempts AS SELECT
    rows.*, rows.rowid AS number, coalesce(labels.success, own_success) AS success, label,
    coalesce(picked, 0) AS picked, label IS NOT NULL AND labels.success IS NULL AS withdrawn,
    suggestions.success AS suggested, suggestion
FROM rows LEFT JOIN labels USING (id) LEFT JOIN suggestions USING (id);
"""


class Index:
    """Follows the files as they grow. Any thread may use it.

    The view `attempts` has a row for each verdict. `sample_rank` orders the random sample, and is
    NULL outside it.

    Args:
        suggestions: By episode id. They take the place of the node's own.
    """

    def __init__(self, folder: Path, suggestions: Iterable[tuple[str, Suggestion]] = ()) -> None:
        self.folder = folder.resolve()
        self._lock = threading.Lock()
        self._tables = sqlite3.connect("", check_same_thread=False)  # A file that deletes itself.
        self._tables.row_factory = sqlite3.Row
        self._tables.executescript(_SCHEMA)
        with self._tables:
            for name, suggestion in suggestions:
                self._suggest(name, suggestion, given=True)

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[sqlite3.Row]:
        """The result, once the tables have caught up with the files."""
        with self._lock, self._tables:
            if not all(map(self._follow, (INDEX, UNJUDGED, LABELS))):
                for table in ("rows", "labels", "bookmarks", "suggestions WHERE NOT given"):
                    self._tables.execute(f"DELETE FROM {table}")
                for name in (INDEX, UNJUDGED, LABELS):
                    self._follow(name)
            return self._tables.execute(sql, values).fetchall()

    def attempt(self, name: str) -> sqlite3.Row:
        if not (found := self.query("SELECT * FROM attempts WHERE id = ?", [name])):
            raise InputError(f"The recording has no attempt '{name:.80}'.")
        return found[0]

    def row_of(self, attempt: sqlite3.Row) -> Row:
        """All that its file says of an attempt."""
        with (self.folder / attempt["file"]).open("rb") as file:
            file.seek(attempt["start"])
            with contextlib.suppress(ValueError):
                return json.loads(file.readline(MAX_ROW_BYTES))
        raise InputError(f"{attempt['file']} was rewritten. Start the console again.")

    def _follow(self, name: str) -> bool:
        """Read what is new in a file. False if it was replaced or moved away."""
        marked = self._tables.execute("SELECT * FROM bookmarks WHERE file = ?", [name]).fetchone()
        _, end, last, broken = marked or (name, 0, b"", 0)
        if not (self.folder / name).is_file():
            return not end
        with (self.folder / name).open("rb") as file:
            file.seek(end - len(last))
            if file.read(len(last)) != last:
                return False
            while line := file.readline(MAX_ROW_BYTES):
                try:
                    if line.strip():
                        self._add(name, end, json.loads(line))
                except (ValueError, TypeError, AttributeError, KeyError, RecursionError):
                    if not line.endswith(b"\n") and len(line) < MAX_ROW_BYTES:
                        break  # It is still being written.
                    broken += 1
                end, last = end + len(line), line
        if not marked or end != marked["end"]:
            mark = (name, end, last, broken)
            self._tables.execute("REPLACE INTO bookmarks VALUES (?, ?, ?, ?)", mark)
        return True

    def _add(self, file: str, start: int, row: Row) -> None:
        if file == LABELS:
            given = label_of(row)
            values = (given.id, given.success, json.dumps(vars(given)), given.picked)
            self._tables.execute("REPLACE INTO labels VALUES (?, ?, ?, ?)", values)
            return
        name, verdict = text(row, "id", required=True), verdict_in(row)
        shown = is_demonstration(row)
        if shown and (file == UNJUDGED or verdict.get("fault") == Fault.ABORTED):  # Discarded.
            return
        instruction = text(row, "instruction") or text(verdict, "subtask") or text(verdict, "task")
        is_step = "plan" not in (row.get("kind"), verdict.get("kind"))
        p_success = verdict.get("p_success")
        columns = (
            *(name, file, start, _time_in(name), task_of(instruction), instruction),
            json.dumps(list(row.get("views") or ())),
            *(text(verdict, "outcome"), text(verdict, "advice")),
            text(verdict, "category") or text(verdict, "fault"),
            None if p_success is None else float(p_success),
            *(text(verdict, "judge"), label(row, "success"), is_step, file == INDEX, shown),
            sample_rank(name, row) if is_step and file == INDEX else None,
            *(text(verdict, "attempt_id"), text(verdict, "episode_id")),
        )
        self._tables.execute(f"REPLACE INTO rows VALUES ({', '.join('?' * len(columns))})", columns)
        if suggestion := suggestion_in(verdict):
            self._suggest(name, suggestion, given=False)

    def _suggest(self, name: str, suggestion: Suggestion, *, given: bool) -> None:
        self._tables.execute(
            "INSERT OR IGNORE INTO suggestions VALUES (?, ?, ?, ?)",
            (name, suggestion.success, json.dumps(vars(suggestion)), given),
        )


@functools.lru_cache(1024)
def task_of(instruction: str) -> str:
    """What all wordings of a task share."""
    return " ".join(wording(instruction))


def _time_in(name: str) -> float | None:
    """The node's ids begin with the wall clock's time. Its stamps may be a simulation's."""
    with contextlib.suppress(ValueError):
        return datetime.strptime(name[:16], "%Y%m%dT%H%M%S%z").timestamp()
    return None
