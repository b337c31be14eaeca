import queue
import threading
import time

import numpy as np
import pytest
from fakes import PASS, ScriptedJudge, picture

from guardian_ros.core.request import Request
from guardian_ros.core.settings import Camera, Settings
from guardian_ros.sensing.stamps import Encoded
from guardian_ros.verifier.threads import LiveVerifier

CAMERA = Camera("front", check_quality=False)  # `picture` is noise.
SETTINGS = Settings(cameras=(CAMERA,), max_frame_age_s=60, timeout_s=120)


def attempt(live, end=None, timeout_s=0.0):
    replies = queue.SimpleQueue()
    live.add_frame("front", Encoded.of(picture(0)))
    live.started(Request("a", "grasp"))
    live.verify("a", replies.put, timeout_s)
    live.add_frame("front", end or Encoded.of(picture(1)))
    while not (verdict := replies.get(timeout=120).verdict).complete:
        pass
    return verdict


def test_the_judge_gets_the_frames_and_the_threads_end():
    judge, before = ScriptedJudge(), set(threading.enumerate())
    live = LiveVerifier(SETTINGS, judge)
    assert attempt(live).passed
    (view,) = judge.asked[0].views
    assert np.array_equal(view.start, picture(0))
    assert np.array_equal(view.end, picture(1))
    live.close()
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
        assert not thread.is_alive()


@pytest.mark.parametrize("where", ["decode", "judge"])
def test_a_crash_is_unknown_and_the_next_attempt_works(where):
    answers = [lambda: 1 / 0, lambda: PASS][where == "decode" :]
    with LiveVerifier(SETTINGS, ScriptedJudge(lambda *_: answers.pop(0)())) as live:
        end = Encoded(picture(1), lambda: 1 / 0) if where == "decode" else None
        verdict = attempt(live, end)
        assert verdict.fault == {"decode": "bad_image", "judge": "model_error"}[where]
        assert "ZeroDivisionError" in verdict.reasoning
        assert attempt(live).passed


def test_the_judges_thread_outlives_an_error_outside_the_judge():
    failed = threading.Event()

    def clock():
        if threading.current_thread().name == "guardian-judge" and not failed.is_set():
            failed.set()
            raise RuntimeError
        return time.time_ns()

    with LiveVerifier(SETTINGS, ScriptedJudge(), clock=clock) as live:
        live.add_frame("front", Encoded.of(picture(2)))
        live.started(Request("read ahead", "grasp"))
        live.add_frame("front", Encoded.of(picture(3)))
        assert failed.wait(60)
        assert attempt(live, timeout_s=20).passed


def test_a_judge_that_hangs_holds_up_neither_the_reply_nor_close():
    entered, release = threading.Event(), threading.Event()

    def hang(question, stop):
        entered.set()
        release.wait(120)
        return PASS

    live = LiveVerifier(SETTINGS, ScriptedJudge(hang))
    while not entered.is_set():
        assert attempt(live, timeout_s=0.2).fault == "timeout"
    assert not live.close()
    release.set()


def test_a_callback_that_raises_does_not_stop_the_deadlines():
    raised = threading.Event()

    def broken(report):
        raised.set()
        raise RuntimeError

    with LiveVerifier(SETTINGS, ScriptedJudge()) as live:
        live.verify("never started", broken, 0.1)
        assert raised.wait(60)
        replies = queue.SimpleQueue()
        live.verify("nor this", replies.put, 0.1)
        assert replies.get(timeout=60).verdict.fault == "unknown_attempt"
