"""The goal judge: it finds the instruction's task, and asks its checks of the attempt."""

import copy
import functools
from collections.abc import Iterator
from dataclasses import replace

from guardian_ros.core.errors import InputError, Undecided
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop
from guardian_ros.core.verdict import Fault, Judgement, Outcome, undecided
from guardian_ros.judges.base import Judge, explains
from guardian_ros.judges.goal import storage
from guardian_ros.judges.goal.arithmetic import on_one_thread
from guardian_ros.judges.goal.course.course import Course
from guardian_ros.judges.goal.course.watcher import GoalWatcher
from guardian_ros.judges.goal.places.layout import Placing
from guardian_ros.judges.goal.places.verdicts import Placement, untaught
from guardian_ros.judges.goal.scene import swapped
from guardian_ros.judges.goal.seeing.encoder import Encoder
from guardian_ros.judges.goal.seeing.seen import Seen
from guardian_ros.judges.goal.shelf import Shelf
from guardian_ros.judges.goal.starts import Starts
from guardian_ros.judges.goal.task import Task
from guardian_ros.judges.goal.verdicts import judgement_of, result_holds
from guardian_ros.judges.manifest import TASKS, Manifest
from guardian_ros.runtimes.graphs import on_best_device
from guardian_ros.runtimes.source import Source


class GoalJudge(Judge):
    """PASS if the attempt made the change that the successes made, and shows nothing of a failure.

    Args:
        caching: Whether to keep the frames' features on disk, as a benchmark does.

    Raises:
        GuardianError: The encoder is not the one that was taught on, or does not run on `device`.
    """

    reads_signals = False

    def __init__(
        self, manifest: Manifest, settings: Settings, device: str, *, caching: bool = False
    ) -> None:
        source = Source.named(manifest.encoder)
        encoder = Encoder(source, settings, device)
        self._encoder = encoder.caching() if caching else encoder
        self._explain = settings.explain
        self._folder = manifest.folder.resolve() / TASKS
        self._instructions = manifest.instructions
        self.rechecks = manifest.has_steps  # In other jobs, one step often undoes the last.
        self._tasks, courses = Shelf[Task](), Shelf[Course]()
        self._placings: dict[str, Placing] = {}
        for key in manifest.tasks:
            if storage.files_of(Placing, home := self._folder / key)[0].exists():
                storage.is_current(home, Placing)
                self._placings[key] = storage.load(Placing, home)
                if not storage.files_of(Course, home)[0].exists():
                    continue
            task, course = _opened(manifest, key, encoder, settings)
            self._tasks.add(key, task)
            if course:
                courses.add(key, course)
        self._starts = Starts(self._encoder)
        if courses:
            self.watcher = GoalWatcher(self._instructions, self._tasks, courses, self._starts)
        where = f"{device} {encoder.precision}"
        self.name = f"goal {manifest.digest[:8]} over {source.title} on {where}"
        self.fingerprint = f"{manifest.digest} {self._folder} {where} {settings.explain}"

    def prepare(self, question: Question, stop: Stop) -> None:
        key = None if question.plan else self._instructions.find(question.subtask)
        if key and key not in self._placings:
            with on_one_thread():
                self._starts.of(self._tasks[key], question.views, stop)

    def judge(self, question: Question, stop: Stop) -> Iterator[Judgement]:
        if not (key := self._instructions.find(question.subtask)):
            yield untaught(self._instructions.why_unknown(question.subtask), self.name)
            return
        with on_one_thread():
            placement = self._placement(key, question)
            found = (
                placement.judge(question.views) if placement else self._compare(key, question, stop)
            )
        found = replace(found, judge=self.name)
        quiet = not explains(self._explain, passed=found.passed)
        if quiet and found.outcome is not Outcome.UNKNOWN:
            found = replace(found, reasoning="", evidence=(), reference=None, counterexample=None)
        yield found

    def before(self, question: Question) -> Judgement | None:
        if not (key := self._instructions.find(question.subtask)):
            return untaught(self._instructions.why_unknown(question.subtask), self.name)
        with on_one_thread():
            if placement := self._placement(key, question):
                found = placement.before(question.views)
            else:
                found = self._unmoved(key, question)
        return None if found is None else replace(found, judge=self.name)

    def still_holds(self, question: Question) -> Judgement:
        if not (key := self._instructions.find(question.subtask)):
            return untaught(self._instructions.why_unknown(question.subtask), self.name)
        with on_one_thread():
            if placement := self._placement(key, question):
                found = placement.still_holds(question.views)
            else:
                found = result_holds(self._tasks[key], self._seen(key, question, Stop()))
        return replace(found, judge=self.name)

    def aside(self) -> Judge:
        other = copy.copy(self)
        other._starts = Starts(self._encoder)
        return other

    def close(self) -> None:
        for name in ("_encoder", "_starts"):
            vars(self).pop(name, None)
        self.watcher = None

    def _placement(self, key: str, question: Question) -> Placement | None:
        if key not in self._placings:
            return None
        values = self._instructions.match(question.subtask)[1]
        return Placement(self._placings[key], values, self._folder / key)

    def _unmoved(self, key: str, question: Question) -> Judgement | None:
        """The verdict if nothing were to move, where that says more than that it would fail."""
        task = self._tasks[key]
        starts = zip(task.views, self._starts.of(task, question.views, Stop()), strict=True)
        attempt = [Seen.of(own, own.appearance, fixed=view.camera.fixed) for view, own in starts]
        names = [view.name for view in question.views]
        found = judgement_of(task, attempt, names, self._folder / key)
        blind = any(seen.condition.blinding for seen in attempt)
        return found if found.fault == Fault.ALREADY_DONE or (found.fault and blind) else None

    def _seen(self, key: str, question: Question, stop: Stop) -> list[Seen]:
        task, ends = self._tasks[key], [v.end for v in question.views if v.end is not None]
        if len(ends) < len(question.views):
            raise Undecided(Fault.BAD_REQUEST, "A subtask needs a start and an end frame.")
        starts = self._starts.of(task, question.views, stop)
        return task.see(starts, ends, self._encoder.for_verdicts(stop))

    def _compare(self, key: str, question: Question, stop: Stop) -> Judgement:
        task, attempt = self._tasks[key], self._seen(key, question, stop)
        names = [view.name for view in question.views]
        found = judgement_of(task, attempt, names, self._folder / key)
        starts = [view.start for view in question.views]
        if not found.passed and (pair := swapped(task.cameras, starts)):
            why = (
                f"The cameras '{names[pair[0]]}' and '{names[pair[1]]}' are swapped: each shows "
                "what the other showed in the demonstrations."
            )
            return undecided(Fault.UNFAMILIAR, why)
        return found


def _opened(
    manifest: Manifest, key: str, encoder: Encoder, settings: Settings
) -> tuple[Task, Course | None]:
    if not storage.is_current(home := manifest.folder / TASKS / key):
        from guardian_ros.judges.goal.migration import relearned  # Learning is slow to import.

        with on_one_thread():
            return relearned(manifest, key, encoder.caching(), settings)
    if encoder.digest != manifest.details["encoder_digest"]:
        raise InputError(
            f"The judge {manifest.folder} was taught on other weights than {manifest.encoder} "
            "has here. Restore that encoder, or teach the judge again."
        )
    watched = storage.files_of(Course, home)[0].exists()
    return storage.load(Task, home), storage.load(Course, home) if watched else None


def load(manifest: Manifest, settings: Settings) -> Judge:
    judge, fallback = on_best_device(settings, functools.partial(GoalJudge, manifest, settings))
    judge.name += fallback
    return judge
