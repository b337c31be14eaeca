"""The name of a kind of failure: one of ours, or the user's own, such as `part_on_rim`."""

import difflib
import re
from typing import Final

from guardian_ros.core.errors import InputError
from guardian_ros.core.verdict import CATEGORIES, FAILURE_KINDS

MAX_CATEGORY_CHARS: Final = 64

_MISSPELT: Final = 0.93  # As alike as two names that differ in about one letter.


def as_category(text: str) -> str:
    """One spelling for `Part on rim`, `part-on-rim` and `part_on_rim`."""
    return re.sub(r"[\s_-]+", "_", text.strip().lower())


def checked_category(text: str) -> str:
    """`as_category`, for what a person has just typed.

    Raises:
        InputError: It is too long, or is one of ours misspelt.
    """
    name = as_category(text)
    if len(name) > MAX_CATEGORY_CHARS:
        raise InputError(
            f"The category has {len(name)} characters; the limit is {MAX_CATEGORY_CHARS}."
        )
    known = (*CATEGORIES, *FAILURE_KINDS)
    if name not in known and (ours := difflib.get_close_matches(name, known, 1, _MISSPELT)):
        raise InputError(f"The category '{name}' looks misspelt. Did you mean '{ours[0]}'?")
    return name
