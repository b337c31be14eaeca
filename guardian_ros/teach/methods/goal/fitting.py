"""Learns one task from its demonstrations and failures, and cross-validates it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from guardian_ros.core.errors import InputError
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.episodes import Episode
from guardian_ros.judges.goal import storage
from guardian_ros.judges.goal.appearance import ASPECTS
from guardian_ros.judges.goal.camera import Encode
from guardian_ros.judges.goal.course.course import Course
from guardian_ros.judges.goal.cues import Missing
from guardian_ros.judges.goal.task import Check, Seen, Task
from guardian_ros.judges.goal.verdicts import judgement_of
from guardian_ros.teach.examples import MOST_FILMED, is_filmed
from guardian_ros.teach.lesson import (
    LEAST_DEMONSTRATIONS,
    HeldOut,
    Kind,
    Lesson,
    Suspect,
    TaughtTask,
)
from guardian_ros.teach.methods.goal import suspects
from guardian_ros.teach.methods.goal.course import learn_course
from guardian_ros.teach.methods.goal.views import Demonstrated, Trial, without

_CLEARLY_FAILED = 1.3  # A recorded failure with a lower deviation gets a check of its own.
_TIGHTER_LIMIT = 0.75
_ROUNDS = 2  # Of leaving outliers out. A large one can hide a smaller one.


def fit_task(lesson: Lesson, encode: Encode, settings: Settings) -> TaughtTask:
    """Write the task into `lesson.folder`.

    Raises:
        InputError: Too few of its demonstrations show a change.
    """
    pairs = list(zip(lesson.demonstrations, suspects.still(lesson.demonstrations), strict=True))
    still = [e for e, is_still in pairs if is_still and e.id not in lesson.confirmed]
    usable = [e for e, _ in pairs if e not in still]
    if len(usable) < LEAST_DEMONSTRATIONS:
        raise InputError(
            f"In {len(still)} of the {len(pairs)} demonstrations of '{lesson.instruction}', such "
            f"as {still[0].id}, the end looks like the start. Record each from before the step "
            "until its result is in view, with a camera that sees the result."
        )
    why = (
        "Its end looks like its start. Record it from before the step until the result is in view."
    )
    found = [Suspect(episode, why) for episode in still]
    fit = _Fit(lesson, usable, encode)
    notes = list(fit.disagreement())
    found += fit.leave_out_outliers()
    uncaught = fit.learn_failures()
    storage.save(fit.task(), lesson.folder)
    watched = fit.learn_course(settings)
    return TaughtTask(
        learned_from=len(fit.taught) + len(fit.variants),
        suspects=found,
        held_out=[*fit.held_out(), *fit.unlearned([suspect.episode for suspect in found])],
        uncaught=uncaught,
        notes=notes,
        watched_from=watched,
    )


class _Fit:
    """`taught` and `variants` hold the indices of the demonstrations that are learned from."""

    def __init__(self, lesson: Lesson, demonstrations: Sequence[Episode], encode: Encode) -> None:
        self._lesson, self._demonstrations, self._encode = lesson, demonstrations, encode
        by_camera = zip(*(e.timeline.judged().views for e in demonstrations), strict=True)
        self._views = [Demonstrated(views, encode) for views in by_camera]
        self.variants: list[int] = []
        self._learn(list(range(len(demonstrations))))

    def task(self, held: int | None = None, *, but_failure: str | None = None) -> Task:
        """Without the demonstration `held`, whose score then has no part in the limits either."""
        kept = np.array(self.taught) != held
        taught = self.taught if held is None else without(self.taught, held)
        checks = [
            [
                trial.check(
                    trial.cue if held is None else trial.learn(taught, self.variants),
                    trial.scores[kept],
                    len(self._views),
                )
                for trial in trials
                if trial.failure != but_failure
            ]
            for trials in self._trials
        ]
        views = [
            view.task_view([*taught, *self.variants], scene, own)
            for view, scene, own in zip(self._views, self._scenes, _useful(checks), strict=True)
        ]
        episodes = [self._demonstrations[n] for n in (*taught, *self.variants)]
        pictures = [[self._relative(view.files[-1]) for view in e.views] for e in episodes]
        return Task(self._lesson.instruction, views, [e.id for e in episodes], pictures)

    def leave_out_outliers(self) -> list[Suspect]:
        """Those that a person vouched for become variants, and the others suspects."""
        found = []
        for _ in range(_ROUNDS):
            odd = suspects.outliers(self._views, self._trials)
            odd = {self.taught[place]: view for place, view in odd.items()}
            vouched = [
                n for n in self.taught if self._demonstrations[n].id in self._lesson.confirmed
            ]
            variants = [n for n in vouched if n in odd or self._fails_held_out(n)]
            rest = [n for n in self.taught if n not in odd and n not in variants]
            if not LEAST_DEMONSTRATIONS <= len(rest) < len(self.taught):
                break
            for number in sorted(odd.keys() - variants):
                why = self._why_odd(number, odd[number])
                found.append(Suspect(self._demonstrations[number], why))
            self.variants += variants
            self._learn(rest)
        return found

    def disagreement(self) -> Iterator[str]:
        if group := suspects.smaller_group(self._views, self.taught):
            ids = ", ".join(self._demonstrations[n].id for n in group)
            yield (
                f"The demonstrations disagree: {ids} end in one way, and the rest in another. If "
                "these are two tasks, give each its own instruction. If both ways are right, "
                "record five of each."
            )

    def learn_failures(self) -> list[str]:
        """Gives each failure that is not yet caught, or that has a category, a check of its own.

        Returns:
            The ids of those that would still pass.
        """
        uncaught = []
        for failure in self._lesson.failures:
            task = self.task()
            attempt = self._see(task, failure.question())
            findings = task.findings(attempt)
            named = {finding.check.category for finding in findings if finding.deviation >= 1}
            if findings[0].deviation >= _CLEARLY_FAILED and failure.category in {"", *named}:
                continue
            number, trial, deviation = max(self._tell_apart(failure, attempt), key=lambda t: t[2])
            if deviation >= 1:
                self._trials[number].append(trial)
            elif findings[0].deviation < 1:
                uncaught.append(failure.id)
        return uncaught

    def learn_course(self, settings: Settings) -> int:
        """Save it, unless the one that is there will do. Returns from how many it was learned."""
        folder = self._lesson.folder
        episodes = {self._demonstrations[n].id: n for n in self.taught}
        filmed = [e for e in self._demonstrations if e.id in episodes and is_filmed(e)]
        filmed, files = filmed[-MOST_FILMED:], storage.files_of(Course, folder)
        if len(filmed) < LEAST_DEMONSTRATIONS:
            for file in files:
                file.unlink(missing_ok=True)
            return 0
        # The cameras' windows follow from all the demonstrations, so any change to them counts.
        ids = [episode.id for episode in self._demonstrations]
        if not files[0].exists() or storage.load(Course, folder).demonstrations != ids:
            course = learn_course(
                filmed, lambda e: self.task(episodes[e.id]), self._encode, settings
            )
            storage.save(replace(course, demonstrations=ids), folder)
        return len(filmed)

    def held_out(self) -> Iterator[HeldOut]:
        """Each example's verdict, from a judge that did not learn from it."""
        for number in self.taught:
            episode, task = self._demonstrations[number], self.task(number)
            attempt = [view.seen(number, without(self.taught, number)) for view in self._views]
            question = episode.question()
            yield self._judged("success", episode, question, task, attempt)
            undone = [Seen(seen.start, seen.start.appearance) for seen in attempt]
            frozen = question.with_timeline(question.timeline.frozen())
            yield self._judged("undone", episode, frozen, task, undone)
            if cut := self._lesson.cut_short.get(episode.id):
                yield self._judged("cut_short", episode, cut, task, self._see(task, cut, attempt))
        for failure in self._lesson.failures:
            task, question = self.task(but_failure=failure.id), failure.question()
            yield self._judged("failure", failure, question, task, self._see(task, question))

    def unlearned(self, episodes: Sequence[Episode]) -> Iterator[HeldOut]:
        task = self.task()
        for episode in episodes:
            question = episode.question()
            yield self._judged("suspect", episode, question, task, self._see(task, question))

    def _why_odd(self, number: int, name: str) -> str:
        for view, scene in zip(self._views, self._scenes, strict=True):
            start = view.seen(number, without(self.taught, number)).start
            if change := scene.change(start.novelty, start.framing, start.fit):
                return (
                    f"In its {view.camera.name} view, {change}. Record it again, with the same "
                    "cameras in the same places as the others."
                )
        return (
            f"It ends unlike the other demonstrations in the {name} view. Record it again or, if "
            "it did succeed, label it a success and add it with --add."
        )

    def _fails_held_out(self, number: int) -> bool:
        attempt = [view.seen(number, without(self.taught, number)) for view in self._views]
        return self.task(number).findings(attempt)[0].deviation >= 1

    def _learn(self, taught: list[int]) -> None:
        self.taught = taught
        self._scenes = [view.scene(taught) for view in self._views]
        self._trials = [
            [v.trial(learn, taught, self.variants) for learn in v.learners] for v in self._views
        ]

    def _tell_apart(
        self, failure: Episode, attempt: Sequence[Seen]
    ) -> Iterator[tuple[int, Trial, float]]:
        """For each view and aspect, the landmarks that this failure lacks, and its deviation."""
        for number, (view, seen) in enumerate(zip(self._views, attempt, strict=True)):
            for aspect in ASPECTS:
                learn = view.missing_from([seen.end] * len(view.ends), aspect)
                trial = view.trial(learn, self.taught, self.variants)
                score = trial.cue.read(seen.start.appearance, seen.end).score
                half_way = float(score + trial.scores.mean()) / 2
                trial = replace(
                    trial, failure=failure.id, category=failure.category, least_limit=half_way
                )
                check = trial.check(trial.cue, trial.scores, len(self._views))
                if not check.can_tell(0.0):
                    yield number, trial, 0.0
                else:
                    excess = self._scenes[number].excess(seen.start.novelty)
                    margin = (check.limit - check.usual) / trial.spread(trial.scores)
                    deviation = check.deviation(score, excess)
                    # Those that catch it are ranked by how far they keep clear of the successes.
                    yield number, trial, deviation * margin if deviation >= 1 else deviation

    def _see(self, task: Task, question: Question, known: Sequence[Seen] = ()) -> list[Seen]:
        attempt = []
        for number, (view, shown) in enumerate(zip(task.views, question.views, strict=True)):
            start = known[number].start if known else view.see_start(shown.start, self._encode)
            attempt.append(
                Seen(start, view.see(shown.frames[-1].read(), start.framing, self._encode))
            )
        return attempt

    def _judged(
        self, kind: Kind, episode: Episode, question: Question, task: Task, attempt: Sequence[Seen]
    ) -> HeldOut:
        names = [view.name for view in question.views]
        return HeldOut(
            kind, episode, question, judgement_of(task, attempt, names, self._lesson.folder)
        )

    def _relative(self, picture: Path) -> str:
        return picture.relative_to(self._lesson.folder).as_posix()


def _useful(checks: Sequence[Sequence[Check]]) -> list[list[Check]]:
    """Of each view's checks, those that can tell a done task from an undone one.

    Where the demonstrations vary so much that no landmarks can, the best ones get a tighter limit.
    More successes then fail, and cross-validation shows how many.
    """
    useful = [[check for check in own if check.can_tell(0.0)] for own in checks]
    landmarks = [(n, c) for n, own in enumerate(checks) for c in own if isinstance(c.cue, Missing)]
    view, best = min(landmarks, key=lambda pair: (bool(pair[1].failure), pair[1].limit))
    if not best.can_tell(0.0) and best.usual < _TIGHTER_LIMIT:
        useful[view].append(replace(best, limit=_TIGHTER_LIMIT, slope=0.0))
    return useful
