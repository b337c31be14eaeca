"""The reward model and the example, with the real LeRobot. They skip without it."""

import runpy
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

pytest.importorskip("lerobot.rewards")

import numpy as np
import table
import torch
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.datasets import LeRobotDataset
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.act.modeling_act import ACTPolicy
from lerobot.policies.factory import make_pre_post_processors
from lerobot.rewards import factory
from lerobot.robots import Robot, RobotConfig

from guardian_ros import GuardianError
from guardian_ros.cli.main import main
from guardian_ros.integrations.lerobot import GuardianRewardModel

TOP, STATE = "observation.images.top", "observation.state"
EXAMPLE = Path(__file__).parents[2] / "examples/lerobot_rollout.py"


def moments(seed, fault=""):
    run = table.run(seed, fault)
    widths = run.signals[0].read().values[::10].astype(np.float32)
    return [(frame.read(), width) for frame, width in zip(run.views[0].frames, widths, strict=True)]


def recorded(root, runs):
    features = {
        TOP: {"dtype": "image", "shape": (240, 320, 3), "names": ["height", "width", "channels"]},
        STATE: {"dtype": "float32", "shape": (1,), "names": ["gripper.pos"]},
    }
    dataset = LeRobotDataset.create("test/table", 5, features, root=root, use_videos=False)
    for run in runs:
        for frame, width in run:
            dataset.add_frame({TOP: frame, STATE: width, "task": table.PUT})
        dataset.save_episode()
    dataset.finalize()
    return root


def clips(*runs):
    images = torch.tensor(np.array([[frame for frame, _ in run] for run in runs]))
    state = torch.tensor(np.array([[width for _, width in run] for run in runs]))
    return {TOP: images.permute(0, 1, 4, 2, 3) / 255, STATE: state, "task": table.PUT}


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    """Taught from a data set that LeRobot wrote, so that the names are the ones that users get."""
    home = tmp_path_factory.mktemp("lerobot")
    demos = recorded(home / "demos", map(moments, range(6)))
    assert (
        main(["teach", "--force", str(demos), "--demos", f"--out={home / 'judge'}", "--threads=1"])
        == 0
    )
    return str(home / "judge")


@pytest.fixture(scope="module")
def model(judge, tmp_path_factory):
    config = factory.make_reward_model_config(
        "guardian", judge=judge, fps=5, channels={STATE: ["gripper.pos"]}
    )
    factory.make_reward_model(config).save_pretrained(saved := tmp_path_factory.mktemp("saved"))
    return GuardianRewardModel.from_pretrained(saved)


def test_clips_get_progress_and_a_verdict(model):
    before, _ = factory.make_reward_pre_post_processors(model.config)
    batch = before(clips(moments(20), moments(21, "drop")))
    found = model.predict_progress(batch)
    assert found.progress[0, [0, 6, -1]].tolist() == pytest.approx([0, 0.4, 1], abs=0.1)
    assert found.done.sum(1).tolist() == [3, 0]
    assert found.warning[:, :8].any(1).tolist() == [False, True]
    assert (model.compute_reward(batch).tolist(), model.is_trainable) == ([1, 0], False)


def test_single_frames_are_a_rollout_that_earns_one_when_done(model):
    images = clips(moments(20))[TOP]
    model.reset()
    rewards = [model.compute_reward({TOP: now, "task": [table.PUT]}) for now in images.unbind(1)]
    assert torch.cat(rewards).tolist() == [0] * 13 + [1] * 3


def test_mistakes_are_named(model):
    good = clips(moments(20)[:2])
    for change, words in (
        ({TOP: good[TOP] - 0.5}, "normalisation"),
        ({TOP: good[TOP][0]}, "batch, time"),
        ({"task": None}, "Give 'task'"),
        ({"task": "put the block on the shelf"}, table.PUT),
    ):
        with pytest.raises(GuardianError, match=words):
            model.predict_progress(good | change)


