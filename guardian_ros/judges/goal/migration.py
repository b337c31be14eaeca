"""A task that an earlier release stored is learned again from its examples, as it is loaded.

The judge's folder is left as it is. The cache keeps the result, so only the first load is slow.
"""

import logging

from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop
from guardian_ros.episodes.kept import stored
from guardian_ros.judges.goal import storage
from guardian_ros.judges.goal.course.course import Course
from guardian_ros.judges.goal.course.learning import course_of
from guardian_ros.judges.goal.learning.learner import Learner
from guardian_ros.judges.goal.learning.teaching import learn
from guardian_ros.judges.goal.seeing.encoder import Encoder
from guardian_ros.judges.goal.task import Task
from guardian_ros.judges.manifest import TASKS, Manifest

_log = logging.getLogger(__name__)


def relearned(
    manifest: Manifest, key: str, encoder: Encoder, settings: Settings
) -> tuple[Task, Course | None]:
    folder, instruction = manifest.folder / TASKS / key, manifest.tasks[key]
    examples = [*stored(folder).values()]

    def task() -> Task:
        _log.warning(
            "'%s' was taught by an earlier release, and is learned again from its examples. To "
            "test the result and keep it, run: guardian teach --add --out %s",
            instruction,
            manifest.folder,
        )
        confirmed = {episode.id for episode in examples if episode.extra["confirmed"]}
        marks = (manifest.details.get(name, {}) for name in ("regions", "ignored"))
        encode = encoder.for_verdicts(Stop())
        learner = Learner(instruction, examples, confirmed, folder, encode, *marks)
        return learn(learner, confirmed).task

    learned = storage.cached(encoder.folder / f"{manifest.digest}-{key}", task)
    taught = {example.id for example in learned.views[0].memory.ends}
    return learned, course_of(learned, [e for e in examples if e.id in taught], encoder, settings)
