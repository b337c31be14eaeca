"""One signal of one attempt in a bag, collected as the node collects it."""

import contextlib
from typing import Final

from guardian_ros.core.errors import Undecided
from guardian_ros.core.settings import Settings, SignalSource
from guardian_ros.core.timeline import Samples
from guardian_ros.core.timeline.signal import NO_SAMPLES
from guardian_ros.episodes.readers.bag_frames import moment_of
from guardian_ros.episodes.readers.bag_storage import Storage
from guardian_ros.sensing.selection import EndSelector, StartSelector
from guardian_ros.sensing.signals.buffer import SignalBuffer
from guardian_ros.sensing.signals.collector import SignalCollector
from guardian_ros.sensing.signals.messages import read_signal
from guardian_ros.sensing.stamps import NS, Moment

_MARGIN_S: Final = 1.0


def bag_samples(
    storage: Storage, settings: Settings, source: SignalSource, start: Moment, end: Moment
) -> Samples:
    """No samples if it was stale, which only matters to whoever needs the signal."""
    age_s = settings.max_frame_age_s
    reach, buffer = round((age_s + settings.settle_s + _MARGIN_S) * NS), SignalBuffer(source, age_s)
    collector = SignalCollector([buffer], StartSelector([buffer], start, settings), age_s)
    last = None
    with contextlib.suppress(Undecided):
        for _, message, received in storage.messages(
            [source.topic], start.ros - reach, end.ros + reach
        ):
            buffer.add(read_signal(message), now := moment_of(received))
            collector.update(now)
            if collector.start.settled and received >= end.ros:
                last = last or EndSelector([buffer], end, settings, collector.start.chosen)
                last.update(now)
                if last.settled:
                    found = collector.signals(last, start.ros)
                    return found[0].read() if found else NO_SAMPLES
    return NO_SAMPLES
