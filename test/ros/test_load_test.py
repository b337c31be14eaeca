from ros_rig import SCRIPTED_NODE  # isort: skip

from guardian_ros.ros.tools.load_test import measure_node


def test_it_measures_a_live_node(monkeypatch):
    monkeypatch.setattr("guardian_ros.ros.tools.load_test.RATE_HZ", 2)  # Any machine keeps up.
    load = measure_node({"max_frame_age_s": 30, "timeout_s": 120}, 1, SCRIPTED_NODE)
    assert 0.9 < load.frames_received <= 1
    assert load.intake_cpu > 0
    assert 50 < load.peak_rss_mb < 1000
