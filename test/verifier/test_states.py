import dataclasses

import pytest
from fakes import FAIL, PASS
from rig import Rig

from guardian_ros.core.request import Request
from guardian_ros.core.verdict import undecided
from guardian_ros.sensing.stamps import NS
from guardian_ros.verifier.early import MAX_JOBS
from guardian_ros.verifier.events import Concluded, StateChanged
from guardian_ros.verifier.registry import LOOK_AGAIN_S

UNSURE = undecided("unsure", "")


def test_listeners_hear_each_state_and_each_verdict():
    rig, heard = Rig(), []
    rig.events.listen(StateChanged, lambda event: heard.append(event.state.value))
    rig.events.listen(Concluded, lambda event: heard.append(event.report.verdict.outcome))
    rig.attempt(UNSURE)
    rig.ask()
    rig.run(0.1)
    rig.say(PASS)
    first = ["starting", "running", "ending", "judging", "unknown", "undecided"]
    assert heard == [*first, "ending", "judging", "pass", "closed"]


@pytest.mark.parametrize("how", ["started", "begin"])
def test_a_restarted_planner_gets_new_start_frames_and_one_verdict(how):
    rig = Rig()
    rig.start("try-1")
    rig.run(120)
    rig.scene = rig.scene + 50
    rig.run(0.1)
    rig.do(how, Request("try-1", "grasp the cup"), 0 if how == "started" else print)
    rig.run(0.1)
    rig.ask("try-1")
    assert rig.say(PASS).question.views[0].start.min() == 150
    assert [verdict.outcome for verdict in rig.verdicts] == ["pass"]


def test_a_begin_that_is_resent_is_one_attempt():
    rig, receipts = Rig(), []
    rig.silent = {"front"}
    rig.run(2)
    for _ in range(2):
        rig.do("begin", Request("a", "grasp"), receipts.append)
    rig.frame()
    assert (list(map(bool, receipts)), rig.verifier.open_attempts) == ([True, True], 1)


def test_an_old_unknown_is_not_judged_on_a_later_scene_and_resets_no_count():
    rig = Rig()
    rig.attempt(UNSURE, "old")
    assert [rig.attempt(FAIL, name).retries_used for name in "ab"] == [1, 2]
    assert (rig.ask("old").final.fault, rig.take()) == ("unsure", None)
    assert rig.attempt(FAIL, "c").retries_used == 3


def test_an_unknown_that_comes_after_the_next_start_stands():
    rig = Rig()
    rig.start("old")
    rig.ask("old")
    rig.start("next")
    rig.say(UNSURE)
    assert (rig.ask("old").final.fault, rig.take()) == ("unsure", None)


def test_attempts_expire():
    rig = Rig(max_attempt_s=5)
    rig.start("orphan")
    rig.attempt(UNSURE)
    rig.run(LOOK_AGAIN_S + 0.1)
    assert [verdict.fault for verdict in rig.verdicts] == ["unsure", "expired"]
    assert (rig.ask("orphan").final.fault, rig.ask().final.fault) == ("expired", "unsure")


@pytest.mark.parametrize(("followed", "jobs"), [(False, MAX_JOBS), (True, 0)])
def test_an_orphan_does_not_run_the_model_for_ever(followed, jobs):
    rig, ran = Rig(ahead=True), 0
    rig.start("orphan")
    if followed:
        rig.attempt(PASS)
    for passer_by in range(2 * MAX_JOBS):
        rig.scene = rig.scene + 50 if passer_by % 2 else rig.scene - 50
        rig.run(0.6)
        if rig.take():
            ran += 1
            rig.say(PASS)
    assert ran == jobs


@pytest.mark.parametrize("first", ["request", "event"])
def test_a_short_deadline_does_not_cut_anothers_verdict(first):
    rig = Rig()
    rig.start()
    rig.ask() if first == "request" else rig.do("finished", "a", 0)
    hurried = rig.ask(timeout_s=1)
    rig.say(dataclasses.replace(FAIL, category=""), done=False)
    rig.run(1)
    assert (hurried.final.category, hurried.final.details) == (
        "other",
        {"reasoning_cut": "timeout"},
    )
    rig.say(dataclasses.replace(FAIL, category="wrong_object"))
    (verdict,) = rig.verdicts
    assert (verdict.category, verdict.advice, verdict.details) == ("wrong_object", "replan", {})


def test_a_callback_that_raises_costs_nobody_else():
    rig = Rig()
    rig.events.listen(Concluded, lambda _: 1 / 0)
    rig.do("begin", Request("a", "grasp"), lambda _: 1 / 0)
    rig.do("verify", "a", 1.0, lambda _: 1 / 0)
    other = rig.ask(timeout_s=2)
    rig.run(2)
    assert other.final.fault == "timeout"


@pytest.mark.parametrize("offset_s", [0, -3600, 37])
@pytest.mark.parametrize("lag_s", [5, 11, 300])
def test_a_camera_that_falls_behind_is_stale_until_it_catches_up(offset_s, lag_s):
    rig = Rig()
    rig.ros += 10_000 * NS
    buffer, frame, late = rig.verifier.cameras["front"], rig.frame, [0]
    buffer.__init__(buffer.source)
    rig.frame = lambda camera: frame(camera, rig.ros + (offset_s - late[0]) * NS)
    rig.run(1)
    rig.start()
    late[0] = lag_s
    rig.run(2)
    replies = rig.ask()
    rig.run(1.5)
    assert (replies.final.fault, rig.take()) == ("stale_camera", None)
    late[0] = 0
    rig.run(0.5)
    assert rig.attempt(PASS, "b").passed


def test_a_frame_that_arrives_after_the_receipt_is_never_the_start():
    rig, receipts = Rig(), []
    frame = rig.frame
    rig.frame = lambda camera: frame(camera, rig.ros - 9 * NS // 10)
    rig.run(2)
    rig.do("begin", Request("a", "grasp"), receipts.append)
    while not receipts:
        rig.run(0.1)
    rig.scene = rig.scene + 50
    rig.run(2)
    rig.ask()
    rig.run(1)
    (view,) = rig.take().question.views
    assert (view.start.min(), view.end.min()) == (100, 150)


def test_a_frame_that_arrived_before_the_end_is_never_the_end():
    rig = Rig()
    rig.start()
    rig.frame(stamp=rig.ros + NS // 5)
    rig.ros += NS // 100
    rig.ask()
    assert rig.take() is None


@pytest.mark.parametrize(("fault", "promised"), [("unsure", False), ("server_error", True)])
def test_a_pass_after_unsure_says_that_it_is_outside_the_promise(fault, promised):
    rig = Rig()
    rig.attempt(undecided(fault, ""))
    replies = rig.ask()
    rig.run(0.1)
    rig.say(dataclasses.replace(PASS, calibrated=True))
    assert replies.final.calibrated == ("look 2" not in replies.final.reasoning) == promised
