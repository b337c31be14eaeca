"""Answers kept on disk, so that a run resumes where it stopped and a rerun costs nothing."""

import contextlib
import dataclasses
import hashlib
import inspect
import json
import sqlite3
import threading
import uuid
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from guardian_ros.core.errors import SetupError
from guardian_ros.core.verdict import Judgement, Outcome, Reference, Region
from guardian_ros.judges.base import Judge

_FILE: Final = "answers-v2.sqlite"


@dataclass(frozen=True)
class TimedJudgement:
    """A judgement and what it cost when it was first made.

    Attributes:
        outcome_s: Seconds until the outcome was known.
        explained: Whether the judge was left to finish its category and reasoning.
    """

    judgement: Judgement
    outcome_s: float
    explained: bool
    cached: bool = False


def code_digest(judge: Judge) -> str:
    """Differs whenever this package's source does, or the file of any class in `judge`."""
    try:
        own = {Path(inspect.getfile(kind)) for kind in _classes(judge)}
        files = sorted(own | {*Path(__file__).parents[1].rglob("*.py")})
        return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    except (OSError, TypeError):  # Typed at a prompt, so nothing shows that it is the same later.
        return uuid.uuid4().hex


def _classes(judge: Judge) -> Iterator[type]:
    yield from (kind for kind in type(judge).__mro__ if issubclass(kind, Judge))
    for part in vars(judge).values():
        if isinstance(part, Judge):
            yield from _classes(part)


class AnswerCache:
    """Answers by key. Threads and processes may share one; each answer is committed at once.

    An answer that was damaged on the disk is not found, so it is asked again.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._path = folder / _FILE
        self._lock = threading.Lock()
        with self._guarded():
            self._db = sqlite3.connect(
                self._path, timeout=60, isolation_level=None, check_same_thread=False
            )
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, answer BLOB, crc INT)"
            )

    def get(self, key: str) -> TimedJudgement | None:
        with self._guarded():
            query = "SELECT CAST(answer AS BLOB), crc FROM answers WHERE key = ?"
            row = self._db.execute(query, (key,)).fetchone()
        if row is None or row[1] != zlib.crc32(key.encode() + (row[0] or b"")):
            return None
        stored = json.loads(row[0])
        fields = stored["judgement"]
        fields["outcome"] = Outcome(fields["outcome"])
        fields["evidence"] = tuple(Region(**region) for region in fields["evidence"])
        for name in ("reference", "counterexample"):
            if shown := fields.get(name):
                fields[name] = Reference(**shown | {"region": Region(**shown["region"])})
        return TimedJudgement(
            Judgement(**fields), stored["outcome_s"], stored["explained"], cached=True
        )

    def put(self, key: str, answer: TimedJudgement) -> None:
        stored = json.dumps(dataclasses.asdict(answer)).encode()
        row = (key, stored, zlib.crc32(key.encode() + stored))
        with self._guarded():
            self._db.execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", row)

    def close(self) -> None:
        with self._guarded():
            self._db.close()

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            raise SetupError(
                f"Cannot use the cache {self._path}: {error}. Delete it, or set --cache-dir."
            ) from error
