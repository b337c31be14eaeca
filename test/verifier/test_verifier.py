import dataclasses
import gc
import itertools
import math
import weakref

import pytest
from fakes import ALREADY_DONE, FAIL, PASS
from hypothesis import given
from hypothesis import strategies as st
from rig import Replies, Rig

from guardian_ros.core.errors import Undecided
from guardian_ros.core.request import Request
from guardian_ros.core.settings import Camera
from guardian_ros.core.verdict import Fault, undecided
from guardian_ros.sensing.stamps import NS, Encoded
from guardian_ros.verifier.ledger import RETRY_WITHIN_S
from guardian_ros.verifier.registry import MAX_OPEN
from guardian_ros.verifier.verifier import MAX_WAITING

OUTCOME_ONLY = dataclasses.replace(FAIL, category="")
TWO = (Camera("front"), Camera("wrist", required=False, moving=True))


def test_the_start_is_the_newest_frame_before_and_the_end_the_first_after_settling():
    rig = Rig(settle_s=0.25)
    began = rig.ros - NS // 20
    rig.start(stamp=began)
    rig.run(1)
    ended = rig.ros - NS // 10
    rig.do("finished", "a", ended)
    rig.run(0.5)
    rig.say(PASS)
    (report,) = rig.published
    assert report.start_stamps == (began - NS // 20,)
    assert report.end_stamps == (ended + 3 * NS // 10,)
    assert (report.verdict.advice, report.verdict.views) == ("continue", ("front",))
    assert report.verdict.latency_s == pytest.approx(0.6)


def test_a_start_frame_that_was_still_on_its_way_is_taken():
    rig = Rig()
    rig.ros += NS // 20
    rig.do("started", Request("a", "grasp"), 0)
    rig.frame(stamp=(late := rig.ros - 1000))
    rig.run(0.1)
    rig.ask()
    rig.say(PASS)
    assert rig.published[0].start_stamps == (late,)


def test_start_frames_are_prepared_while_the_robot_moves():
    rig = Rig()
    rig.start()
    job = rig.verifier.jobs.take()
    assert job.prepare
    assert job.question.views[0].end is None


def test_one_frame_is_never_both_the_start_and_the_end():
    rig = Rig()
    rig.do("started", Request("a", "grasp"), 0)
    rig.ask()
    assert rig.take() is None


def test_a_camera_that_stops_gives_unknown_and_asking_again_takes_new_frames():
    rig = Rig()
    rig.start()
    rig.silent = {"front"}
    rig.run(0.5)
    replies = rig.ask()
    rig.run(1.2)
    verdict = replies.final
    assert (verdict.fault, verdict.advice, verdict.retries_used) == (
        "stale_camera",
        "look_again",
        0,
    )
    assert "front" in verdict.reasoning
    assert rig.take() is None
    rig.silent = set()
    replies = rig.ask()
    rig.run(0.1)
    rig.say(FAIL)
    assert replies.final.retries_used == 1


def test_a_dead_optional_camera_is_left_out_after_a_short_grace():
    rig = Rig(TWO)
    rig.start()
    rig.silent = {"wrist"}
    rig.run(0.1)
    replies = rig.ask()
    rig.run(0.3)
    rig.say(PASS)
    assert replies.final.views == ("front",)
    assert replies.final.details["cameras_left_out"] == "wrist"


def test_with_only_optional_cameras_one_is_still_needed():
    rig = Rig([Camera("front", required=False)])
    rig.start()
    rig.silent = {"front"}
    rig.run(0.1)
    replies = rig.ask()
    rig.run(1.5)
    assert replies.final.fault == "stale_camera"


@pytest.mark.parametrize(("camera", "fault"), [("front", "bad_image"), ("wrist", "")])
def test_a_frame_that_fails_to_decode(camera, fault):
    def broken():
        raise Undecided(Fault.BAD_IMAGE, "cut")

    rig = Rig(TWO)
    rig.start()
    rig.ros += 1
    replies = rig.ask()
    rig.frame(camera, image=Encoded(rig.scene, broken))
    rig.run(0.1)
    if not fault:
        assert [view.name for view in rig.say(PASS).question.views] == ["front"]
    assert replies.final.fault == fault


def test_a_jump_back_in_time_ends_attempts_and_clears_the_buffers():
    rig = Rig()
    rig.start()
    rig.run(10)
    rig.ros -= 10 * NS
    rig.do("tick")
    assert rig.verifier.cameras["front"].newest is None
    rig.run(1)
    assert rig.ask().final.fault == rig.ask().final.fault == "clock_jump"
    assert rig.attempt(PASS, "b").passed


def test_deadlines_hold_while_ros_time_is_paused():
    rig = Rig()
    rig.start()
    rig.silent = {"front"}
    rig.run(0.1)
    replies = rig.ask(timeout_s=3)
    rig.run(3, paused=True)
    assert replies.final.fault == "stale_camera"


def test_with_no_clock_at_all_the_end_frame_still_comes_after_the_end():
    rig = Rig()
    rig.ros = 0
    rig.run(0.5, paused=True)
    rig.steady += 0.01
    rig.do("started", Request("a", "grasp"), 0)
    rig.run(0.5, paused=True)
    rig.steady += 0.01
    rig.ask()
    assert rig.take() is None
    rig.scene = rig.scene + 50
    rig.run(0.1, paused=True)
    (view,) = rig.take().question.views
    assert (view.start.min(), view.end.min()) == (100, 150)


def test_asking_again_gives_the_same_verdict_for_one_inference_and_one_retry():
    rig = Rig()
    rig.start()
    first, second = rig.ask(), rig.ask()
    rig.run(0.1)
    rig.say(FAIL)
    rig.do("finished", "a", 0)
    assert first.final == second.final == rig.ask().final == rig.verdicts[0]
    assert (len(rig.verdicts), rig.take()) == (1, None)
    assert rig.attempt(FAIL, "b").retries_used == 2


def test_an_id_used_again_is_a_new_attempt():
    rig = Rig()
    assert rig.attempt(PASS).passed
    assert not rig.attempt(FAIL).passed


def test_a_repeated_start_keeps_the_first_start_frames():
    rig = Rig()
    rig.start()
    rig.scene = rig.scene + 50
    rig.run(0.5)
    rig.start()
    rig.ask()
    assert rig.take().question.views[0].start.min() == 100


def test_a_request_may_overtake_its_started_event():
    rig = Rig()
    early, never = rig.ask("a"), rig.ask("b")
    rig.start()
    rig.run(0.5)
    rig.say(PASS)
    assert (early.final.passed, never.final.fault) == (True, "unknown_attempt")


def test_an_unknown_that_nobody_asked_for_goes_to_the_first_asker():
    rig = Rig()
    rig.start()
    rig.do("finished", "a", 0)
    rig.say(undecided(Fault.SERVER_ERROR, "500"))
    assert rig.ask().final.fault == "server_error"
    again = rig.ask()
    rig.say(PASS)
    assert again.final.passed


def test_each_waiter_has_its_own_deadline_and_the_last_ends_the_look():
    rig = Rig()
    rig.start()
    short, long = rig.ask(timeout_s=1), rig.ask(timeout_s=2)
    job = rig.take()
    rig.run(1)
    assert (short.final.fault, long, job.stop.is_set()) == ("timeout", [], False)
    rig.run(1)
    assert (long.final.fault, job.stop.is_set(), len(rig.verdicts)) == ("timeout", True, 1)


def test_a_look_that_nobody_waits_for_has_the_default_deadline():
    rig = Rig(timeout_s=2)
    rig.start()
    rig.do("finished", "a", 0)
    rig.run(2.1)
    assert rig.verdicts[0].fault == "timeout"


def test_a_deadline_after_the_outcome_gives_the_reasoning_so_far():
    rig = Rig()
    rig.start()
    replies = rig.ask(timeout_s=1)
    rig.say(dataclasses.replace(OUTCOME_ONLY, reasoning="The cup"), done=False)
    rig.run(1)
    verdict = replies.final
    assert (verdict.outcome, verdict.category, verdict.reasoning) == ("fail", "other", "The cup")
    assert (verdict.retries_used, verdict.details["reasoning_cut"]) == (1, "timeout")


def test_advice_in_feedback_is_provisional_and_counts_nothing():
    rig = Rig()
    rig.start()
    replies = rig.ask()
    rig.say(OUTCOME_ONLY, done=False)
    rig.say(dataclasses.replace(FAIL, category="wrong_object"))
    assert (replies[0].complete, replies[0].advice) == (False, "retry")
    assert (replies.final.advice, replies.final.retries_used) == ("replan", 0)


def test_reasoning_yields_to_the_next_verdict_but_the_category_does_not():
    rig = Rig()
    rig.start("a")
    rig.start("b")
    first = rig.ask("a")
    job = rig.say(OUTCOME_ONLY, done=False)
    rig.ask("b")
    assert not job.stop.is_set()
    rig.say(FAIL, done=False)
    rig.do("tick")
    assert job.stop.is_set()
    assert first.final.category == "no_progress"
    assert "reasoning_cut" in first.final.details


@pytest.mark.parametrize(("asked", "stopped"), [("a", False), ("b", True)])
def test_preparing_yields_only_to_the_verdict_of_another_attempt(asked, stopped):
    rig = Rig()
    rig.start("a")
    rig.start("b")
    preparing = rig.verifier.jobs.take()
    rig.ask(asked)
    assert preparing.stop.is_set() == stopped


def test_cancelling_stops_the_judge_and_aborting_uses_no_retry():
    rig = Rig()
    rig.start()
    replies = rig.ask()
    job = rig.take()
    rig.do("cancel", replies.waiter)
    assert (replies.final.fault, job.stop.is_set()) == ("cancelled", True)
    rig.verifier.jobs.finish()
    rig.start("b")
    rig.do("aborted", "b")
    assert rig.ask("b").final.fault == "aborted"
    assert rig.attempt(FAIL, "c").retries_used == 1


def test_begin_waits_for_a_camera_that_is_starting_and_refuses_a_dead_one():
    rig, receipts = Rig(), []
    rig.silent = {"front"}
    rig.run(2)
    rig.do("begin", Request("a", "grasp"), receipts.append)
    rig.run(2.2)
    assert rig.ask("a").final.fault == receipts[0].fault == "stale_camera"
    rig.do("begin", Request("", "grasp"), receipts.append)
    rig.run(0.5)
    assert len(receipts) == 1
    rig.frame()
    assert receipts[1]
    assert receipts[1].attempt_id
    assert rig.published == []


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        (Request("a", " "), "empty"),
        (Request("", "grasp"), "attempt_id"),
        (Request("a", "x" * 10**6), "limit is 2000"),
        (Request("a", "grasp", episode_id="e" * 300), "episode_id"),
    ],
)
def test_a_bad_event_is_refused_on_the_topic_and_to_whoever_asks(request_, words):
    rig = Rig()
    rig.do("started", request_, 0)
    verdict = rig.ask(request_.attempt_id).final
    assert verdict == rig.verdicts[0]
    assert (verdict.fault, words in verdict.reasoning) == ("bad_request", True)
    assert len(verdict.subtask) <= 2000


