"""The reward model's settings, in LeRobot's registry."""

from dataclasses import dataclass, field

from lerobot.configs.rewards import RewardModelConfig


@RewardModelConfig.register_subclass("guardian")
@dataclass
class GuardianConfig(RewardModelConfig):
    """Attributes:
    judge: A taught judge's folder. `save_pretrained` stores its path, and does not copy it.
    task: The instruction, in place of each batch's `task`.
    fps: The rate of the frames that it is given. A data set that is scored brings its own.
    channels: Each signal's channel names, by key. `dataset_meta` gives them too.
    settings: A Guardian settings file, for `watch_hz`, the cameras and the rest.
    device: Where results are put. The judge's own `runtime` setting says where it runs.
    """

    judge: str = ""
    task: str = ""
    fps: float = 30.0
    channels: dict[str, list[str]] = field(default_factory=dict)
    settings: str = ""
    device: str | None = "cpu"
