"""Trying a judge before it may take over from the one that is running."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Final

from guardian_ros.bench.scenes import Scenes
from guardian_ros.core.errors import SetupError
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import Fault
from guardian_ros.judges.base import Judge
from guardian_ros.judges.manifest import Manifest
from guardian_ros.sensing.stamps import Encoded

JUDGE_FAULTS: Final = (Fault.MODEL_ERROR, Fault.SERVER_ERROR, Fault.INVALID_ANSWER, Fault.TIMEOUT)
"""Those that say that the judge is broken, and not that it cannot tell."""
_MOST_TRIED: Final = 10


def load_and_try(
    load_judge: Callable[[Settings], Judge],
    settings: Settings,
    newest: Callable[[], Mapping[str, Encoded]],
) -> Judge:
    """The judge, once it has answered a question about a drawn scene in time.

    One that comes as a file was taught elsewhere, so it must also know the `newest` pictures.

    Raises:
        GuardianError: It does not load, or does not answer.
    """
    taught = Manifest.of(settings) if settings.judge else None
    tasks = taught.details.get("tasks") if taught else None
    names = [camera.name for camera in settings.cameras]
    question = Scenes(names=names).question(len(names))
    if taught and isinstance(tasks, dict) and tasks:  # Any other step would not reach its model.
        question = replace(question, subtask=taught.instructions.samples()[0])
    judge = load_judge(settings)
    try:
        if names and (found := judge.decide(question, settings.timeout_s)).fault in JUDGE_FAULTS:
            raise SetupError(f"It failed a trial question, with {found.fault}: {found.reasoning}")
        if taught and tasks and Path(settings.judge).expanduser().is_file():
            _check_cameras(judge.aside(), taught, settings, newest())
    except BaseException:
        judge.close()
        raise
    return judge


def _check_cameras(
    judge: Judge, taught: Manifest, settings: Settings, frames: Mapping[str, Encoded]
) -> None:
    if not taught.cameras:
        return
    views = []
    for camera in settings.cameras:
        if camera.name in frames:
            pixels = frames[camera.name].decode()
            views.append(View(camera.name, pixels, pixels, camera.moving))
        elif camera.required or camera.name in taught.cameras:
            raise SetupError(f"It cannot be checked, since camera '{camera.name}' has no picture.")
    for step in taught.instructions.samples()[:_MOST_TRIED]:
        found = judge.decide(Question("", step, tuple(views)), settings.timeout_s)
        why = found.details.get("handed_over") or f"{found.fault}: {found.reasoning}"
        if not why.startswith((Fault.UNFAMILIAR, Fault.COVERED, *JUDGE_FAULTS)):
            return
    raise SetupError(
        f"It does not know what this cell's cameras show. {why.partition(': ')[2]} Set the cell up "
        "as for a step's start and try again, or teach the judge here."
    )