@pytest.mark.parametrize("timeout_s", [-1.0, math.nan, math.inf])
def test_a_bad_timeout_is_refused(timeout_s):
    assert Rig().ask(timeout_s=timeout_s).final.fault == "bad_request"


def test_limits_are_refused_by_name_and_forgotten_attempts_make_room():
    rig = Rig(timeout_s=10)
    for number in range(MAX_OPEN + 1):
        rig.start(str(number))
    assert (rig.verdicts[0].fault, str(MAX_OPEN) in rig.verdicts[0].reasoning) == ("busy", True)
    rig.run(10)
    assert rig.attempt(PASS, "new").passed
    assert rig.ask("0").final.fault == "aborted"
    replies = [rig.ask("1") for _ in range(MAX_WAITING + 1)]
    assert (replies[-2], replies[-1].final.fault) == ([], "busy")


def plan(rig, judgement, name="", steps=("grasp cup",)):
    replies = Replies()
    rig.do("verify_plan", Request(name, task="tidy", episode_id="e", plan=steps), 0.0, replies.add)
    rig.run(2.1)
    job = None if replies else rig.say(judgement)
    return replies.final, job


def test_a_plan_is_judged_on_the_first_camera_and_counted_once():
    rig = Rig(TWO, max_replans=1)
    verdict, job = plan(rig, FAIL, "p")
    assert [(view.name, view.end) for view in job.question.views] == [("front", None)]
    assert (verdict.kind, verdict.advice, verdict.replans_used) == ("plan", "replan", 1)
    assert plan(rig, FAIL, "p") == (verdict, None)
    assert plan(rig, FAIL, "p", ("release",))[0].advice == "abort"
    assert plan(rig, PASS, steps=())[0].fault == "bad_request"


