"""What is done with an attempt before its judge sees it, be it live, given or recorded."""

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
        question, ruling = screen_signals(question, settings, judge, needs_one=not question.views)
        if ruling is not None:
            return question, ruling
        return shown_to(judge, usable(question, settings)), None
    except Undecided as error:
        return question, undecided(error.fault, str(error), judge.name)


def screen_signals(
    question: Question, settings: Settings, judge: Judge, *, needs_one: bool
) -> tuple[Question, Judgement | None]:
    """`question` with the signals that can be trusted, and the gripper rules' answer, if any.

    Raises:
        Undecided: A required signal cannot be used or, with `needs_one`, none can.
    """
    if not question.plan:
        signals = usable_signals(question.signals, settings, needs_one=needs_one)
        question = replace(question, signals=signals)
    return question, None if judge.exempts(question.subtask) else judge_grippers(question, settings)


def shown_to(judge: Judge, question: Question) -> Question:
    return question if judge.reads_signals else replace(question, signals=())
