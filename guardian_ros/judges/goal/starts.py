"""What was worked out of the latest start frames, which a verdict and its watcher share."""

import threading
from collections.abc import Sequence

from cachetools import LRUCache

from guardian_ros.core.stop import Stop
from guardian_ros.core.timeline import View
from guardian_ros.judges.goal.seeing.encoder import Encoder
from guardian_ros.judges.goal.seeing.seen import Start
from guardian_ros.judges.goal.task import Task
from guardian_ros.runtimes.feature_cache import digest_of_frame

_KEPT = 16


class Starts:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self._known: LRUCache[tuple[object, ...], list[Start]] = LRUCache(_KEPT)
        self._lock = threading.Lock()

    def of(self, task: Task, views: Sequence[View], stop: Stop) -> list[Start]:
        frames = [view.start for view in views]
        with self._lock:
            if (key := (task, *map(digest_of_frame, frames))) not in self._known:
                self._known[key] = task.starts(frames, self.encoder.for_verdicts(stop))
            return self._known[key]