def test_with_no_fresh_frame_only_the_rules_can_decide_a_plan():
    rig = Rig()
    rig.silent = {"front"}
    rig.run(2)
    verdict, job = plan(rig, dataclasses.replace(FAIL, basis="rules"))
    assert (verdict.advice, job.question.views) == ("replan", ())
    assert plan(rig, PASS)[0].fault == plan(rig, FAIL)[0].fault == "stale_camera"


ACTIONS = ("start", "finish", "abort", "ask", "cancel", "run", "mute", "jump", "partial", "answer")


@given(
    st.lists(st.tuples(st.sampled_from(ACTIONS), st.sampled_from("ab")), min_size=20, max_size=60)
)
def test_in_any_order_each_request_gets_one_answer_in_time_and_only_from_fresh_frames(steps):
    rig, asked = Rig(TWO, ahead=True, timeout_s=2, max_retries=255), []
    for action, name in steps:
        if action == "start":
            rig.start(name)
        elif action == "finish":
            rig.do("finished", name, 0)
        elif action == "abort":
            rig.do("aborted", name)
        elif action == "ask":
            asked.append((rig.steady, rig.ask(name)))
        elif action == "cancel" and asked:
            rig.do("cancel", asked[-1][1].waiter)
        elif action == "run":
            rig.run(1.3)
        elif action == "mute":
            rig.silent ^= {"front" if name == "a" else "wrist"}
        elif action == "jump":
            rig.ros -= 5 * NS
            rig.do("tick")
        elif action in ("partial", "answer") and (rig.verifier.jobs.running or rig.take()):
            rig.say(FAIL, done=action == "answer")
        assert all(r.final is not None for since, r in asked if rig.steady > since + 2)
    rig.run(2.1)
    assert all(replies.final is not None for _, replies in asked)
    failures = [report for report in rig.published if report.verdict.outcome == "fail"]
    assert [r.verdict.retries_used for r in failures] == list(range(1, len(failures) + 1))
    for report in failures:
        assert "front" in report.verdict.views
        assert all(a < b for a, b in zip(report.start_stamps, report.end_stamps, strict=True))


