"""One signal's recent samples. Several publishers may each give some of its channels."""

import array
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, TypeAlias

from guardian_ros.core.errors import Undecided
from guardian_ros.core.settings import SignalSource
from guardian_ros.core.timeline.signal import MAX_CHANNELS
from guardian_ros.core.verdict import Fault
from guardian_ros.sensing.buffer import Buffer
from guardian_ros.sensing.signals.messages import JOINT_FIELDS, Reading
from guardian_ros.sensing.stamps import MAX_AHEAD_S, NS, Moment, Stamped

Row: TypeAlias = "array.array[float]"

MAX_BUFFERED: Final = 4096
"""Samples. At 1 kHz, an event's stamp may be four seconds old."""

FLICKER_S: Final = 0.15
"""No joint goes to zero and back in this time."""
DOUBLED: Final = (
    "It keeps jumping to zero and back, so a second node, such as joint_state_publisher, probably "
    "publishes the same joints. Stop that node."
)

_FLICKERS_APART_S: Final = 3.0
_FLICKER_RAD: Final = 0.05
_MOST_LAYOUTS: Final = 16


@dataclass
class _Layout:
    """Where the values of messages with one list of channels go, and when one last came.

    Attributes:
        positions: Those of `places` that are joints' positions.
        zero_since: When they all jumped to exactly zero, if they are still there.
    """

    places: list[tuple[int, int]]
    positions: list[tuple[int, int]]
    heard: float = 0.0
    zero_since: float | None = None


class SignalBuffer(Buffer[Row]):
    """Each sample is the latest value of every channel, found by name.

    Attributes:
        channels: In the order in which they were first seen. Older rows may be shorter.
        count: Samples so far, so that a reader can tell which are new.
        doubled: The steady time at which a second publisher last showed itself.
        has_moved: Whether the first channel has ever changed.
    """

    unit, stale = "sample", Fault.STALE_SIGNAL
    source: SignalSource

    def __init__(self, source: SignalSource, max_age_s: float) -> None:
        super().__init__(source)
        self.channels: list[str] = []
        self.count = 0
        self.has_moved = False
        self.frame_id = ""
        self.doubled = self._flickered = -math.inf
        self._max_age_s = max_age_s
        self._row = array.array("d")
        self._layouts: dict[tuple[str, ...], _Layout] = {}

    def add(self, reading: Reading, now: Moment) -> None:
        channels, values, stamp, self.frame_id = reading
        layout = self._layouts.get(channels) or self._learn(channels)
        if not layout.places:
            return
        self.received += 1
        self.problem = self.mismatch = None
        stamp = self.stamps.time(stamp, now) if stamp else now.ros
        if self._jumped_to_zero(layout, values, now):
            return  # It is believed only if the next message agrees.
        if newest := self.newest:
            if stamp < newest.stamp - MAX_AHEAD_S * NS:
                return  # It is older than what is known.
            stamp = max(stamp, newest.stamp)  # Two publishers' stamps are not quite in order.
        self.heard = layout.heard = now.steady
        row, first = self._row, self._row[0]
        for other in self._layouts.values():
            if now.steady - other.heard > self._max_age_s:  # Its publisher has stopped.
                for _, column in other.places:
                    row[column] = math.nan
        for index, column in layout.places:
            row[column] = values[index]
        self.has_moved |= abs(row[0] - first) > 0
        self.samples.append(Stamped(row[:], stamp, now))
        self.count += 1
        if len(self.samples) > 1.25 * MAX_BUFFERED:
            del self.samples[:-MAX_BUFFERED]

    def _jumped_to_zero(self, layout: _Layout, values: Sequence[float], now: Moment) -> bool:
        """It also notes when zeros and real positions take turns, across attempts however short."""
        if any(values[index] for index, _ in layout.positions):
            if layout.zero_since is not None and now.steady - layout.zero_since < FLICKER_S:
                if now.steady - self._flickered < _FLICKERS_APART_S:
                    self.doubled = now.steady
                self._flickered = now.steady
            layout.zero_since = None
            return False
        least = least_jump(self.source)
        far = any(abs(self._row[column]) > least for _, column in layout.positions)
        if far and layout.zero_since is None:
            layout.zero_since = now.steady
            return True
        return False

    def _learn(self, channels: tuple[str, ...]) -> _Layout:
        if len(self._layouts) >= _MOST_LAYOUTS:
            del self._layouts[next(iter(self._layouts))]
        joint, places = self.source.joint, []
        wanted = {joint, *(f"{joint}.{field}" for field in JOINT_FIELDS)}
        for index, name in enumerate(channels):
            if joint and name not in wanted:
                continue
            if name not in self.channels and len(self.channels) < MAX_CHANNELS:
                self.channels.append(name)
                self._row.append(math.nan)
            if name in self.channels:
                places.append((index, self.channels.index(name)))
        positions = [place for place in places if channels[place[0]].endswith(".position")]
        self._layouts[channels] = _Layout(places, positions)
        return self._layouts[channels]

    def _why_silent(self) -> Undecided | None:
        if self.channels or not self._layouts:
            return None
        return missing_joint(self.source.joint, [name for names in self._layouts for name in names])


def least_jump(source: SignalSource) -> float:
    """How far from zero a position must be for a jump there to be more than noise."""
    if source.role == "vacuum":
        return math.inf
    return 0.1 * abs(source.open - source.closed) if source.role else _FLICKER_RAD


def missing_joint(joint: str, channels: list[str]) -> Undecided:
    suffixes = tuple(f".{field}" for field in JOINT_FIELDS)
    names = dict.fromkeys(c.rpartition(".")[0] if c.endswith(suffixes) else c for c in channels)
    what = f"It has no joint '{joint}'" if joint else "Set its `joint`"
    return Undecided(Fault.BAD_SIGNAL, f"{what}. These are there: {', '.join(names)}.")
