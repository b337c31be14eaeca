from fakes import FAIL, ScriptedJudge

from guardian_ros.core.question import Question
from guardian_ros.core.stop import Stop
from guardian_ros.judges.wrappers.plan_rules import PlanRules


def ask(*plan):
    inner = ScriptedJudge(lambda question, stop: FAIL)
    return PlanRules(inner).decide(Question("bin the cup", plan=plan), 60), inner.asked


def test_the_model_has_the_last_word_on_a_lawful_plan():
    judgement, [asked] = ask("# query: bin it", 'c = grasp("cup")', 'move_grasped_object("bin")')
    assert judgement == FAIL
    assert asked.plan == ("grasp cup", "move grasped object to bin")


def test_the_model_is_told_what_is_held():
    _, [asked] = ask("# holding: cup", "release()")
    assert asked.task == "bin the cup (already holding cup)"


def test_a_broken_rule_costs_no_inference():
    judgement, asked = ask('grasp("cup")', 'grasp("mug")')
    assert (judgement.outcome, judgement.failed_step, asked) == ("fail", 1, [])


def test_an_unreadable_plan_fails_with_its_line():
    judgement, asked = ask('grasp("cup")', "release(")
    assert (judgement.outcome, asked) == ("fail", [])
    assert "line 2" in judgement.reasoning


def test_a_subtask_is_prepared_and_judged_in_the_same_words():
    inner = ScriptedJudge()
    judge, question = PlanRules(inner), Question("", 'cup = grasp(object="red cup")')
    judge.prepare(question, Stop())
    judge.decide(question, 60)
    assert [q.subtask for q in inner.prepared + inner.asked] == ["grasp red cup"] * 2
