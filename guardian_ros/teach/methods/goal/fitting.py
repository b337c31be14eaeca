"""Learns one task from its demonstrations and failures, and cross-validates it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from guardian_ros.core.errors import InputError
from guardian_ros.core.question import Question
from guardian_ros.episodes import Episode
from guardian_ros.judges.goal.appearance import ASPECTS
from guardian_ros.judges.goal.camera import Encode
from guardian_ros.judges.goal.storage import save_task
from guardian_ros.judges.goal.task import Seen, Task
from guardian_ros.judges.goal.verdicts import judgement_of
from guardian_ros.teach.demonstrations.lesson import (
    LEAST_DEMONSTRATIONS,
    HeldOut,
    Kind,
    Lesson,
    Suspect,
    TaughtTask,
)
from guardian_ros.teach.methods.goal import cues, suspects
from guardian_ros.teach.methods.goal.views import Demonstrated, Trial, without

_CLEARLY_FAILED = 1.3  # A recorded failure with a lower deviation gets a check of its own.
_ROUNDS = 2  # Of leaving outliers out. A large one can hide a smaller one.


def fit_task(lesson: Lesson, encode: Encode) -> TaughtTask:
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
    found += fit.leave_out_outliers()
    notes = [*fit.disagreement(), *fit.learn_failures()]
    save_task(fit.task(), lesson.folder)
    return TaughtTask(
        learned_from=len(fit.taught),
        suspects=found,
        held_out=[*fit.held_out(), *fit.unlearned([suspect.episode for suspect in found])],
        notes=notes,
    )


class _Fit:
    """`taught` holds the indices of the demonstrations that are learned from."""

    def __init__(self, lesson: Lesson, demonstrations: Sequence[Episode], encode: Encode) -> None:
        self._lesson, self._demonstrations, self._encode = lesson, demonstrations, encode
        by_camera = zip(*(e.timeline.judged().views for e in demonstrations), strict=True)
        self._views = [Demonstrated(views, encode) for views in by_camera]
        self._learn(list(range(len(demonstrations))))

    def task(self, held: int | None = None, *, but_failure: str | None = None) -> Task:
        """Without the demonstration `held`, whose score then has no part in the limits either."""
        kept = np.array(self.taught) != held
        taught = self.taught if held is None else without(self.taught, held)
        views = []
        for view, scene, trials in zip(self._views, self._scenes, self._trials, strict=True):
            checks = [
                trial.check(trial.cue if held is None else trial.learn(taught), trial.scores[kept])
                for trial in trials
                if trial.failure != but_failure
            ]
            views.append(view.task_view(taught, scene, checks))
        episodes = [self._demonstrations[n] for n in taught]
        pictures = [[self._relative(view.files[-1]) for view in e.views] for e in episodes]
        return Task(self._lesson.instruction, views, [e.id for e in episodes], pictures)

    def leave_out_outliers(self) -> list[Suspect]:
        found = []
        for _ in range(_ROUNDS):
            odd = {
                self.taught[place]: view
                for place, view in suspects.outliers(self._views, self._trials).items()
                if self._demonstrations[self.taught[place]].id not in self._lesson.confirmed
            }
            if not odd or len(self.taught) - len(odd) < LEAST_DEMONSTRATIONS:
                break
            for number, view in odd.items():
                why = (
                    f"It ends unlike the other demonstrations in the {view} view. If it did "
                    "succeed, record a few more that end this way."
                )
                found.append(Suspect(self._demonstrations[number], why))
            self._learn([n for n in self.taught if n not in odd])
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
        """Gives each failure that is not yet caught, or that has a category, a check of its own."""
        notes = []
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
                notes.append(
                    f"The failure {failure.id} cannot be told from the successes. Check its "
                    "label, or add a camera that sees what went wrong."
                )
        return notes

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

    def _learn(self, taught: list[int]) -> None:
        self.taught = taught
        self._scenes = [view.scene(taught) for view in self._views]
        self._trials = [[v.trial(learn, taught) for learn in v.learners] for v in self._views]

    def _tell_apart(
        self, failure: Episode, attempt: Sequence[Seen]
    ) -> Iterator[tuple[int, Trial, float]]:
        """For each view and aspect, the landmarks that this failure lacks, and its deviation."""
        for number, (view, seen) in enumerate(zip(self._views, attempt, strict=True)):
            for aspect in ASPECTS:
                learn = cues.missing(aspect, [seen.end] * len(view.ends), view.ends)
                trial = view.trial(learn, self.taught)
                score = trial.cue.read(seen.start.appearance, seen.end).score
                half_way = float(score + trial.scores.mean()) / 2
                trial = replace(
                    trial, failure=failure.id, category=failure.category, least_limit=half_way
                )
                check = trial.check(trial.cue, trial.scores)
                if check.limit > check.cue.ceiling:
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
