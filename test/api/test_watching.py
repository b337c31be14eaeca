import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import table
from damage import scene
from fakes import PASS, ScriptedJudge
from watchers import DONE, GOING, watching

from guardian_ros import Guardian, InputError
from guardian_ros.sensing.signals.collector import MAX_KEPT

A, B = scene(0), scene(0, 30)


@pytest.fixture(scope="module")
def taught(watching_judge):
    with Guardian(judge=watching_judge, runtime="cpu", threads=1) as guardian:
        yield guardian


@pytest.mark.parametrize(
    ("fault", "at_s", "warning", "outcome"),
    [("", table.DONE_S + 0.2, "", "pass"), ("drop", table.FAULT_S, "dropped", "fail")],
)
def test_a_drawn_run_is_stopped_and_then_verified(taught, fault, at_s, warning, outcome):
    run, heard = table.run(20, fault), queue.Queue()
    [view], felt = run.views, {signal.name: signal.read() for signal in run.signals}
    watch = taught.watch(table.PUT, {"top": view.start}, episode_id="e", on_progress=heard.put)
    for row, time_s in enumerate(felt["gripper"].times):
        now = {n: dict(zip(s.channels, s.values[row], strict=True)) for n, s in felt.items()}
        watch.step({"top": view.at(time_s)}, time_s=time_s, signals=now)
        if watch.should_stop:
            break
    cause = watch.wait(0)
    assert (cause.done, cause.warning, cause.episode_id) == (not fault, warning, "e")
    assert 0 <= round(cause.elapsed_s - at_s, 3) <= 0.2
    assert watch.verify({"top": view.at(time_s + 0.2)}).outcome == outcome
    while heard.get(timeout=60) != cause:
        pass


class Held:
    """A look that lasts until it is let go or stopped."""

    def __init__(self):
        self.seen, self.go = queue.Queue(), threading.Semaphore(0)
        self.busy = False

    def __call__(self, moment, time_s, stop):
        self.busy = True
        self.seen.put((time_s, moment))
        try:
            while not self.go.acquire(timeout=0.01):
                stop.check()
        finally:
            self.busy = False
        return DONE

    def verdict(self, question, stop):
        assert not self.busy
        return PASS


def test_offering_never_waits_and_skips_frames_but_no_samples():
    held, buffer = Held(), A.copy()
    watch = Guardian(judge=watching(held), timeout_s=600).watch("grasp", buffer)
    watch.offer(buffer, time_s=1, signals={"force": 1})
    assert held.seen.get(timeout=60)[0] == 1
    buffer[:] = B
    for time_s in (2, 3, 4):
        assert watch.offer(buffer, time_s=time_s, signals={"force": time_s}).share is None
    buffer[:] = 0
    held.go.release(2)
    assert watch.wait(60).done
    time_s, moment = held.seen.get_nowait()
    assert (time_s, moment.signals[0].read().values.ravel().tolist()) == (4, [1, 2, 3, 4])
    assert np.array_equal(moment.views[0].start, A)
    assert np.array_equal(moment.views[0].end, B)


def test_a_verdict_stops_a_look_and_never_shares_the_model_with_one():
    held = Held()
    guardian = Guardian(judge=watching(held, held.verdict), timeout_s=600)
    watch = guardian.watch("grasp", A)
    with ThreadPoolExecutor() as pool:
        stepping = pool.submit(watch.step, B, time_s=1)
        held.seen.get(timeout=60)
        assert guardian.verify("another", A, B)
        held.seen.get(timeout=60)  # The look is made again.
        held.go.release()
        assert stepping.result(60).share == 1
    watch.offer(B, time_s=2)
    held.seen.get(timeout=60)
    assert watch.verify(B)
    assert (watch.wait(600).elapsed_s, held.seen.empty()) == (1, True)


def test_closing_the_guardian_ends_a_look_and_the_wait():
    held = Held()
    with Guardian(judge=watching(held), timeout_s=600) as guardian:
        watch = guardian.watch("grasp", A)
        watch.offer(B, time_s=1)
        held.seen.get(timeout=60)
    assert (held.busy, watch.wait(600).fault) == (False, "unavailable")


def test_a_fast_simulator_renders_only_what_is_looked_at():
    rendered = []
    watch = Guardian(judge=watching(lambda *_: GOING)).watch("grasp", A)
    for step in range(1, 161):
        watch.step(lambda: rendered.append(1) or B, time_s=step / 80)
    assert (len(rendered), round(watch.latest.rate_hz)) == (10, 5)


def test_a_camera_that_falls_silent_is_never_done():
    watch = Guardian(judge=watching(lambda *_: DONE)).watch("grasp", A)
    watch.step(B, time_s=0.2)
    found = [watch.step(None, time_s=time_s) for time_s in (0.4, 2)] + [watch.step(B, time_s=3)]
    assert [(p.fault, p.done) for p in found] == [("", False), ("stale_camera", False), ("", False)]


def test_the_verdict_gets_a_long_signal_thinned_with_its_ends_whole():
    judge = watching(lambda *_: GOING)
    watch = Guardian(judge=judge).watch("grasp", A, signals={"force": -1})
    for second in range(60):
        times = second + np.arange(-100, 1001) / 1000
        watch.step(None, time_s=second + 1, signals={"force": (times, times)})
    assert watch.verify(B, signals={"force": 99})
    values = judge.asked[0].signals[0].read().values.ravel()
    assert len(values) <= MAX_KEPT + 501
    assert values[[0, -3, -2, -1]] == pytest.approx([-1, 59.999, 60, 99])
    assert (np.diff(values) > 0).all()


@pytest.mark.parametrize(
    ("judge", "watch_hz", "cure"),
    [(ScriptedJudge(), 5, "guardian teach --demos"), (watching(print), 0, "watch_hz")],
)
def test_what_cannot_be_watched_says_so_at_once_and_is_still_verified(judge, watch_hz, cure):
    watch = Guardian(judge=judge, watch_hz=watch_hz).watch("grasp", A)
    found = watch.wait(600)
    assert (found.fault, cure in found.reasoning) == ("no_judge", True)
    assert watch.offer(B) == found
    assert watch.verify(B)


@pytest.mark.parametrize(
    ("frames", "time_s", "signals", "words"),
    [
        (B, 0.5, None, "never goes back"),
        (B, float("nan"), None, "never goes back"),
        ({"other": B}, 2, None, "began with"),
        (B / 255, 2, None, "uint8"),
        (B, 2, {"force": "hard"}, "only numbers"),
        (B, 2, {"force": (1, 2)}, "had the channels"),
        (B, 2, {"force": ([1.8e9], [1])}, "ahead of the frames"),
        (B, 2, dict.fromkeys(map(str, range(16)), 0), "the limit is 16"),
    ],
)
def test_bad_input_is_named_and_the_watch_goes_on(frames, time_s, signals, words):
    watch = Guardian(judge=watching(lambda *_: GOING)).watch("grasp", A, signals={"force": 0})
    watch.step(B, time_s=1)
    with pytest.raises(InputError, match=words):
        watch.offer(frames, time_s=time_s, signals=signals)
    assert watch.step(B, time_s=2).elapsed_s == 2
