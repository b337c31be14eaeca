from ros_rig import until  # isort: skip

import numpy as np
import pytest
from fakes import picture

from guardian_ros.core.settings import Camera, Settings
from guardian_ros.ros.messages import to_image
from guardian_ros.ros.tools.camera_check import check_cameras, loss_of
from guardian_ros.sensing.stamps import NS


def test_each_problem_is_found_and_has_a_cure(robot):
    def depth(index, now):
        message = to_image(picture(index), now)
        message.encoding = "16UC1"
        return message

    def old(index, now):
        return to_image(picture(index), now - NS)

    robot.camera("forced")
    robot.camera("depth", depth)
    robot.camera("frozen", lambda _, now: to_image(picture(0), now))
    robot.camera("unstamped", lambda index, _: to_image(picture(index), 0))
    until(lambda: robot.node.count_publishers("unstamped"))
    expected = {
        "forced": "best_effort",
        "depth": "colour topic",
        "frozen": "detect_frozen",
        "unstamped": "receipt time",
        "goood": f"exist: {robot.namespace}/good",
    }
    cameras = tuple(
        Camera(n, f"{robot.namespace}/{n}", "reliable" if n == "forced" else "best_effort")
        for n in ("good", *expected)
    )
    settings = Settings(cameras=cameras, max_frame_age_s=30)
    with robot.late(lambda: robot.camera("good", old, reliability="reliable")):
        good, *bad = check_cameras(settings, 1, robot.context)
    assert (good.qos, good.rate_hz > 0, good.age_s >= 1) == ("reliable", True, True)
    assert all("lost" in problem for problem, _ in good.problems)  # On a loaded machine, some are.
    for report in bad:
        assert expected[report.name] in " ".join(sum(report.problems, ()))


@pytest.mark.parametrize("lost", [0, 0.3, 0.68])
def test_loss_is_estimated_from_jittery_stamps(lost):
    random = np.random.default_rng(0)
    stamps = (np.arange(600) / 30 + random.normal(0, 0.001, 600)) * NS
    assert loss_of(stamps[random.random(600) >= lost]) == pytest.approx(lost, abs=0.05)
