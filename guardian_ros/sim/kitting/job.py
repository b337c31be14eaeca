"""The executor on a kit, wherever the cell and the verifier run."""

from collections.abc import Callable

from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Fault, Verdict
from guardian_ros.plans.executor import Executor, Result, VerifierClient
from guardian_ros.plans.steps import Step
from guardian_ros.sim.kitting.order import REWORK, TASK, KitPlanner
from guardian_ros.sim.parameters import limits


def fill_kit(
    steps: list[str],
    run: Callable[[str], object],
    verifier: VerifierClient,
    settings: Settings,
    show: Callable[[Verdict], object] = lambda verdict: None,
) -> Result:
    """`run` does one of `steps` or, after damage, `REWORK`."""
    planner = KitPlanner(steps)

    def plan(task: str, failure: Verdict | None) -> list[str] | None:
        if failure is not None and failure.fault != Fault.ALREADY_DONE:
            run(REWORK)
        return planner.plan()

    def hear(verdict: Verdict) -> None:
        planner.hear(verdict)
        show(verdict)

    def skill(step: Step) -> None:
        run(step.text)

    return Executor(plan, skill, verifier, on_verdict=hear, **limits(settings)).run(TASK)