def test_lerobot_score_stores_each_frames_progress(judge, tmp_path, monkeypatch):
    command = pytest.importorskip("lerobot.scripts.lerobot_score")
    import pandas

    root = recorded(tmp_path / "runs", [moments(20), moments(21, "drop")])
    words = [
        *("--repo_id=test/table", f"--root={root}", "--reward_model.type=guardian"),
        "--reward_model.discover_packages_path=guardian_ros.integrations.lerobot",
        f"--reward_model.judge={judge}",
    ]
    monkeypatch.setattr(sys, "argv", ["lerobot-score", *words])
    command.main()
    scores = pandas.read_parquet(root / "scores/guardian.parquet").groupby("episode_index")
    assert scores["done"].sum().tolist() == [3, 0]
    assert scores["warning"].agg(lambda kinds: kinds.iloc[7]).tolist() == [0, 1]  # dropped


@RobotConfig.register_subclass("drawn")
@dataclass
class DrawnConfig(RobotConfig):
    disable_torque_on_disconnect: bool = True
    jams: bool = False


class Drawn(Robot):
    """Plays a good run in real time from its first action, whatever the actions are."""

    name, config_class = "drawn", DrawnConfig
    action_features = {"gripper.pos": float}  # noqa: RUF012
    observation_features = action_features | {"top": (240, 320, 3)}
    is_connected = is_calibrated = True
    calibrate = configure = lambda self: None

    def __init__(self, config):
        super().__init__(config)
        self.config, self.jams = config, config.jams

    def disconnect(self):
        limp = self.config.disable_torque_on_disconnect
        print(f"limp: {limp}, at rest: {abs(self.sent - self.run[0][1][0]) < 1e-6}")
        self.is_connected = False

    def connect(self, calibrate=True):
        self.run, self.began = moments(20), None

    def get_observation(self):
        index = int(5 * (time.monotonic() - self.began)) if self.began else 0
        frame, [width] = self.run[min(index, len(self.run) - 1)]
        return {"top": frame, "gripper.pos": float(width)}

    def send_action(self, action):
        assert list(action) == ["gripper.pos"]
        self.began = self.began or time.monotonic()
        self.sent = action["gripper.pos"]
        if self.jams:
            self.jams = False
            raise KeyboardInterrupt
        return action


@pytest.mark.parametrize("jams", [False, True])
def test_the_example_ends_when_done_and_no_arm_falls(judge, tmp_path, monkeypatch, capsys, jams):
    config = ACTConfig(
        input_features={
            TOP: PolicyFeature(FeatureType.VISUAL, (3, 240, 320)),
            STATE: PolicyFeature(FeatureType.STATE, (1,)),
        },
        output_features={"action": PolicyFeature(FeatureType.ACTION, (1,))},
        pretrained_backbone_weights=None,
        dim_model=32,
        dim_feedforward=32,
        device="cpu",
    )
    for part in (ACTPolicy(config), *make_pre_post_processors(config)):
        part.save_pretrained(tmp_path)
    for name in ("config.json", "policy_preprocessor.json"):  # As if it was trained on a GPU.
        (tmp_path / name).write_text((tmp_path / name).read_text().replace('"cpu"', '"cuda"'))
    words = [f"--policy={tmp_path}", f"--judge={judge}", f"--task={table.PUT}", "--stop_on=[done]"]
    robot = ["--robot.type=drawn", f"--robot.calibration_dir={tmp_path}", f"--robot.jams={jams}"]
    # LeRobot 0.6 looks for the class in the package above its config.
    monkeypatch.setattr(sys.modules[__package__], "Drawn", Drawn, raising=False)
    monkeypatch.setattr(sys, "argv", ["lerobot_rollout.py", *words, *robot, "--budget_s=300"])
    with pytest.raises(KeyboardInterrupt) if jams else pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(EXAMPLE), None, "__main__")
    printed = capsys.readouterr().out
    assert (" s: done. \nPASS" in printed) != jams
    assert "limp: False, at rest: True" in printed
