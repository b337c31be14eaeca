"""The service `~/label`, which stores a person's word beside the recording."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Final

from cachetools import LRUCache
from rclpy.node import Node

from guardian_ros.core.errors import InputError
from guardian_ros.episodes.label_log import Label, add_label
from guardian_ros.episodes.readers.folder import INDEX
from guardian_ros.episodes.retention import is_cleared
from guardian_ros.episodes.rows import newest_with
from guardian_ros.episodes.sample import verdict_in
from guardian_ros.outputs.recorder import Recorder
from guardian_ros.ros.messages import REQUEST_QOS, wire_text
from guardian_ros.ros.node.executor_queue import ExecutorQueue
from guardian_ros.srv import Label as LabelService
from guardian_ros.verifier.events import Concluded

MAX_UNSAVED_LABELS: Final = 128

_ASKED = LabelService.Request
_OUTCOMES: Final = {_ASKED.WITHDRAW: None, _ASKED.SUCCESS: True, _ASKED.FAILURE: False}
_RECENT: Final = 1024
_SAVING_S: Final = 30.0


class Labelling:
    """Saves labels in the order that they came, off the executor.

    Attributes:
        recorder: The node's, while it records.
    """

    def __init__(self, node: Node, queue: ExecutorQueue) -> None:
        self.recorder: Recorder | None = None
        self._queue = queue
        self._worker = ThreadPoolExecutor(1, "guardian-label")
        self._waiting = 0
        self._recent: LRUCache[str, str] = LRUCache(_RECENT)
        node.create_service(
            LabelService,
            "~/label",
            self._label,
            qos_profile=REQUEST_QOS,
            callback_group=queue.group,
        )

    def note(self, event: Concluded) -> None:
        """If this attempt is not saved, an older one with its id must not get its label."""
        self._recent[event.report.verdict.attempt_id] = event.id

    def close(self) -> None:
        self._worker.shutdown(wait=False)

    async def _label(self, request: Any, response: Any) -> Any:
        self._waiting += 1
        try:
            if self.recorder is None:
                raise InputError("The node is not recording. Set record_dir, and configure it.")
            if request.outcome not in _OUTCOMES:
                raise InputError("The outcome must be WITHDRAW, SUCCESS or FAILURE.")
            if not request.attempt_id:
                raise InputError("The attempt_id is empty.")
            if self._waiting > MAX_UNSAVED_LABELS:
                raise InputError(f"The limit of {MAX_UNSAVED_LABELS} waiting labels was reached.")
            name = self._recent.get(request.attempt_id, request.attempt_id)
            response.id = await self._queue.run(self._worker, _save, self.recorder, name, request)
            response.accepted = True
        except (InputError, OSError) as error:
            response.message = wire_text(str(error))
        finally:
            self._waiting -= 1
        return response


def _save(recorder: Recorder, name: str, request: Any) -> str:
    saved, recording = threading.Event(), recorder.recording
    recorder.offer(saved.set)  # A label may come before its attempt is on the disk.
    saved.wait(_SAVING_S)
    if not (found := _latest_episode(recording.folder / INDEX, name)):
        why = recording.problem
        raise InputError(
            f"The recording has no frames or signals of an attempt '{request.attempt_id:.80}'. "
            + (why or "Only one that has had its verdict can be labelled.")
        )
    label = Label(found, _OUTCOMES[request.outcome], request.category, request.labeller)
    add_label(recording.folder, label)
    return found


def _latest_episode(index: Path, name: str) -> str:
    """The id of the last episode that has `name` as its id or its attempt's."""
    for row in newest_with(index, name) if index.is_file() else ():
        if name in (row.get("id"), verdict_in(row).get("attempt_id")):
            return "" if is_cleared(index.parent, row) else str(row["id"])
    return ""
