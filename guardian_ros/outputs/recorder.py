"""A running node's attempts, saved as unlabelled episodes within a quota."""

import contextlib
import errno
import logging
import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Final

from guardian_ros.core.errors import SetupError
from guardian_ros.core.question import Question
from guardian_ros.core.request import Report
from guardian_ros.core.settings import Settings
from guardian_ros.episodes.readers.folder import VERSION
from guardian_ros.episodes.writer import EpisodeWriter
from guardian_ros.outputs.background import Background
from guardian_ros.outputs.diagnoser import Diagnosed
from guardian_ros.verifier.events import Concluded, Events

UNJUDGED: Final = "unjudged.jsonl"
DIAGNOSES: Final = "diagnoses.jsonl"
MAX_UNSAVED: Final = 32

_RECOUNT_S: Final = 30.0

_log = logging.getLogger(__name__)


class Recorder(Background):
    """Saves each verdict and diagnosis that it hears of.

    Raises:
        SetupError: `record_dir` cannot be made.
    """

    def __init__(self, settings: Settings, events: Events) -> None:
        folder = Path(settings.record_dir).expanduser()
        self.recording = Recording(folder, settings.record_quota_mb * 10**6)
        self._has_cameras = bool(settings.cameras)
        super().__init__("record", MAX_UNSAVED)
        events.listen(Concluded, self._concluded)
        events.listen(Diagnosed, self._diagnosed)

    def _concluded(self, event: Concluded) -> None:
        # Episodes that lack the cameras could not be taught from together with the rest.
        whole = event.report.timeline.views or not self._has_cameras
        report = event.report if whole else event.report.bare()
        self.offer(lambda: self.recording.save(event.id, report.readable()))

    def _diagnosed(self, event: Diagnosed) -> None:
        self.offer(partial(self.recording.save_diagnosis, event.id, event.diagnosis.to_dict()))


class Recording:
    """It deletes nothing, and resumes when there is room again. One thread at a time may save.

    Attributes:
        problem: Why the last attempt was not saved; empty if it was.

    Raises:
        SetupError: The folder cannot be made.
    """

    def __init__(self, folder: Path, quota_bytes: int) -> None:
        self.folder, self.quota_bytes = folder, quota_bytes
        self.saved = self.lost = self.used_bytes = 0
        self.problem = ""
        self._counted = -float("inf")
        try:
            self._writer = EpisodeWriter(folder, "jpg", reserve=self._reserve)
        except OSError as error:
            raise SetupError(f"Cannot record in record_dir: {error}") from error

    def save(self, name: str, report: Report) -> None:
        """The verdict goes under `verdict`, where no reader takes it for the true outcome."""
        verdict = report.verdict
        fields: dict[str, Any] = {
            "source": self.folder.resolve().name,
            "verdict": verdict.to_dict(),
            "start_stamps": report.start_stamps,
            "end_stamps": report.end_stamps,
        }
        if verdict.episode_id:
            fields["group"] = verdict.episode_id
        whole = not report.plan and report.timeline.streams
        with self._noting_loss():
            if whole or (report.plan and verdict.task.strip() and not verdict.fault):
                question = Question(verdict.task, verdict.subtask, plan=report.plan)
                self._writer.append(name, question.with_timeline(report.timeline), **fields)
            else:
                row = {"version": VERSION, "id": name, "plan": report.plan, **fields}
                self._writer.add_row(UNJUDGED, row)
            self.saved += 1

    def save_diagnosis(self, name: str, diagnosis: dict[str, Any]) -> None:
        with self._noting_loss():
            self._writer.add_row(DIAGNOSES, {"id": name, **diagnosis})

    @contextlib.contextmanager
    def _noting_loss(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if not self.problem:
                _log.error("Recording has stopped, and verdicts go on: %s", error)
            self.lost, self.problem = self.lost + 1, error.strerror or str(error)
        else:
            self.problem = ""

    def _reserve(self, size: int) -> None:
        full = self.used_bytes + size > self.quota_bytes
        if (full or not self.used_bytes) and time.monotonic() - self._counted > _RECOUNT_S:
            self.used_bytes = sum(
                os.lstat(Path(folder, name)).st_size
                for folder, _, names in os.walk(self.folder)
                for name in names
            )
            self._counted = time.monotonic()
        if self.used_bytes + size > self.quota_bytes:
            raise OSError(errno.EDQUOT, "record_dir holds record_quota_mb. Move its files away.")
        self.used_bytes += size
