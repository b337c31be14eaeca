import dataclasses

import pytest
from fakes import ALREADY_DONE, FAIL, PASS

from guardian_ros.core import recovery
from guardian_ros.core.errors import InputError
from guardian_ros.core.recovery import Recovery
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Fault, Kind, undecided

WRONG_OBJECT = dataclasses.replace(FAIL, category="wrong_object")
UNKNOWN = undecided(Fault.STALE_CAMERA, "")


def run(judgements, episode="e", kind=Kind.SUBTASK, **settings):
    rule = Recovery(Settings(**settings))
    return [dataclasses.astuple(rule.advise(j, episode, "grasp", kind)) for j in judgements]


def test_three_retries_then_a_replan_that_resets_the_count():
    assert run([FAIL] * 5) == [
        ("retry", 1, 0),
        ("retry", 2, 0),
        ("retry", 3, 0),
        ("replan", 3, 1),
        ("retry", 1, 1),
    ]


def test_a_pass_resets_the_count_and_unknown_uses_none():
    assert run([FAIL, UNKNOWN, FAIL, PASS, FAIL]) == [
        ("retry", 1, 0),
        ("look_again", 1, 0),
        ("retry", 2, 0),
        ("continue", 2, 0),
        ("retry", 1, 0),
    ]


def test_the_table_and_a_failed_plan_replan_at_once_and_then_abort():
    expected = [("replan", 0, 1), ("abort", 0, 1), ("abort", 0, 1)]
    assert run([WRONG_OBJECT] * 3, max_replans=1) == expected
    assert run([FAIL] * 3, kind=Kind.PLAN, max_replans=1) == expected


def test_an_abort_ends_an_unnamed_episode():
    advice = [a for a, *_ in run([WRONG_OBJECT] * 3, episode="", max_replans=1)]
    assert advice == ["replan", "abort", "replan"]


def test_minus_one_counts_nothing():
    found = run([FAIL] * 9 + [WRONG_OBJECT] * 9, max_retries=-1)
    assert found == [("retry", 0, 0)] * 9 + [("replan", 0, 0)] * 9


def test_counts_are_for_one_subtask_in_one_episode_however_it_is_typed():
    rule = Recovery(Settings())
    rule.advise(FAIL, "a", "grasp the cup")
    assert rule.peek(FAIL, "a", " Grasp  the cup.").retries_used == 2
    assert rule.peek(FAIL, "a", "grasp the cup").retries_used == 2
    assert rule.peek(FAIL, "b", "grasp the cup").retries_used == 1
    assert rule.peek(FAIL, "a", "release").retries_used == 1


def test_the_least_recent_count_is_forgotten(monkeypatch):
    monkeypatch.setattr(recovery, "MAX_COUNTS", 2)
    rule = Recovery(Settings())
    for episode in "abac":
        rule.advise(FAIL, episode, "grasp")
    assert [rule.peek(UNKNOWN, e, "grasp").retries_used for e in "abc"] == [2, 0, 1]


def test_a_goal_that_already_held_is_replanned_within_the_limit():
    assert run([ALREADY_DONE] * 2, max_replans=1) == [("replan", 0, 1), ("abort", 0, 1)]
    assert run([ALREADY_DONE], max_retries=-1) == [("replan", 0, 0)]


@pytest.mark.parametrize(
    "rest_of_job", [["grasp"], ["push"] * 10, [f"step {n}" for n in range(50)]], ids=len
)
def test_an_unnamed_jobs_replan_does_not_count_against_the_next(rest_of_job):
    rule = Recovery(Settings())
    for _ in range(9):
        assert dataclasses.astuple(rule.advise(WRONG_OBJECT, "", "grasp")) == ("replan", 0, 1)
        for step in rest_of_job:
            rule.advise(PASS, "", step)


def test_an_unnamed_job_that_goes_round_in_circles_is_still_aborted():
    rule, advice = Recovery(Settings()), []
    for _ in range(4):
        rule.advise(PASS, "", kind=Kind.PLAN)
        rule.advise(PASS, "", "grasp")
        advice.append(rule.advise(WRONG_OBJECT, "", "place").advice)
    assert advice == ["replan"] * 3 + ["abort"]


def test_unnamed_jobs_are_told_apart_by_their_tasks():
    rule = Recovery(Settings())
    used = [rule.advise(FAIL, "", "grasp", task=task).retries_used for task in "abab"]
    assert used == [1, 1, 2, 2]


def test_passes_do_not_end_a_named_episode():
    found = run([WRONG_OBJECT, *[PASS] * 20, WRONG_OBJECT], max_replans=1)
    assert found[-1] == ("abort", 0, 1)


def test_the_users_own_category_may_advise_a_replan():
    on_rim = dataclasses.replace(FAIL, category="Part on rim")
    assert run([on_rim, FAIL], replan_on=("part-on-rim",)) == [("replan", 0, 1), ("retry", 1, 1)]


@pytest.mark.parametrize(("name", "cause"), [("wrong objct", "'wrong_object'"), ("x" * 65, "64")])
def test_a_misspelt_or_overlong_category_is_refused(name, cause):
    with pytest.raises(InputError, match=f"'replan_on'.*{cause}"):
        Settings(replan_on=(name,))


@pytest.mark.parametrize(("names", "advice"), [(["Nothing placed"], "replan"), ([], "retry")])
def test_replan_on_takes_the_finer_kinds(names, advice):
    failure = dataclasses.replace(FAIL, details={"kind": "nothing_placed"})
    assert run([failure], replan_on=tuple(names))[0][0] == advice