@pytest.mark.parametrize("dead", [False, True])
def test_a_closed_attempt_frees_its_frames_without_the_cycle_collector(dead):
    rig = Rig(ahead=True)
    gc.disable()
    try:
        rig.start()
        frame = weakref.ref(rig.verifier.jobs.take().question.views[0].start)
        rig.verifier.jobs.finish()
        rig.silent = {"front"} if dead else set()
        rig.run(1.5)
        rig.ask()
        rig.run(1.5)
        if not dead:
            rig.say(FAIL)
        rig.do("aborted", "a")
        rig.verifier.cameras["front"].clear()
        rig.published.clear()
        rig.silent = set()
        rig.steady += RETRY_WITHIN_S  # A failure's start is kept for its retry.
        rig.run(0.1)
        assert frame() is None
    finally:
        gc.enable()


def test_already_done_is_final_and_counted_once():
    rig = Rig()
    verdict = rig.attempt(ALREADY_DONE)
    assert (verdict.outcome, verdict.advice, verdict.replans_used) == ("unknown", "replan", 1)
    assert rig.ask().final == verdict
    assert rig.verdicts == [verdict]


def test_a_judge_that_is_too_slow_for_its_planners_still_answers_some_and_then_all():
    rig, names, due = Rig(timeout_s=4), map(str, itertools.count()), 0.0

    def faults(seconds, each_s):
        """A planner comes each second, and the judge needs `each_s` for one verdict."""
        nonlocal due
        jobs, known = rig.verifier.jobs, len(rig.verdicts)
        for tenth in range(10 * seconds):
            if tenth % 10 == 0:
                rig.do("started", Request(name := next(names), "grasp the cup"), 0)
                rig.ask(name)
            rig.run(0.1)
            if jobs.running and jobs.running.stop.is_set():
                jobs.finish()
            elif jobs.running and rig.steady >= due:
                rig.say(PASS)
            if not jobs.running and rig.take():
                due = rig.steady + each_s
        return [verdict.fault for verdict in rig.verdicts[known:]]

    faults(20, each_s=1.5)
    assert faults(20, each_s=1.5).count("") >= 8  # Of the 13 that it has time for.
    faults(10, each_s=0.5)
    assert set(faults(10, each_s=0.5)) == {""}
