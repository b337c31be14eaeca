from ros_rig import SCRIPTED_NODE  # isort: skip

from damage import scene

from guardian_ros.ros.tools import load_test


def test_it_measures_a_live_node(monkeypatch):
    # Few and small frames, so that any machine receives them all.
    monkeypatch.setattr(load_test, "RATE_HZ", 4)
    monkeypatch.setattr(load_test, "_moving_scenes", lambda: [[scene(0, n)] * 4 for n in (0, 30)])
    load = load_test.measure_node({"max_frame_age_s": 30, "timeout_s": 120}, 1, SCRIPTED_NODE)
    assert 0.9 < load.frames_received <= 1
    assert load.intake_cpu > 0
    assert 50 < load.peak_rss_mb < 1000
