"""The evidence of one attempt: a `Timeline` of streams, such as each camera's `View`."""

from guardian_ros.core.timeline.stream import Stream
from guardian_ros.core.timeline.timeline import HasTimeline, Timeline
from guardian_ros.core.timeline.view import Frame, StoredFrames, View

__all__ = ["Frame", "HasTimeline", "StoredFrames", "Stream", "Timeline", "View"]
