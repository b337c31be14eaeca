from dataclasses import replace

import pytest
from fakes import ALREADY_DONE, FAIL, PASS, ScriptedJudge, picture

from guardian_ros.core.question import Question
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import undecided
from guardian_ros.judges.wrappers.calibration import Calibrated, Calibration, score_of
from guardian_ros.judges.wrappers.cascade import Cascade

QUESTION = Question("", "grasp cup", (View("top", picture(0), picture(1)),))
BAND = Calibration(score_of(0.8), score_of(0.6), promised=True)


def saying(judgement):
    return ScriptedJudge(lambda question, stop: judgement)


@pytest.mark.parametrize(
    ("p", "outcome", "cause"),
    [(0.81, "pass", ""), (0.8, "unknown", "unsure"), (0.6, "fail", "other"), (1.0, "pass", "")],
)
def test_the_thresholds_decide_and_not_the_judge(p, outcome, cause):
    found = Calibrated(saying(replace(PASS, p_success=p)), BAND).decide(QUESTION, 10)
    assert (found.outcome, found.category + found.fault, found.calibrated) == (outcome, cause, True)


def test_no_probability_is_no_pass():
    found = Calibrated(saying(replace(PASS, p_success=None)), BAND).decide(QUESTION, 10)
    assert found.fault == "invalid_answer"


@pytest.mark.parametrize("fault", ["unsure", "unfamiliar"])
def test_what_the_first_does_not_know_goes_to_the_general_judge_if_there_is_one(fault):
    first = saying(undecided(fault, "New."))
    found = Cascade(first, saying(FAIL)).decide(QUESTION, 10)
    assert (found.outcome, found.details["handed_over"]) == ("fail", f"{fault}: New.")
    assert Cascade(first, None).decide(QUESTION, 10).fault == fault


@pytest.mark.parametrize("answer", [PASS, FAIL, ALREADY_DONE, undecided("model_error", "Broken.")])
def test_any_other_answer_stands(answer):
    general = saying(PASS)
    assert Cascade(saying(answer), general).decide(QUESTION, 10) == answer
    assert not general.asked


def test_plans_skip_the_first_judge():
    first, plan = saying(PASS), Question("tidy", plan=("grasp cup",))
    assert Cascade(first, saying(FAIL)).decide(plan, 10) == FAIL
    assert "No model checked that it is complete" in Cascade(first, None).decide(plan, 10).reasoning
    assert not first.asked
