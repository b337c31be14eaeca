import json
import threading
from pathlib import Path

import numpy as np
import pytest
from damage import scene
from fakes import FAIL, ScriptedJudge
from PIL import Image

from guardian_ros import Guardian, InputError, Settings

A, B = scene(0), scene(0, 30)


def test_failures_retry_three_times_and_then_replan():
    guardian = Guardian(judge=ScriptedJudge(lambda *_: FAIL))
    verdicts = [guardian.verify("grasp", A, B, episode_id="one") for _ in range(4)]
    assert [v.advice for v in verdicts] == ["retry"] * 3 + ["replan"]
    assert not any(verdicts)
    assert guardian.verify("grasp", A, B, episode_id="two").retries_used == 1
    assert json.loads(json.dumps(verdicts[0].to_dict()))["outcome"] == "fail"


def test_frames_may_be_arrays_images_or_paths(tmp_path):
    Image.fromarray(B).save(tmp_path / "b.png")
    judge = ScriptedJudge()
    cameras = {"cameras": ["left", "wrist"], "camera.wrist.moving": True}
    guardian = Guardian(Settings(timeout_s=7), judge=judge, **cameras)
    verdict = guardian.verify(
        "grasp", [A, Image.fromarray(A)], [tmp_path / "b.png", str(tmp_path / "b.png")]
    )
    assert (verdict.views, guardian.settings.timeout_s) == (("left", "wrist"), 7)
    views = judge.asked[0].views
    assert [view.moving for view in views] == [False, True]
    np.testing.assert_array_equal([[view.start, view.end] for view in views], [[A, B]] * 2)


@pytest.mark.parametrize(
    ("subtask", "start", "end", "message"),
    [
        (" ", A, B, "empty"),
        ("x" * 2001, A, B, "the limit is 2000"),
        ("grasp", [A, A], [B], "a start and an end"),
        ("grasp", [], [], "a start and an end"),
        ("grasp", A, None, "a start and an end"),
        ("grasp", {"left": A}, {"right": B}, "a start and an end"),
        ("grasp", A / 255, B, "RGB uint8"),
        ("grasp", A[..., 0], B, "RGB uint8"),
        ("grasp", A[:0], B, "RGB uint8"),
        ("grasp", [A] * 9, [B] * 9, "the limit is 8"),
    ],
    ids=range(10),
)
def test_bad_input_is_refused(subtask, start, end, message):
    with pytest.raises(InputError, match=message):
        Guardian(judge=ScriptedJudge()).verify(subtask, start, end)


def test_a_misspelt_option_is_named():
    with pytest.raises(InputError, match="Did you mean 'max_retries'"):
        Guardian(max_retrys=1)


def test_a_crash_in_the_judge_is_unknown():
    verdict = Guardian(judge=ScriptedJudge(lambda *_: 1 / 0)).verify("grasp", A, B)
    assert (verdict.outcome, verdict.fault, verdict.advice) == (
        "unknown",
        "model_error",
        "look_again",
    )


def test_a_black_end_frame_is_refused_as_the_node_refuses_it():
    judge = ScriptedJudge()
    assert Guardian(judge=judge).verify("grasp", A, A * 0).fault == "unusable_frame"
    unchecked = {"cameras": ["front"], "camera.front.check_quality": False}
    assert Guardian(judge=judge, **unchecked).verify("grasp", A, A * 0).passed
    assert len(judge.asked) == 1


@pytest.mark.parametrize("judge", ["cell", Path(__file__).parents[1] / "release/4180b71/judge"])
def test_a_judge_may_be_a_name_or_a_folder(judge):
    with Guardian(judge=judge, runtime="cpu") as guardian:
        assert guardian.judge.name.startswith("head ")


def test_the_wait_for_another_thread_is_inside_the_deadline():
    entered, release = threading.Event(), threading.Event()

    def hang(question, stop):
        entered.set()
        release.wait(60)
        return FAIL

    guardian = Guardian(judge=ScriptedJudge(hang), timeout_s=0.1)
    first = threading.Thread(target=guardian.verify, args=("grasp", A, B))
    first.start()
    entered.wait(60)
    assert (guardian.verify("grasp", A, B).fault, first.is_alive()) == ("timeout", True)
    release.set()
    first.join()
