from concurrent.futures import Future

import numpy as np
from fakes import FAIL
from rig import Rig

from guardian_ros.sensing import history


def times_of(seconds, **settings):
    rig = Rig(**settings)
    rig.start()
    rig.run(seconds)
    rig.ask()
    rig.run(0.1)
    rig.say(FAIL)
    return [frame.time_s for frame in rig.published[-1].timeline.views[0].frames[1:-1]]


def test_a_long_attempt_keeps_a_bounded_and_even_sample():
    times = times_of(25, diagnose=True)
    assert history.MAX_MOMENTS // 2 <= len(times) <= history.MAX_MOMENTS
    assert times[-1] - times[0] > 20
    assert np.diff(times).max() < 1.5 * np.diff(times).min()


def test_large_frames_make_it_sparser(monkeypatch):
    monkeypatch.setattr(history, "MAX_BYTES", 4 * 48 * 64 * 3)
    assert times_of(10, diagnose=True) == [3.2, 6.4, 9.5]


def test_frames_are_kept_only_for_a_diagnosis_or_a_recording():
    assert times_of(3) == times_of(3, record_dir="here", watch_hz=0) == []
    assert len(times_of(3, record_dir="here")) >= 14


def test_large_frames_are_compressed_so_that_more_fit(monkeypatch):
    every = times_of(3, diagnose=True)
    monkeypatch.setattr(history, "_SMALL_BYTES", 0)
    monkeypatch.setattr(history, "MAX_BYTES", 4 * 48 * 64 * 3)
    assert times_of(3, diagnose=True) == every


def test_no_more_frames_are_queued_while_the_decoder_is_behind(monkeypatch):
    monkeypatch.setattr(history, "_SMALL_BYTES", 0)
    rig, sampled, queued = Rig(), history.SampledHistory(), []

    def offload(work):
        queued.append(Future())
        return queued[-1]

    def run(seconds):
        for _ in range(10 * seconds):
            rig.run(0.1)
            sampled.offer(list(rig.verifier.cameras.values()), rig.now, offload)

    run(3)
    assert len(queued) == 1
    queued[0].set_result(None)
    run(3)
    assert len(queued) == 2
