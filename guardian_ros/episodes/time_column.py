"""Which column of a signal's file holds the time, and in what unit."""

import contextlib
import math
import re
from collections.abc import Sequence
from datetime import datetime, timezone
from typing import Final

import numpy as np

from guardian_ros.core.errors import InputError
from guardian_ros.core.timeline.signal import Numbers

_UNITS: Final = {
    "ms|msecs?|millis|milliseconds?": 1e3,
    "[uµμ]s|usecs?|micros|microseconds?": 1e6,
    "ns|nsecs?|nanos|nanosecs?|nanoseconds?": 1e9,
    "mins?|minutes?": 1 / 60,
    "s|secs?|seconds?": 1.0,
}
_TIME: Final = re.compile(r"\b(time|times|timestamp|stamp|datetime|elapsed|secs?|seconds)\b")
_COUNTER: Final = re.compile(
    r"|unnamed 0|level 0|index|idx|i|n|no|nr|id|row|count|counter"
    r"|(field )?(header )?seq|(sample|frame|step|row)( (no|nr|number|index|id))?"
)
_HEADER_FIELD: Final = re.compile(r"\bheader (seq|stamp|frame id)\b")
_CLOCK: Final = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:\.\d*)?)")
_DATE: Final = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)(\.\d+)?(Z|[+-]\d\d:\d\d)?")
_LATEST_S: Final = 1e11  # Since 1970. A larger stamp is in a smaller unit.


def seconds_of(cell: str) -> float:
    """A number, a time such as 1:02.5, or an ISO date and time. NaN if it is none of them."""
    typed = cell.strip().replace(",", ".").replace("\u2212", "-")
    with contextlib.suppress(ValueError):
        if clock := _CLOCK.fullmatch(typed):
            return 3600 * float(clock[1] or 0) + 60 * float(clock[2]) + float(clock[3])
        if date := _DATE.fullmatch(typed):
            whole = datetime.fromisoformat(date[1] + (date[3] or "").replace("Z", "+00:00"))
            whole = whole.replace(tzinfo=whole.tzinfo or timezone.utc)
            return whole.timestamp() + float(date[2] or 0)
        return float(typed.removesuffix("s"))
    return math.nan


def names_time(name: str) -> bool:
    return _words(name) == "t" or bool(_TIME.search(_words(name)))


def is_counter(name: str) -> bool:
    """Whether it sounds as if it only numbers the rows."""
    return bool(_COUNTER.fullmatch(_words(name)))


def is_header_field(name: str) -> bool:
    """Whether it is of a ROS message's header, and so no measurement."""
    return bool(_HEADER_FIELD.search(_words(name)))


def time_column(names: Sequence[str]) -> int:
    """The first, unless that is not named as a time and another is."""
    if names_time(names[0]) or unit_of(names[0]):
        return 0
    counted = is_counter(names[0])
    timed = (
        n
        for n, name in enumerate(names)
        if _TIME.match(_words(name))
        or (counted and (names_time(name) or _words(name).startswith("t ") or _is_unit(name)))
    )
    return next(timed, 0)


def unit_of(name: str) -> float | None:
    """How many of the unit in the name make a second."""
    words = _words(name).split()
    return next((n for units, n in _UNITS.items() for w in words if re.fullmatch(units, w)), None)


def in_seconds(name: str, values: Numbers) -> Numbers:
    """Raises `InputError` if the column only counts the rows."""
    whole = bool((values == values.round()).all())
    if is_counter(name) and whole:
        raise InputError(
            f"The column '{name}' counts the rows, and no other holds the time. Add a column "
            "'time_s', in seconds."
        )
    unit = unit_of(name) or (1e9 if name == "%time" and whole else 1.0)  # As `rostopic` writes it.
    while values[-1] / unit > _LATEST_S:
        unit *= 1e3
    return np.asarray(values / unit)


def _is_unit(name: str) -> bool:
    return " " not in _words(name) and unit_of(name) is not None


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
