"""The evidence of one attempt: a `Timeline` of streams, which are views and signals."""

from guardian_ros.core.timeline.signal import Samples, Signal
from guardian_ros.core.timeline.stream import Stream
from guardian_ros.core.timeline.timeline import HasTimeline, Timeline
from guardian_ros.core.timeline.view import Frame, StoredFrames, View

__all__ = [
    "Frame",
    "HasTimeline",
    "Samples",
    "Signal",
    "StoredFrames",
    "Stream",
    "Timeline",
    "View",
]
