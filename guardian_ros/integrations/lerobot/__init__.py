"""A taught judge as a LeRobot reward model of type `guardian`. It needs LeRobot 0.6 or later.

LeRobot finds a reward model's parts by the names of these modules.
"""

from guardian_ros.integrations.lerobot.configuration_guardian import GuardianConfig
from guardian_ros.integrations.lerobot.modeling_guardian import GuardianRewardModel

__all__ = ["GuardianConfig", "GuardianRewardModel"]
