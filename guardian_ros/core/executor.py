"""The released name of `guardian_ros.plans.executor`."""

from guardian_ros.plans.executor import Executor, Planner, Result, Skill

__all__ = ["Executor", "Planner", "Result", "Skill"]
