"""The released name of `guardian_ros.plans.executor`."""

from guardian_ros.plans.executor import Executor, Planner, Result, Skill, Verifier

__all__ = ["Executor", "Planner", "Result", "Skill", "Verifier"]
