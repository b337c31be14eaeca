"""Diagnoses each failed attempt while the judge is idle."""

from dataclasses import dataclass
from functools import partial
from typing import Final

from guardian_ros.core.request import Report
from guardian_ros.core.verdict import Kind, Outcome
from guardian_ros.diagnose.clip import Clip
from guardian_ros.diagnose.diagnosis import Diagnosis
from guardian_ros.diagnose.examiner import Examiner
from guardian_ros.diagnose.taxonomy import Taxonomy
from guardian_ros.outputs.background import Background
from guardian_ros.verifier.events import Concluded
from guardian_ros.verifier.threads import LiveVerifier

MAX_UNDIAGNOSED: Final = 2


@dataclass(frozen=True)
class Diagnosed:
    """The event that follows a failure's `Concluded`, whose `id` and `report` it has."""

    id: str
    report: Report
    diagnosis: Diagnosis


class Diagnoser(Background):
    """Close it after the verifier. A diagnosis that the closing cut short is not given."""

    def __init__(self, live: LiveVerifier, taxonomy: Taxonomy) -> None:
        # It costs memory, so only a node that diagnoses imports it.
        from guardian_ros.diagnose.pipeline import Case

        super().__init__("diagnose", MAX_UNDIAGNOSED)
        self._live, self._case = live, partial(Case, taxonomy=taxonomy)
        live.events.listen(Concluded, self._concluded)

    def _concluded(self, event: Concluded) -> None:
        verdict = event.report.verdict
        if verdict.outcome is Outcome.FAIL and verdict.kind is Kind.SUBTASK and verdict.views:
            self.offer(partial(self._diagnose, event))

    def _diagnose(self, event: Concluded) -> None:
        live, report = self._live, event.report
        if live.closed:
            return
        case = self._case(Clip.of_attempt(report.readable(), live.settings))
        found = case.diagnose(Examiner(live.judge.aside(), live.settings, live.when_idle))
        if not live.closed:
            live.events.emit(Diagnosed(event.id, report.bare(), found))
