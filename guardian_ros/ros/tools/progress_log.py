"""What a node's `~/progress` says during a replay, timed on the recording's own clock."""

import bisect
import time
from dataclasses import replace
from typing import Any

from rclpy.node import Node

from guardian_ros import msg
from guardian_ros.core.progress import Progress
from guardian_ros.ros.messages import from_progress_message, to_nanoseconds


class ProgressLog:
    """A busy machine plays a recording late, so the node's own seconds would be too many."""

    def __init__(self, node: Node) -> None:
        self._heard: list[Any] = []
        self._shown: list[tuple[int, float]] = []
        node.create_subscription(msg.Progress, "guardian/progress", self._heard.append, 100)

    def showing(self, time_s: float) -> None:
        """Note that the frames of this second of the recording are about to be published."""
        self._shown.append((time.time_ns(), time_s))

    def take(self, episode_id: str) -> list[Progress]:
        """What was said of this episode. Everything is then forgotten."""
        said = []
        for message in [m for m in self._heard if m.episode_id == episode_id]:
            progress, stamp = from_progress_message(message), to_nanoseconds(message.header.stamp)
            if self._shown:
                count = bisect.bisect(self._shown, stamp, key=lambda shown: shown[0])
                progress = replace(progress, elapsed_s=self._shown[count - 1][1] if count else 0.0)
            said.append(progress)
        self._heard.clear()
        self._shown.clear()
        return said
