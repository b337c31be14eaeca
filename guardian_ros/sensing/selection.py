"""Choosing the frames at the start and at the end of an attempt."""

from collections.abc import Mapping, Sequence
from typing import Final

from guardian_ros.core.errors import Undecided
from guardian_ros.core.settings import Settings
from guardian_ros.sensing.buffer import CameraBuffer
from guardian_ros.sensing.stamps import NS, Frame, Moment

OPTIONAL_GRACE_S: Final = 0.2
"""How long an optional camera is waited for, once the others have their frames."""


class FrameSelector:
    """Each camera's frame for one moment.

    Attributes:
        settled: Whether the choice is final.
        fault: Once settled, why the frames are not enough.
    """

    what: str

    def __init__(self, feeds: Sequence[CameraBuffer], moment: Moment, settings: Settings) -> None:
        self.moment = moment
        self.frames: dict[str, Frame] = {}
        self.settled = False
        self.fault: Undecided | None = None
        self._feeds = feeds
        self._max_age_s = settings.max_frame_age_s

    @property
    def lacking(self) -> list[CameraBuffer]:
        """The cameras without whose frames there can be no verdict."""
        absent = [feed for feed in self._feeds if feed.camera.name not in self.frames]
        return [feed for feed in absent if feed.camera.required] or ([] if self.frames else absent)

    def fault_of(self, feed: CameraBuffer) -> Undecided:
        return feed.fault(self.moment, self.what, self._max_age_s)

    def _offer(self, feed: CameraBuffer, frame: Frame | None) -> None:
        if frame and abs(frame.stamp - self.moment.ros) <= self._max_age_s * NS:
            self.frames[feed.camera.name] = frame

    def _settle(self) -> None:
        self.settled = True
        if lacking := self.lacking:
            self.fault = self.fault_of(lacking[0])


class Start(FrameSelector):
    """The newest frames at or before a moment. They may still be on their way at that moment.

    Args:
        wait_s: For a planner that holds still until it is answered: for this long, the moment
            moves on until every camera has a fresh frame.
    """

    what = "the start"

    def __init__(
        self, feeds: Sequence[CameraBuffer], moment: Moment, settings: Settings, wait_s: float = 0.0
    ) -> None:
        super().__init__(feeds, moment, settings)
        self.waiting = wait_s > 0
        self._began = moment.steady
        self._wait_s = wait_s

    def update(self, now: Moment) -> None:
        if self.settled:
            return
        if self.waiting:
            self.moment, self.frames = now, {}
        for feed in self._feeds:
            self._offer(feed, feed.at_or_before(self.moment))
        if self.waiting:
            self.waiting = bool(self.lacking) and now.steady - self._began < self._wait_s
            if self.lacking and not self.waiting:
                self._settle()
        elif all(self._passed(feed, now) for feed in self._feeds):
            self._settle()

    def _passed(self, feed: CameraBuffer, now: Moment) -> bool:
        """Whether no better frame is to be expected from `feed`."""
        needed = feed.camera.required or not self.frames
        patience_s = self._max_age_s if needed else OPTIONAL_GRACE_S
        later = feed.at_or_after(self.moment) is not None
        return later or now.steady - self.moment.steady > patience_s


class End(FrameSelector):
    """The first frames at or after a moment plus `settle_s`, for the cameras in `starts`."""

    what = "the end"

    def __init__(
        self,
        feeds: Sequence[CameraBuffer],
        moment: Moment,
        settings: Settings,
        starts: Mapping[str, Frame],
    ) -> None:
        settled = Moment(moment.ros + round(settings.settle_s * NS), moment.steady)
        super().__init__([f for f in feeds if f.camera.name in starts], settled, settings)
        self._starts = starts
        self._enough_since: float | None = None

    def update(self, now: Moment) -> None:
        if self.settled:
            return
        for feed in self._feeds:
            if (name := feed.camera.name) not in self.frames:
                self._offer(feed, feed.at_or_after(self.moment, other_than=self._starts[name]))
        if self.lacking:
            if now.ros - self.moment.ros > self._max_age_s * NS:
                self._settle()
            return
        if self._enough_since is None:
            self._enough_since = now.steady
        everyone = len(self.frames) == len(self._feeds)
        if everyone or now.steady - self._enough_since >= OPTIONAL_GRACE_S:
            self._settle()

    def silence(self, now: Moment) -> Undecided | None:
        """The fault of a needed camera that has gone quiet. It holds while ROS time is paused."""
        quiet = (feed for feed in self.lacking if now.steady - feed.heard > self._max_age_s)
        return next(map(self.fault_of, quiet), None)
