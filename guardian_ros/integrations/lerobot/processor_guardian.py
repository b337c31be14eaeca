"""The judge takes images as the cameras give them, so its processors change nothing."""

from typing import Any

from lerobot.processor import IdentityProcessorStep, PolicyProcessorPipeline
from lerobot.processor.converters import policy_action_to_transition, transition_to_policy_action

from guardian_ros.integrations.lerobot.configuration_guardian import GuardianConfig


def make_guardian_pre_post_processors(
    config: GuardianConfig, dataset_stats: object = None
) -> tuple[Any, Any]:
    before = PolicyProcessorPipeline([IdentityProcessorStep()], name="guardian_preprocessor")
    after = PolicyProcessorPipeline(
        [IdentityProcessorStep()],
        name="guardian_postprocessor",
        to_transition=policy_action_to_transition,
        to_output=transition_to_policy_action,
    )
    return before, after
