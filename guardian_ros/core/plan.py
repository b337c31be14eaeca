"""The released name of `guardian_ros.plans.steps`."""

from guardian_ros.plans.steps import PRIMITIVES, Plan, Step

__all__ = ["PRIMITIVES", "Plan", "Step"]
