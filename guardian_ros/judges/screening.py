"""What the node does with an attempt before its judge sees it, for the API and for recordings."""

from dataclasses import replace

from guardian_ros.core.errors import Undecided
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Judgement, undecided
from guardian_ros.judges.base import Judge
from guardian_ros.judges.signals.gripper import judge_grippers
from guardian_ros.sensing.pictures import usable
from guardian_ros.sensing.signals.checks import usable_signals


def screen(
    question: Question, settings: Settings, judge: Judge
) -> tuple[Question, Judgement | None]:
    """The question that `judge` is to get and, if it need not be asked, the answer."""
    try:
        if not question.plan:
            signals = usable_signals(question.signals, settings, needs_one=not question.views)
            question = replace(question, signals=signals)
        if (ruling := judge_grippers(question, settings)) is not None:
            return question, ruling
        return shown_to(judge, usable(question, settings)), None
    except Undecided as error:
        return question, undecided(error.fault, str(error), judge.name)


def shown_to(judge: Judge, question: Question) -> Question:
    return question if judge.reads_signals else replace(question, signals=())
