"""One camera's frames of one attempt in a bag, chosen by the node's own selectors."""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Final

from guardian_ros.core.errors import InputError, Undecided
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.settings import Camera, Settings
from guardian_ros.core.timeline import Frame, StoredFrames
from guardian_ros.core.verdict import Fault
from guardian_ros.episodes.readers.bag_storage import Storage
from guardian_ros.sensing.buffer import MAX_REPEAT_S, CameraBuffer
from guardian_ros.sensing.decode import read_message
from guardian_ros.sensing.selection import IN_FLIGHT_S, EndSelector, FrameSelector, StartSelector
from guardian_ros.sensing.stamps import NS, Encoded, Moment, Stamped

_MARGIN_S: Final = 1.0
_FIRST_MESSAGES: Final = 4  # They show what offset the camera's clock always had.


def moment_of(nanoseconds: int) -> Moment:
    return Moment(nanoseconds, nanoseconds / NS)


def stamp_of(stamped: Any) -> int:
    return int(stamped.stamp.sec) * NS + int(stamped.stamp.nanosec)


@dataclass
class BagFrames(StoredFrames):
    """If the planner was `answered` at `start`, no frame that arrived later is the first."""

    storage: Storage
    settings: Settings
    camera: Camera
    start: Moment
    end: Moment
    answered: bool = False

    def first_and_last(self) -> tuple[Pixels, Pixels]:
        first, last = self._chosen()
        return self._explained(first.value.decode), self._explained(last.value.decode)

    def listed(self) -> list[Frame]:
        first, last = (frame.arrived.ros for frame in self._chosen())
        times = (
            received for *_, received in self.storage.messages([self.camera.topic], first, last + 1)
        )
        return [Frame((t - first) / NS, functools.partial(self._read, t)) for t in times]

    def _read(self, received: int) -> Pixels:
        (_, message, _), *_ = self.storage.messages([self.camera.topic], received, received + 1)
        return self._explained(lambda: read_message(message, self.camera.encoding).decode())

    def _chosen(self) -> tuple[Stamped[Encoded], Stamped[Encoded]]:
        try:
            try:
                return self._within(_MARGIN_S)
            except Undecided as error:
                if error.fault != Fault.FROZEN_CAMERA:
                    raise
                return self._within(2 * MAX_REPEAT_S)  # Enough to tell a still video from that.
        except Undecided as error:
            raise InputError(str(error)) from error

    def _within(self, margin_s: float) -> tuple[Stamped[Encoded], Stamped[Encoded]]:
        before, after = CameraBuffer(self.camera), CameraBuffer(self.camera)
        settings, until = self.settings, None
        if self.answered:  # The node had its frame for this long before it answered.
            age_s = min(settings.max_frame_age_s + IN_FLIGHT_S, 60)
            settings, until = replace(settings, max_frame_age_s=age_s), self.start.ros + 1
        first = self._play(before, StartSelector([before], self.start, settings), margin_s, until)
        last = EndSelector([after], self.end, self.settings, {self.camera.name: first})
        return first, self._play(after, last, margin_s)

    def _play(
        self,
        buffer: CameraBuffer,
        selector: FrameSelector,
        margin_s: float,
        until: int | None = None,
    ) -> Stamped[Encoded]:
        """Give `buffer` the messages around the selector's moment, as they arrived."""
        reach = round((self.settings.max_frame_age_s + margin_s) * NS)
        low, high = selector.moment.ros - reach, selector.moment.ros + reach
        for _, message, received in self._messages(low, until or high):
            try:
                image = read_message(message, self.camera.encoding)
                buffer.add(image, stamp_of(message.header), moment_of(received))
            except Undecided as error:
                buffer.reject(error)
            selector.update(moment_of(received))
            if selector.settled:
                break
        selector.update(moment_of(high))
        if selector.fault:
            raise selector.fault
        return selector.chosen[self.camera.name]

    def _messages(self, low: int, high: int) -> Iterator[tuple[str, Any, int]]:
        yield from itertools.islice(
            self.storage.messages([self.camera.topic], 0, low), _FIRST_MESSAGES
        )
        yield from self.storage.messages([self.camera.topic], low, high)

    def _explained(self, decode: Callable[[], Pixels]) -> Pixels:
        try:
            return decode()
        except Undecided as error:
            raise InputError(f"Camera '{self.camera.name}': {error}") from error
