"""A large model's verdicts, which pre-fill the review. Only a person makes a label of one."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from guardian_ros.core.category import checked_category
from guardian_ros.core.errors import InputError
from guardian_ros.core.verdict import Basis, Outcome
from guardian_ros.episodes.rows import Row, text
from guardian_ros.evaluate.verdicts import read_verdicts

_RULES: Final = re.compile(r"the |plan rules|$")
_SMALL: Final = re.compile(r"(goal|head|signals) [0-9a-f]{8}|.*smolvlm", re.IGNORECASE)


@dataclass(frozen=True)
class Suggestion:
    success: bool
    category: str
    reasoning: str
    judge: str


def read_suggestions(evaluation: Path) -> Iterator[tuple[str, Suggestion]]:
    """Each episode's id and verdict, from a folder that `guardian evaluate --out` wrote."""
    for row in read_verdicts(evaluation):
        if not _RULES.match(row["judge"]) and (suggestion := _decided(row, "judged_category")):
            yield row["id"], suggestion


def suggestion_in(verdict: Row) -> Suggestion | None:
    """The node's own verdict, if a large model gave it."""
    judge = text(verdict, "judge")  # The last release's verdicts have no basis.
    if (
        verdict.get("basis") in (Basis.RULES, Basis.GUESS)
        or _RULES.match(judge)
        or _SMALL.match(judge)
    ):
        return None
    return _decided(verdict, "category")


def _decided(row: Row, category: str) -> Suggestion | None:
    if row.get("outcome") not in (Outcome.PASS, Outcome.FAIL):
        return None
    success, how = row["outcome"] == Outcome.PASS, ""
    with contextlib.suppress(InputError):  # No label could have it.
        how = "" if success else checked_category(text(row, category))
    return Suggestion(success, how, text(row, "reasoning"), text(row, "judge"))
