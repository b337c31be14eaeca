"""What follows a verdict, off its path: recording the attempt, and diagnosing a failure."""

import threading
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Final

from rclpy.node import Node

from guardian_ros.core.request import Report
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Kind, Outcome
from guardian_ros.diagnose.clip import Clip
from guardian_ros.diagnose.examiner import Examiner
from guardian_ros.diagnose.taxonomy import Taxonomy
from guardian_ros.judges.base import Judge
from guardian_ros.msg import Diagnosis
from guardian_ros.outputs.background import MAX_UNDIAGNOSED, MAX_UNSAVED, Background
from guardian_ros.outputs.recorder import Recording, new_id
from guardian_ros.ros.messages import to_diagnosis_message
from guardian_ros.verifier.threads import LiveVerifier

_DRAIN_S: Final = 3.0


class Aftermath:
    """Raises:
    GuardianError: `record_dir` or `taxonomy` cannot be used.
    """

    def __init__(self, node: Node, settings: Settings) -> None:
        self._node, self._settings = node, settings
        self._taxonomy = Taxonomy.load(settings.taxonomy)
        if settings.diagnose:  # It costs memory, and importing it later would stall a verdict.
            from guardian_ros.diagnose import pipeline

            self._pipeline = pipeline
        self.recording: Recording | None = None
        if settings.record_dir:
            folder = Path(settings.record_dir).expanduser()
            self.recording = Recording(folder, settings.record_quota_mb * 10**6)
        self.saving = Background("record", MAX_UNSAVED)
        self.diagnosing = Background("diagnose", MAX_UNDIAGNOSED)
        self._publisher = node.create_publisher(Diagnosis, "~/diagnoses", 10)
        self._closing = threading.Lock()
        self._closed = False

    def follow(self, report: Report, judge: Judge, live: LiveVerifier) -> None:
        name, verdict = new_id(), report.verdict
        if self.recording:
            self.saving.offer(partial(self.recording.save, name, replace(report, trail=())))
        failed = verdict.outcome is Outcome.FAIL and verdict.kind is Kind.SUBTASK
        if failed and report.views and self._settings.diagnose:
            self.diagnosing.offer(partial(self._diagnose, name, report, judge, live))

    def stop_diagnosing(self) -> None:
        """Call it before the verifier closes, which cuts a diagnosis short."""
        with self._closing:
            self._closed = True

    def close(self) -> None:
        self.stop_diagnosing()
        self.diagnosing.close(_DRAIN_S)
        self.saving.close(_DRAIN_S)
        self._node.destroy_publisher(self._publisher)

    def _diagnose(self, name: str, report: Report, judge: Judge, live: LiveVerifier) -> None:
        if self._closed:
            return
        case = self._pipeline.Case(Clip.of_attempt(report, self._settings), self._taxonomy)
        found = case.diagnose(Examiner(judge.aside(), self._settings, live.when_idle))
        with self._closing:
            if self._closed:
                return
            now = self._node.get_clock().now().nanoseconds
            self._publisher.publish(to_diagnosis_message(found, report, now))
        if self.recording:
            self.saving.offer(partial(self.recording.save_diagnosis, name, found.to_dict()))
