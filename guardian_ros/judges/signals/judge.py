"""The judge that was taught signals, by themselves or beside cameras."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from guardian_ros.core.errors import Undecided
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop
from guardian_ros.core.verdict import Judgement, Outcome, undecided, untaught
from guardian_ros.judges.base import Judge, explains
from guardian_ros.judges.manifest import TASKS, Manifest
from guardian_ros.judges.signals.felt import Felt
from guardian_ros.judges.signals.model import SignalModel
from guardian_ros.judges.signals.storage import open_model


class SignalJudge(Judge):
    """The signals are asked first, and their FAIL stands. Then `cameras` is, if it is needed."""

    def __init__(
        self, manifest: Manifest, settings: Settings, cameras: Judge | None = None
    ) -> None:
        tasks, self._cameras, self._explain = manifest.details["tasks"], cameras, settings.explain
        self._instructions = manifest.instructions
        self._models = {key: open_model(manifest.folder / TASKS / key) for key in tasks}
        self.watcher = cameras.watcher if cameras else None
        self.rechecks = bool(cameras and cameras.rechecks)
        self._own_name = f"signals {manifest.digest[:8]}"
        self.name = f"{self._own_name}, with {cameras.name}" if cameras else self._own_name
        self.fingerprint = f"{self.name} {cameras.fingerprint if cameras else settings.explain}"

    def prepare(self, question: Question, stop: Stop) -> None:
        if self._cameras:
            self._cameras.prepare(question, stop)

    def judge(self, question: Question, stop: Stop) -> Iterator[Judgement]:
        model = self._models.get(self._instructions.find(question.subtask) or "")
        if model:
            found = replace(_feel(model, question), judge=self._own_name)
            if found.fault and self._cameras and not model.alone:  # They can still fail it.
                seen = self._cameras.judge(replace(question, signals=()), stop)
                first = next(seen)
                yield from chain([first], seen) if first.outcome is Outcome.FAIL else [found]
                return
            if model.alone or not found.passed:
                explain = found.fault or explains(self._explain, passed=found.passed)
                yield found if explain else replace(found, reasoning="")
                return
        if self._cameras:
            yield from self._cameras.judge(replace(question, signals=()), stop)
        else:
            yield untaught(self._instructions.why_unknown(question.subtask), self.name)

    def before(self, question: Question) -> Judgement | None:
        if self._cameras:
            return self._cameras.before(question)
        if self._instructions.find(question.subtask):
            return None
        return untaught(self._instructions.why_unknown(question.subtask), self.name)

    def still_holds(self, question: Question) -> Judgement:
        if self._cameras:
            return self._cameras.still_holds(question)
        return super().still_holds(question)

    def aside(self) -> Judge:
        """A diagnosis asks about parts of an attempt, which only the cameras can judge."""
        return self._cameras.aside() if self._cameras else self

    def close(self) -> None:
        if self._cameras:
            self._cameras.close()


def _feel(model: SignalModel, question: Question) -> Judgement:
    try:
        return model.judge(Felt.of(question.signals, model.sensors))
    except Undecided as error:
        return undecided(error.fault, str(error))


def load(manifest: Manifest, settings: Settings) -> Judge:
    return SignalJudge(manifest, settings)
