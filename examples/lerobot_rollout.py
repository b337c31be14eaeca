"""Runs a LeRobot policy until it is done or goes wrong, and then verifies it.

    python examples/lerobot_rollout.py --policy=outputs/my_policy --judge=judge \\
        --task="put the block in the tray" --robot.type=so101_follower --robot.port=/dev/ttyACM0 \\
        --robot.cameras="{top: {type: opencv, index_or_path: 0, width: 640, height: 480, fps: 30}}"

Teach the judge from the policy's own data set: guardian teach my_data_set/ --demos --out judge.
It exits with 0 on PASS. It is no safety device.

Start with the arm at rest. However the run ends, the arm goes back to that pose, and its motors
stay on. A second Ctrl-C stops it where it is. Support it before you connect again or cut the power.
"""

import contextlib
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, is_dataclass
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
    return_s: float = 3.0
    wrist_cameras: list[str] = field(default_factory=list)  # Those that ride on the robot.
    stop_on: list[str] = field(
        default_factory=lambda: ["done", "dropped", "stalled", "off_course", "unusual_force"]
    )


class Policy:
    """A checkpoint, from a robot's observation to its action."""

    def __init__(self, path: str, robot: Robot, task: str) -> None:
        config = PreTrainedConfig.from_pretrained(path)
        self._model = get_policy_class(config.type).from_pretrained(path)
        here = {"device_processor": {"device": config.device}}  # It may have been saved on a GPU.
        self._before, self._after = make_pre_post_processors(
            config, path, preprocessor_overrides=here
        )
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


def keep_torque(config: Any) -> None:
    """Most arms go limp when they are disconnected. A robot with two has a config for each."""
    if hasattr(config, "disable_torque_on_disconnect"):
        config.disable_torque_on_disconnect = False
    for part in filter(is_dataclass, vars(config).values()):
        keep_torque(part)


@contextlib.contextmanager
def returning(robot: Robot, config: Config) -> Iterator[None]:
    """Ends in the pose that it began in, since connecting relaxes the motors for a moment."""
    joints = [name for name in robot.action_features if name.endswith(".pos")]
    still = {name: 0.0 for name in robot.action_features if name.endswith(".vel")}
    rest = robot.get_observation()
    try:
        yield
    finally:
        now, steps = robot.get_observation(), max(1, round(config.return_s * config.fps))
        for step in range(1, steps + 1):
            pose = {name: now[name] + (rest[name] - now[name]) * step / steps for name in joints}
            robot.send_action(pose | still)
            time.sleep(1 / config.fps)


@parser.wrap()
def main(config: Config) -> None:
    keep_torque(config.robot)
    robot = make_robot_from_config(config.robot)
    policy = Policy(config.policy, robot, config.task)
    moving = {f"camera.{name}.moving": True for name in config.wrist_cameras}
    guardian = Guardian(judge=config.judge, cameras=cameras_of(robot), **moving)
    with guardian, robot, returning(robot, config):
        verdict = roll_out(robot, policy, guardian, config)
        print(f"{verdict.outcome.name}: {verdict.advice}. {verdict.reasoning}")
    sys.exit(0 if verdict.passed else 1)


if __name__ == "__main__":
    register_third_party_plugins()
    main()
