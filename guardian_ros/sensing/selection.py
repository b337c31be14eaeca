"""Choosing the frames and signal samples at the start and at the end of an attempt."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Final

from guardian_ros.core.errors import Undecided
from guardian_ros.core.settings import Settings
from guardian_ros.sensing.buffer import Buffer
from guardian_ros.sensing.stamps import NS, Moment, Stamped

OPTIONAL_GRACE_S: Final = 0.2
"""How long an optional camera is waited for, once the others have their frames."""

IN_FLIGHT_S: Final = 0.25
"""How long a planner that holds still is kept waiting for frames that are on their way."""

RESEND_S: Final = 1.0
"""A STARTED event that is repeated any later than this begins its attempt again."""


def is_resent(first: Moment, again: Moment) -> bool:
    return abs(again.steady - first.steady) <= RESEND_S


class FrameSelector(ABC):
    """Each camera's frame, or each signal's sample, for one moment.

    Attributes:
        settled: Whether the choice is final.
        chosen: Each sensor's sample, by its name.
        fault: Once settled, why the frames are not enough.
    """

    what: str

    def __init__(self, buffers: Sequence[Buffer[Any]], moment: Moment, settings: Settings) -> None:
        self.moment = moment
        self.chosen: dict[str, Stamped[Any]] = {}
        self.settled = False
        self.fault: Undecided | None = None
        self._buffers = buffers
        self._max_age_s = settings.max_frame_age_s
        # Even if all are optional, one camera is needed or, in a cell that has none, one signal.
        self._needs_one = not settings.cameras or any(b.source.kind == "camera" for b in buffers)

    @property
    def lacking(self) -> list[Buffer[Any]]:
        """The cameras without whose frames there can be no verdict."""
        absent = [buffer for buffer in self._buffers if buffer.source.name not in self.chosen]
        return [buffer for buffer in absent if buffer.source.required] or (
            absent if self._needs_one and not self.chosen else []
        )

    @abstractmethod
    def update(self, now: Moment) -> None:
        """Look at what has arrived, and settle if nothing better is to be expected."""

    def fault_of(self, buffer: Buffer[Any]) -> Undecided:
        return buffer.fault(self.moment, self.what, self._max_age_s)

    def _offer(self, buffer: Buffer[Any], frame: Stamped[Any] | None) -> None:
        if frame and abs(frame.taken - self.moment.ros) <= self._max_age_s * NS:
            self.chosen[buffer.source.name] = frame

    def _settle(self) -> None:
        self.settled = True
        if lacking := self.lacking:
            self.fault = self.fault_of(lacking[0])


class StartSelector(FrameSelector):
    """The newest frames at or before a moment. They may still be on their way at that moment.

    Args:
        wait_s: For a planner that holds still until it is answered: for this long, the moment
            moves on until every camera has a fresh frame. It is answered once this is settled, so
            a frame that shows it moving is never the start, whatever the stamps say.
    """

    what = "the start"

    def __init__(
        self,
        buffers: Sequence[Buffer[Any]],
        moment: Moment,
        settings: Settings,
        wait_s: float = 0.0,
    ) -> None:
        super().__init__(buffers, moment, settings)
        self._waiting = wait_s > 0
        self._patience_s = min(self._max_age_s, IN_FLIGHT_S) if wait_s else self._max_age_s
        self._began = moment.steady
        self._wait_s = wait_s

    def again(self) -> None:
        """Choose anew, at the next update's moment."""
        self.settled, self._waiting = False, True

    def update(self, now: Moment) -> None:
        if self.settled:
            return
        if self._waiting:
            self.moment, self.chosen = now, {}
        for buffer in self._buffers:
            self._offer(buffer, buffer.at_or_before(self.moment))
        if self._waiting:
            self._waiting = bool(self.lacking) and now.steady - self._began < self._wait_s
            if self.lacking and not self._waiting:
                self._settle()
        if not self._waiting and all(self._passed(buffer, now) for buffer in self._buffers):
            self._settle()

    def _passed(self, buffer: Buffer[Any], now: Moment) -> bool:
        """Whether no better frame is to be expected from `buffer`."""
        needed = buffer.source.required or (self._needs_one and not self.chosen)
        patience_s = self._patience_s if needed else OPTIONAL_GRACE_S
        later = buffer.at_or_after(self.moment) is not None
        return later or now.steady - self.moment.steady > patience_s


class EndSelector(FrameSelector):
    """The first frames at or after a moment plus `settle_s`, for the cameras in `starts`.

    While a camera repeats a still scene, its next new frame is waited for, as proof of life.
    """

    what = "the end"

    def __init__(
        self,
        buffers: Sequence[Buffer[Any]],
        moment: Moment,
        settings: Settings,
        starts: Mapping[str, Stamped[Any]],
    ) -> None:
        settled = Moment(moment.ros + round(settings.settle_s * NS), moment.steady)
        super().__init__([f for f in buffers if f.source.name in starts], settled, settings)
        self._starts = starts
        self._still: set[str] = set()
        self._enough_since: float | None = None

    def update(self, now: Moment) -> None:
        if self.settled:
            return
        for buffer in self._buffers:
            if (name := buffer.source.name) not in self.chosen:
                self._choose(buffer, name)
        if self.lacking:
            late = now.ros - self.moment.ros > self._max_age_s * NS
            still = all(buffer.may_be_still(now, self._max_age_s) for buffer in self.lacking)
            if late and not still:
                self._settle()
            return
        if self._enough_since is None:
            self._enough_since = now.steady
        everyone = len(self.chosen) == len(self._buffers)
        if everyone or now.steady - self._enough_since >= OPTIONAL_GRACE_S:
            self._settle()

    def _choose(self, buffer: Buffer[Any], name: str) -> None:
        if name not in self._still:
            self._offer(buffer, buffer.at_or_after(self.moment, self._starts[name]))
            if name in self.chosen and self.chosen[name].repeat:
                self._still.add(name)
                del self.chosen[name]
        if name in self._still:
            later = (sample for sample in buffer.samples if sample.since(self.moment) >= 0)
            if new := next((sample for sample in later if not sample.repeat), None):
                self.chosen[name] = new

    def silence(self, now: Moment) -> Undecided | None:
        """The fault of a needed camera that has gone quiet. It holds while ROS time is paused."""
        quiet = (
            buffer
            for buffer in self.lacking
            if now.steady - buffer.heard > self._max_age_s
            or buffer.may_be_still(now, self._max_age_s)
        )
        return next(map(self.fault_of, quiet), None)
