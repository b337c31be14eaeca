"""Diagnoses each failed attempt while the judge is idle."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Final

from guardian_ros.core.request import Report
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Kind, Outcome
from guardian_ros.outputs.background import Background
from guardian_ros.verifier.events import Concluded
from guardian_ros.verifier.threads import LiveVerifier

if TYPE_CHECKING:
    from guardian_ros.research.diagnose.diagnosis import Diagnosis

MAX_UNDIAGNOSED: Final = 2
Diagnose = Callable[[Report, LiveVerifier], "Diagnosis"]


def load_diagnosis(settings: Settings) -> Diagnose:
    """Only a node that diagnoses imports the method. Raises `InputError` for a bad taxonomy."""
    from guardian_ros.research.diagnose.clip import Clip
    from guardian_ros.research.diagnose.examiner import Examiner
    from guardian_ros.research.diagnose.pipeline import Case
    from guardian_ros.research.diagnose.taxonomy import Taxonomy

    taxonomy = Taxonomy.load(settings.taxonomy)

    def diagnose(report: Report, live: LiveVerifier) -> "Diagnosis":
        case = Case(Clip.of_attempt(report.readable(), live.settings), taxonomy)
        return case.diagnose(Examiner(live.judge.aside(), live.settings, live.when_idle))

    return diagnose


@dataclass(frozen=True)
class Diagnosed:
    """The event that follows a failure's `Concluded`, whose `id` and `report` it has."""

    id: str
    report: Report
    diagnosis: "Diagnosis"


class Diagnoser(Background):
    """Close it after the verifier. A diagnosis that the closing cut short is not given."""

    def __init__(self, live: LiveVerifier, diagnose: Diagnose) -> None:
        super().__init__("diagnose", MAX_UNDIAGNOSED)
        self._live, self._method = live, diagnose
        live.events.listen(Concluded, self._concluded)

    def _concluded(self, event: Concluded) -> None:
        verdict = event.report.verdict
        if verdict.outcome is Outcome.FAIL and verdict.kind is Kind.SUBTASK and verdict.views:
            self.offer(partial(self._diagnose, event))

    def _diagnose(self, event: Concluded) -> None:
        live, report = self._live, event.report
        if live.closed:
            return
        found = self._method(report, live)
        if not live.closed:
            live.events.emit(Diagnosed(event.id, report.bare(), found))
