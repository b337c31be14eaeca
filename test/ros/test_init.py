"""`guardian init`, and the configs that it writes."""

import json
import re
import time
from pathlib import Path

import numpy as np
import pytest
from fakes import picture
from ros_rig import until

from geometry_msgs.msg import WrenchStamped  # isort: skip
from sensor_msgs.msg import JointState  # isort: skip

from guardian_ros import InputError, Settings
from guardian_ros.cli.main import main
from guardian_ros.core.settings.file import read_parameters
from guardian_ros.ros.first_config import first_config
from guardian_ros.ros.messages import to_image, to_time
from guardian_ros.ros.node.node import VerifierNode
from guardian_ros.ros.survey import JOINTS, Topic
from guardian_ros.ros.taps import IMAGE_TYPES

ROOT = Path(__file__).parents[2]


def test_doctor_passes_what_it_writes(robot, tmp_path, capsys):
    def joints(index, now):
        message = JointState(name=["elbow", "left_finger"], position=[np.sin(index / 50), 0.04])
        message.header.stamp = to_time(now)
        return message

    robot.camera("wrist/depth/image_raw")
    robot.camera("top/image_raw", lambda _, now: to_image(picture(0), now))
    robot.camera("joint_states", joints, JointState)
    robot.camera("force", lambda *_: WrenchStamped(), WrenchStamped)
    out = tmp_path / "my cell.yaml"

    with robot.late(lambda: robot.camera("wrist/image_raw", reliability="reliable")):
        assert main(["init", "--out", str(out), "--seconds=2"]) == 0
    capsys.readouterr()
    settings = Settings.from_parameters(read_parameters(out))
    assert [(c.moving, c.detect_frozen, c.reliability) for c in settings.cameras] == [
        (False, False, "best_effort"),
        (True, True, "reliable"),
    ]
    assert [signal.name for signal in settings.signals] == ["wrench", "joints"]
    assert "left_finger" in out.read_text().partition("--watch-gripper")[0]

    def healthy():
        main(["doctor", "--config", str(out), "--seconds=1", "--runtime=cpu", "--json"])
        return json.loads(capsys.readouterr().out)["ok"]

    until(healthy)
    node = VerifierNode(
        None, context=robot.context, cli_args=["--ros-args", "--params-file", str(out)]
    )
    assert node._settings.read() == settings  # ROS's parser is stricter than YAML's.
    node.destroy_node()
    assert main(["init", "--out", str(out)]) == 2
    assert "--force" in capsys.readouterr().err


def heard(name, kind, messages):
    topic = Topic(name, kind, reliable=False)
    for message in messages:
        topic.take(message)
        time.sleep(0.001)
    return topic


def arm(positions, joint="gripper_joint"):
    states = (JointState(name=["elbow", joint], position=[1.0, float(p)]) for p in positions)
    return heard("/joint_states", JOINTS, states)


@pytest.mark.parametrize(
    ("positions", "expected"),
    [
        ([0.03, 0.00001, 0.08], (0.08, 0.00001)),
        ([0, 0.79, 0.4, 0.001], (0.001, 0.79)),
        ([0.08, 0.08001], "did not move"),
        ([0.08, 0, 0.04], "half open"),
    ],
)
def test_it_learns_a_gripper_that_is_closed_and_left_open(tmp_path, positions, expected):
    (path := tmp_path / "c.yaml").write_text(
        first_config([arm(positions)], watched=True).text(tmp_path)
    )
    first = Settings.from_parameters(read_parameters(path)).signals[0]
    if isinstance(expected, str):
        assert (first.role, expected in path.read_text()) == ("", True)
    else:
        assert (first.role, first.open, first.closed) == ("gripper", *expected)


def test_a_gripper_can_be_named_and_silence_is_explained():
    config = first_config([arm([0, 1], "j6")], watched=True, joint="j6")
    assert config.signals[0].values["joint"][0] == "j6"
    with pytest.raises(InputError, match="Did you mean 'j6'"):
        first_config([arm([0, 1], "j6")], watched=True, joint="j66")
    with pytest.raises(InputError, match=r"/silent is left out.*ROS_DOMAIN_ID"):
        first_config([heard("/silent", IMAGE_TYPES[0], [])], watched=False)


def test_each_camera_is_listed_once_under_a_name_of_its_own():
    names = ("/a/image_raw", "/a/image_rect", "/a/color/image_raw", "/image_raw", "/3d/left")
    pictures = [to_image(picture(seed), 0) for seed in range(2)]
    config = first_config([heard(name, IMAGE_TYPES[0], pictures) for name in names], watched=False)
    assert [block.name for block in config.cameras] == ["a", "a_2", "front", "camera_3d_left"]


def test_the_foxglove_layout_shows_what_the_node_publishes(robot):
    robot.verifier()
    layout = json.loads((ROOT / "config/foxglove.json").read_text())
    assert set(re.findall(r"\w+!\w+", str(layout["layout"]))) == layout["configById"].keys()
    published = {
        publisher.topic_name.removeprefix(robot.namespace): publisher.msg_type
        for publisher in robot.guardian.publishers
    }
    shown = re.findall(r"'(/[\w/]+)\.?(\w*)'", str(layout))
    assert {"/guardian/overlay", "/guardian/verdicts"} <= {topic for topic, _ in shown}
    for topic, field in shown:
        assert field in ("", *published[topic].get_fields_and_field_types())
