"""Trying a judge before it may take over from the one that is running."""

from collections.abc import Callable
from dataclasses import replace
from typing import Final

from guardian_ros.bench.scenes import Scenes
from guardian_ros.core.errors import SetupError
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Fault
from guardian_ros.judges.base import Judge
from guardian_ros.judges.manifest import Manifest

JUDGE_FAULTS: Final = (Fault.MODEL_ERROR, Fault.SERVER_ERROR, Fault.INVALID_ANSWER, Fault.TIMEOUT)
"""Those that say that the judge is broken, and not that it cannot tell."""


def load_and_try(load_judge: Callable[[Settings], Judge], settings: Settings) -> Judge:
    """The judge, once it has answered a question about a drawn scene in time.

    Raises:
        GuardianError: It does not load, or does not answer.
    """
    tasks = Manifest.named(settings.judge).details.get("tasks") if settings.judge else None
    names = [camera.name for camera in settings.cameras]
    question = Scenes(names=names).question(len(names))
    if isinstance(tasks, dict) and tasks:  # Any other step would not reach its model.
        question = replace(question, subtask=next(iter(tasks.values())))
    judge = load_judge(settings)
    if names and (found := judge.decide(question, settings.timeout_s)).fault in JUDGE_FAULTS:
        judge.close()
        raise SetupError(f"It failed a trial question, with {found.fault}: {found.reasoning}")
    return judge
