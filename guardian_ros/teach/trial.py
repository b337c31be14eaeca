"""A judge's verdicts on what it did not learn from. Every method hands these to the one test."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Final

from guardian_ros.episodes import Episode
from guardian_ros.teach.lesson import Kind

ALL: Final = ""
"""The key of the trial of a judge that learns all instructions together."""
FILE: Final = "validation.json"
VERSION: Final = 2


@dataclass(frozen=True)
class Tried:
    """One verdict.

    Attributes:
        id: That of the episode, or of the one that it was made from.
        key: Tells the episode from every other, also in another judge.
    """

    kind: Kind
    id: str
    key: str
    outcome: str

    @classmethod
    def of(cls, episode: Episode, key: str, outcome: str) -> Tried:
        return cls("success" if episode.success else "failure", episode.id, key, outcome)

    @property
    def recorded(self) -> bool:
        return self.kind in ("success", "failure")

    @property
    def right(self) -> bool:
        """UNKNOWN never is."""
        return self.outcome == ("pass" if self.kind == "success" else "fail")


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One task's verdicts, and what its method has to say. See `TaughtTask`.

    Attributes:
        suspects: Each has an `id`, a `source` and a `reason`.
    """

    instruction: str
    demonstrations: int
    tried: Sequence[Tried]
    watched_from: int = 0
    suspects: Sequence[dict[str, str]] = ()
    uncaught: Sequence[str] = ()
    notes: Sequence[str] = ()
    objections: Sequence[str] = ()
    requests: Sequence[str] = ()

    def save(self, folder: Path) -> None:
        text = json.dumps({"version": VERSION, **asdict(self)})
        (folder / FILE).write_text(f"{text}\n", encoding="utf-8")

    @classmethod
    def open(cls, folder: Path) -> Trial | None:
        """None if another release tested the task. The manifest has checked the file."""
        fields = json.loads((folder / FILE).read_bytes())
        if fields.pop("version", 1) != VERSION:
            return None
        return cls(**fields | {"tried": [Tried(**one) for one in fields["tried"]]})
