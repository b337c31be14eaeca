"""Runs a LeRobot policy until it is done or goes wrong, and then verifies it.

    python examples/lerobot_rollout.py --policy=outputs/my_policy --judge=judge \\
        --task="put the block in the tray" --robot.type=so101_follower --robot.port=/dev/ttyACM0 \\
        --robot.cameras="{top: {type: opencv, index_or_path: 0, width: 640, height: 480, fps: 30}}"

Teach the judge from the policy's own data set: guardian teach my_data_set/ --demos --out judge.
It exits with 0 on PASS. It is no safety device.
"""

import sys
import time
from dataclasses import dataclass, field
from typing import Any

import torch
from lerobot.cameras.opencv import OpenCVCameraConfig  # noqa: F401  It registers the type.
from lerobot.configs import PreTrainedConfig, parser
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.policies.utils import build_inference_frame, make_robot_action
from lerobot.robots import Robot, RobotConfig, make_robot_from_config, so_follower  # noqa: F401
from lerobot.utils.feature_utils import hw_to_dataset_features
from lerobot.utils.import_utils import register_third_party_plugins

from guardian_ros import Guardian, Verdict


@dataclass
class Config:
    robot: RobotConfig
    policy: str
    judge: str
    task: str
    fps: float = 30.0
    budget_s: float = 60.0
    settle_s: float = 0.3
    wrist_cameras: list[str] = field(default_factory=list)  # Those that ride on the robot.
    stop_on: list[str] = field(
        default_factory=lambda: ["done", "dropped", "stalled", "off_course", "unusual_force"]
    )


class Policy:
    """A checkpoint, from a robot's observation to its action."""

    def __init__(self, path: str, robot: Robot, task: str) -> None:
        config = PreTrainedConfig.from_pretrained(path)
        self._model = get_policy_class(config.type).from_pretrained(path)
        self._before, self._after = make_pre_post_processors(config, path)
        self._about = {"device": torch.device(config.device), "task": task}
        self._features = hw_to_dataset_features(robot.observation_features, "observation")
        self._features |= hw_to_dataset_features(robot.action_features, "action")

    @torch.inference_mode()
    def __call__(self, observation: dict[str, Any]) -> dict[str, float]:
        frame = build_inference_frame(observation, ds_features=self._features, **self._about)
        action = self._after(self._model.select_action(self._before(frame)))
        return make_robot_action(action, self._features)


def cameras_of(robot: Robot) -> list[str]:
    kinds = robot.observation_features
    return [name for name, kind in kinds.items() if isinstance(kind, tuple) and kind[-1] == 3]


def seen(robot: Robot, observation: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The frames and the signals, named as in the data sets that this robot records."""
    kinds = robot.observation_features
    state = {name: observation[name] for name, kind in kinds.items() if kind is float}
    return {name: observation[name] for name in cameras_of(robot)}, {"state": state}


def roll_out(robot: Robot, policy: Policy, guardian: Guardian, config: Config) -> Verdict:
    frames, signals = seen(robot, robot.get_observation())
    watch = guardian.watch(config.task, frames, signals=signals, stop_on=config.stop_on)
    began = time.monotonic()
    while (now := time.monotonic()) < began + config.budget_s:
        observation = robot.get_observation()
        frames, signals = seen(robot, observation)
        watch.offer(frames, signals=signals)  # It does not wait for the judge.
        if watch.should_stop:
            break
        robot.send_action(policy(observation))
        time.sleep(max(0.0, now + 1 / config.fps - time.monotonic()))

    cause = watch.cause
    why = "the budget ran out" if cause is None else cause.warning or "done"
    print(f"Stopped after {now - began:.1f} s: {why}. {(cause or watch.latest).reasoning}")
    time.sleep(config.settle_s)  # A position-controlled arm holds its last target.
    frames, signals = seen(robot, robot.get_observation())
    return watch.verify(frames, signals=signals)


@parser.wrap()
def main(config: Config) -> None:
    robot = make_robot_from_config(config.robot)
    policy = Policy(config.policy, robot, config.task)
    moving = {f"camera.{name}.moving": True for name in config.wrist_cameras}
    with Guardian(judge=config.judge, cameras=cameras_of(robot), **moving) as guardian, robot:
        verdict = roll_out(robot, policy, guardian, config)
    print(f"{verdict.outcome.name}: {verdict.advice}. {verdict.reasoning}")
    sys.exit(0 if verdict.passed else 1)


if __name__ == "__main__":
    register_third_party_plugins()
    main()
