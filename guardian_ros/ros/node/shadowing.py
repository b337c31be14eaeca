"""The service `~/shadow_judge`. Its choice is noted in `record_dir`, and outlasts the process."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, Final

from rclpy.node import Node

from guardian_ros.core.errors import GuardianError, InputError
from guardian_ros.core.files import read_note, save_note
from guardian_ros.core.settings import Settings
from guardian_ros.episodes.rows import Row
from guardian_ros.outputs.recorder import SHADOWED, Recorder
from guardian_ros.outputs.shadow import VERSION, Shadow
from guardian_ros.ros.messages import wire_text
from guardian_ros.ros.node.deployment import absolute
from guardian_ros.ros.node.executor_queue import ExecutorQueue
from guardian_ros.srv import LoadJudge
from guardian_ros.verifier.events import Concluded

FILE: Final = "shadowing.json"

_log = logging.getLogger(__name__)


class Shadowing:
    """Changes the shadow on a thread of its own, in the order that was asked."""

    def __init__(self, node: Node, queue: ExecutorQueue) -> None:
        self.shadow: Shadow | None = None
        self._queue, self._worker = queue, ThreadPoolExecutor(1, "guardian-shadowing")
        self._site: tuple[Settings, Recorder] | None = None
        node.create_service(LoadJudge, "~/shadow_judge", self._asked, callback_group=queue.group)

    def resume(self, settings: Settings, recorder: Recorder) -> None:
        self._site = settings, recorder
        if folder := read_note(recorder.recording.folder / FILE, VERSION).get("judge"):
            self._worker.submit(self._change, str(folder))

    def note(self, event: Concluded) -> None:
        if shadow := self.shadow:
            shadow.note(event)

    def note_deployed(self, folder: str) -> None:
        if self.shadow and self.shadow.folder == absolute(folder):
            self._worker.submit(self._change, "")

    def close(self) -> None:
        """It may be resumed."""
        shadow, self.shadow, self._site = self.shadow, None, None
        if shadow:
            shadow.close()

    async def _asked(self, request: Any, response: Any) -> Any:
        response.previous = self.shadow.folder if self.shadow else ""
        problem = await self._queue.run(self._worker, self._change, request.judge.strip())
        response.accepted, response.message = not problem, wire_text(problem)
        response.name = wire_text(self.shadow.name) if self.shadow else ""
        return response

    def _change(self, folder: str) -> str:
        """Returns why it could not. The old shadow then goes on."""
        new, site = None, self._site
        try:
            if site is None:
                raise InputError("A shadow needs a node that is configured, with record_dir set.")
            settings, recorder = site
            if folder := absolute(folder):
                new = Shadow(replace(settings, judge=folder), partial(_record, recorder))
            if self._site is not site:
                raise InputError("The node was cleaned up while the judge was loading.")
            save_note(recorder.recording.folder / FILE, VERSION, judge=folder)
            new, self.shadow = self.shadow, new
        except (GuardianError, OSError) as error:
            _log.warning("The shadow judge was not changed: %s", error)
            return str(error)
        finally:
            if new:
                new.close()
        return ""


def _record(recorder: Recorder, row: Row) -> None:
    recorder.offer(partial(recorder.recording.add_row, SHADOWED, row))
