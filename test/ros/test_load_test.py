from ros_rig import SCRIPTED_NODE  # isort: skip

import sys
import time

import psutil
import pytest
from damage import scene

from guardian_ros.ros.tools import load_test

WITH_A_PEAK = """
import os, runpy, sys
b"x" * 600_000_000
del sys.argv[0]
sys.path.insert(0, os.path.dirname(sys.argv[0]))
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_it_finds_a_load_that_is_known(monkeypatch):
    # Few and small frames, so that any machine receives them all.
    monkeypatch.setattr(load_test, "RATE_HZ", 4)
    monkeypatch.setattr(load_test, "_moving_scenes", lambda: [[scene(0, n)] * 4 for n in (0, 30)])
    user_and_system = (0.2, 0.3)
    monkeypatch.setattr(
        psutil.Process, "cpu_times", lambda _: [s * time.monotonic() for s in user_and_system]
    )
    command = (sys.executable, "-c", WITH_A_PEAK, SCRIPTED_NODE[1])
    load = load_test.measure_node({"max_frame_age_s": 30, "timeout_s": 120}, 2, command)
    assert load.frames_received == pytest.approx(1, abs=0.1)
    assert load.intake_cpu == pytest.approx(0.5, abs=0.1)
    assert load.peak_rss_mb == pytest.approx(615, abs=15)
