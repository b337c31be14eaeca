"""The judge of a node that has no other. It can only tell that nothing happened."""

from collections.abc import Iterator
from typing import Final

from guardian_ros.core.question import Question
from guardian_ros.core.stop import Stop
from guardian_ros.core.verdict import Basis, Fault, Judgement, Outcome, undecided
from guardian_ros.judges.base import Judge
from guardian_ros.plans.effects import must_change_scene

CURE: Final = (
    "There is no capable judge: teach one with `guardian teach` and set `judge`, or name a model "
    "with `model` or `server_url`."
)


class UnchangedJudge(Judge):
    """FAIL if a step that must change the scene changed nothing, and otherwise UNKNOWN."""

    name = fingerprint = "the unchanged-scene check"
    warnings = (CURE,)
    caveat = CURE
    reads_signals = False

    def judge(self, question: Question, stop: Stop) -> Iterator[Judgement]:
        views = question.timeline
        if (
            question.plan
            or not question.views
            or not must_change_scene(question.subtask)
            or not views.same_as(views.frozen())
        ):
            yield undecided(Fault.NO_JUDGE, CURE, self.name)
            return
        names = ", ".join(view.name for view in question.views)
        yield Judgement(
            outcome=Outcome.FAIL,
            category="no_progress",
            reasoning=f"This step must change the scene, and nothing changed in: {names}.",
            judge=self.name,
            basis=Basis.RULES,
        )
