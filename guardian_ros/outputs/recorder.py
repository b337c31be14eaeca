"""A running node's attempts, saved as unlabelled episodes within a quota."""

import contextlib
import logging
import math
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Final

from guardian_ros.core.errors import SetupError
from guardian_ros.core.question import Question
from guardian_ros.core.request import Report
from guardian_ros.core.settings import Settings
from guardian_ros.episodes import retention
from guardian_ros.episodes.readers.folder import INDEX, VERSION
from guardian_ros.episodes.rows import Row
from guardian_ros.episodes.sample import RANKS, is_demonstration, sample_rank
from guardian_ros.episodes.writer import WHOLE, EpisodeWriter
from guardian_ros.outputs.background import Background
from guardian_ros.outputs.budget import MONTH_DAYS, Budget
from guardian_ros.outputs.diagnoser import Diagnosed
from guardian_ros.verifier.events import Concluded, Events

UNJUDGED: Final = "unjudged.jsonl"
DIAGNOSES: Final = "diagnoses.jsonl"
SHADOWED: Final = "shadow.jsonl"
MAX_UNSAVED: Final = 32

_HOUR_S: Final = 3600.0
_SPARE_BYTES, _SPARE_SHARE = 10**9, 0.02
"""The lesser is left free on the disk for rows, labels and demonstrations."""

_log = logging.getLogger(__name__)


class Recorder(Background):
    """Saves each verdict and diagnosis that it hears of.

    Raises:
        SetupError: `record_dir` cannot be made.
    """

    def __init__(self, settings: Settings, events: Events) -> None:
        folder = Path(settings.record_dir).expanduser()
        self.recording = Recording(
            folder, settings.record_quota_mb * 10**6, settings.record_keep_days
        )
        self._has_cameras = bool(settings.cameras)
        super().__init__("record", MAX_UNSAVED)
        events.listen(Concluded, self._concluded)
        events.listen(Diagnosed, self._diagnosed)

    def _concluded(self, event: Concluded) -> None:
        # Episodes that lack the cameras could not be taught from together with the rest.
        whole = event.report.timeline.views or not self._has_cameras
        report = event.report if whole else event.report.bare()
        self.offer(lambda: self.recording.save(event.id, report))

    def _diagnosed(self, event: Diagnosed) -> None:
        row = {"id": event.id, **event.diagnosis.to_dict()}
        self.offer(partial(self.recording.add_row, DIAGNOSES, row))


class Recording:
    """Rows and demonstrations are saved past the quota too. One thread at a time may save.

    Args:
        keep_days: After these, an attempt's files are deleted unless it has a label. 0 is never.
        clock: Steady seconds.

    Attributes:
        problem: Why the last attempt was not saved whole; empty if it was.
        lost: How many had such a problem.
        thinned: How many got only a row, so that the quota lasts.

    Raises:
        SetupError: The folder cannot be made.
    """

    def __init__(
        self,
        folder: Path,
        quota_bytes: int,
        keep_days: float = 0,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.folder, self.quota_bytes = folder, quota_bytes
        self.saved = self.lost = self.thinned = self.used_bytes = 0
        self.problem = ""
        self._keep_days, self._clock, self._clear_at = keep_days, clock, clock()
        self._budget = Budget(quota_bytes, keep_days or MONTH_DAYS, 0, 0)
        self._counted, self._left, self._stale = -math.inf, 0, True
        try:
            self._writer = EpisodeWriter(folder, "jpg", wrote=self._wrote)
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
            self._count()
            self._clear()
            full, detail = self._why_full(), None
            if whole or (report.plan and verdict.task.strip() and not verdict.fault):
                rank = sample_rank(name, fields)
                share = 1 if rank is None else rank / RANKS
                if is_demonstration(fields):
                    detail = WHOLE
                elif full:
                    self.lost += 1
                elif not (detail := self._budget.detail_of(verdict, share, self._clock())):
                    self.thinned += 1
            before = self.used_bytes
            if detail:
                timeline = report.readable().timeline if detail.moments else report.timeline
                question = Question(verdict.task, verdict.subtask, plan=report.plan)
                self._writer.append(name, question.with_timeline(timeline), detail, **fields)
            else:
                row = {"version": VERSION, "id": name, "plan": report.plan, **fields}
                self._writer.add_row(UNJUDGED, row)
            self._budget.spend(0 if is_demonstration(fields) else self.used_bytes - before)
            self.saved, self._left = self.saved + 1, self._frames_changed()
            self._note(full and f"Only verdicts, labels and demonstrations are saved: {full}")

    def add_row(self, file: str, row: Row) -> None:
        with self._noting_loss():
            self._writer.add_row(file, row)

    @contextlib.contextmanager
    def _noting_loss(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.lost += 1
            self._note(f"Not recording: {error.strerror or error}")

    def _note(self, problem: str) -> None:
        if problem and not self.problem:
            _log.error("%s", problem)
        self.problem = problem

    def _count(self) -> None:
        """The files are counted at the start, and again only if someone else has changed them."""
        (self.folder / "frames").mkdir(parents=True, exist_ok=True)  # It may have been moved away.
        self._stale |= self._left != self._frames_changed()
        is_due = self.used_bytes >= self.quota_bytes or self._clock() > self._counted + _HOUR_S
        if self._stale and is_due:
            command = ["du", "--summarize", "--bytes", f"{self.folder.absolute()}/"]
            counted = subprocess.run(command, capture_output=True, check=False).stdout
            self.used_bytes, self._left = int(counted.split()[0]), self._frames_changed()
            self._stale, self._counted = False, self._clock()
            days, age_s = self._keep_days or MONTH_DAYS, retention.age_s(self.folder / INDEX)
            self._budget = Budget(self.quota_bytes, days, self.used_bytes, age_s)

    def _why_full(self) -> str:
        if self.used_bytes >= self.quota_bytes:
            return "record_dir holds record_quota_mb. Raise that, or set record_keep_days."
        disk = shutil.disk_usage(self.folder)
        is_low = disk.free < min(_SPARE_BYTES, _SPARE_SHARE * disk.total)
        return "the disk is nearly full. Free some of it, or set record_keep_days." * is_low

    def _frames_changed(self) -> int:
        return (self.folder / "frames").stat().st_mtime_ns

    def _wrote(self, size: int) -> None:
        self.used_bytes += size

    def _clear(self) -> None:
        index = self.folder / INDEX
        if self._keep_days and self._clock() >= self._clear_at and index.exists():
            freed, more = retention.clear(index, self._keep_days, is_demonstration)
            self.used_bytes -= freed
            self._clear_at = self._clock() + (0 if more else _HOUR_S)
