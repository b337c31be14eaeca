import pytest
from fakes import FAIL, PASS
from rig import Rig

from guardian_ros.core.settings import Camera
from guardian_ros.core.verdict import Fault, undecided


@pytest.fixture
def rig():
    """An attempt whose scene has changed and come to rest."""
    rig = Rig(ahead=True)
    rig.start()
    rig.run(0.4)
    assert rig.take() is None
    rig.scene = rig.scene + 40
    rig.run(0.9)
    return rig


def finish(rig):
    rig.ros += 1
    replies = rig.ask()
    rig.run(0.1)
    return replies


def test_an_early_verdict_is_reused_and_counts_only_at_the_end(rig):
    rig.say(FAIL)
    rig.run(3)
    assert (rig.published, rig.take()) == ([], None)
    verdict = finish(rig).final
    assert (verdict.retries_used, verdict.details["judged_ahead"]) == (1, "finished")
    assert rig.published[0].end_stamps == (rig.ros,)


def test_a_running_job_is_joined(rig):
    job = rig.take()
    replies = finish(rig)
    assert rig.say(PASS) is job
    assert replies.final.details["judged_ahead"] == "under way"


def test_a_small_change_just_before_the_end_is_judged_anew(rig):
    rig.say(PASS)
    rig.scene = rig.scene.copy()
    rig.scene[13:21, 30:38, 1] += 25
    replies = finish(rig)
    assert replies == []
    assert rig.say(FAIL).question.views[0].end[15, 33, 1] > 160
    assert (replies.final.passed, replies.final.details) == (False, {})


def test_a_slow_drift_stops_the_early_job(rig):
    job = rig.take()
    for _ in range(20):
        rig.scene = rig.scene + 1
        rig.run(0.3)
    assert job.stop.is_set()


def test_an_early_pass_is_not_given_once_the_camera_has_died(rig):
    rig.say(PASS)
    rig.silent = {"front"}
    replies = finish(rig)
    rig.run(1.2)
    assert replies.final.fault == "stale_camera"


def test_an_early_unknown_is_not_reused(rig):
    rig.say(undecided(Fault.MODEL_ERROR, ""))
    replies = finish(rig)
    rig.say(PASS)
    assert replies.final.passed


def test_the_early_job_yields_to_a_verdict(rig):
    job = rig.take()
    rig.start("b")
    rig.ask("b")
    assert job.stop.is_set()


def test_a_scene_that_never_moved_is_judged_too():
    rig = Rig(ahead=True)
    rig.start()
    rig.run(1.6)
    rig.say(FAIL)
    assert "judged_ahead" in finish(rig).final.details


@pytest.mark.parametrize(("change", "same"), [(0, True), (30, False)])
def test_the_last_end_frame_is_the_next_start_frame_if_nothing_changed(rig, change, same):
    end = rig.say(PASS).question.views[0].end
    finish(rig)
    rig.scene = rig.scene + change
    rig.run(0.2)
    rig.start("b")
    assert (rig.verifier.jobs.take().question.views[0].start is end) == same


def test_judging_starts_within_two_frames_of_rest():
    rig = Rig([Camera("left"), Camera("right")], ahead=True)
    rig.start()
    for _ in range(6):
        rig.scene = rig.scene + 20
        rig.run(0.1)
        assert rig.take() is None
    rig.run(0.2)
    assert [view.end.min() for view in rig.take().question.views] == [220, 220]


def test_a_slow_camera_is_not_taken_for_a_still_one():
    rig = Rig(ahead=True)
    rig.start()
    rig.silent = {"front"}
    for _ in range(5):
        rig.scene = rig.scene + 20
        rig.frame()
        rig.run(0.8)
        assert rig.take() is None
