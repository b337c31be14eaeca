"""The goal judge's learner, as the pipeline uses it: from a lesson to held-out verdicts."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Final

from guardian_ros.core.notices import progress
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop
from guardian_ros.core.verdict import Outcome
from guardian_ros.episodes import Episode
from guardian_ros.episodes.kept import is_filmed
from guardian_ros.judges.goal import storage
from guardian_ros.judges.goal.arithmetic import on_one_thread
from guardian_ros.judges.goal.course.learning import course_of
from guardian_ros.judges.goal.learning import advice
from guardian_ros.judges.goal.learning.learner import Learner
from guardian_ros.judges.goal.learning.made_up import made_up
from guardian_ros.judges.goal.learning.teaching import Learned, learn
from guardian_ros.judges.goal.seeing.encoder import Encoder
from guardian_ros.judges.goal.seeing.seen import Seen
from guardian_ros.judges.goal.task import Task
from guardian_ros.judges.goal.verdicts import judgement_of
from guardian_ros.runtimes.graphs import on_best_device
from guardian_ros.runtimes.source import Source
from guardian_ros.teach.lesson import MADE_UP, HeldOut, Kind, Lesson, Suspect, TaughtTask
from guardian_ros.teach.methods.places import teach_places

_MADE_UP_FROM = 10  # The first successes, so that their pictures stay in the cache.
_NO_TOLERANCE = "The tolerance is not used, since it does not judge a part in a fixed place."


class GoalMethod:
    """It loads the encoder, and needs no PyTorch.

    Attributes:
        details: For the manifest. A judge that has others is learned again when it is added to.
    """

    name: Final = "goal"

    def __init__(self, encoder: str, settings: Settings) -> None:
        source = Source.named(encoder)
        loaded, _ = on_best_device(settings, functools.partial(Encoder, source, settings))
        self.encoder = str(source.folder or source.name)
        self.details: dict[str, Any] = {
            "encoder_digest": loaded.digest,
            "goal_version": storage.VERSION,
        }
        self._encoder, self._settings = loaded.caching(), settings
        self._encode = self._encoder.for_verdicts(Stop())

    def teach(self, lesson: Lesson) -> TaughtTask:
        """Write the task into `lesson.folder`."""
        with on_one_thread():
            if not (found := teach_places(lesson)):
                return self._unplaced(lesson, self._teach(lesson))
            placing, placed = found
            alone = len(placing.layouts) == len(lesson.demonstrations[0].views)
            filmed = any(map(is_filmed, lesson.demonstrations))
            if not lesson.step and (filmed or _wrong(placed) or not (alone or lesson.tolerance)):
                general = self._teach(lesson)  # It can watch, and it looks through every camera.
                ties = alone or lesson.tolerance
                if _wrong(general) < _wrong(placed) + (not ties):
                    return self._unplaced(lesson, general)
                placed = replace(placed, watched_from=general.watched_from)
            storage.save(placing, lesson.folder)
            return placed

    def _unplaced(self, lesson: Lesson, taught: TaughtTask) -> TaughtTask:
        return replace(taught, notes=[*taught.notes, _NO_TOLERANCE]) if lesson.tolerance else taught

    def _teach(self, lesson: Lesson) -> TaughtTask:
        examples = {e.id: e for e in (*lesson.demonstrations, *lesson.failures)}
        learner = Learner(
            lesson.instruction,
            [*examples.values()],
            lesson.confirmed,
            lesson.folder,
            self._encode,
            lesson.regions,
            lesson.ignored,
        )
        learned = learn(learner, lesson.confirmed)
        storage.save(learned.task, lesson.folder)
        good = [examples[name] for name in learned.good]
        if course := course_of(learned.task, good, self._encoder, self._settings):
            storage.save(course, lesson.folder)
        held_out = [*self._held_out(lesson, learned, examples)]
        made = {
            kind: [h.judgement for h in held_out if h.kind == kind]
            for kind in ("stayed", "displaced", "other_object")
        }
        return TaughtTask(
            learned_from=len(learned.good),
            suspects=[Suspect(examples[name], why) for name, why in learned.suspects.items()],
            held_out=held_out,
            uncaught=advice.uncaught(learned),
            notes=[*advice.notes(learned)],
            requests=[*advice.requests(learned, made)],
            watched_from=len(course.routes) if course else 0,
        )

    def _held_out(
        self, lesson: Lesson, learned: Learned, examples: Mapping[str, Episode]
    ) -> Iterator[HeldOut]:
        """Each example's verdict, from a judge that did not learn from it."""
        names = [view.camera.name for view in learned.task.views]
        folds = progress(learned.folds(), "Testing", after_s=1)
        for held, task in (*folds, ([*learned.suspects], learned.task)):
            for episode in (examples[name] for name in held):
                for kind, question, attempt in self._attempts(lesson, learned, task, episode):
                    found = judgement_of(task, attempt, names, lesson.folder)
                    yield HeldOut(kind, episode, question, found)

    def _attempts(
        self, lesson: Lesson, learned: Learned, task: Task, episode: Episode
    ) -> Iterator[tuple[Kind, Question, Sequence[Seen]]]:
        """The episode, and the failures that are made up from it."""
        attempt = learned.learner.attempt(episode.id)
        timeline = episode.timeline.judged(read=False)
        question = Question("", episode.instruction, timeline.views, signals=timeline.signals)
        yield "success" if episode.success else "failure", question, attempt
        if episode.id not in learned.good:
            return
        made: dict[Kind, Question] = {}
        if cut := lesson.cut_short.get(episode.id):
            made["cut_short"] = cut
        if episode.id in learned.good[:_MADE_UP_FROM]:
            frozen = question.with_timeline(timeline.frozen())
            yield "undone", frozen, [seen.undone for seen in attempt]
            ways = [
                made_up(v.camera, own) for v, own in zip(task.views, question.views, strict=True)
            ]
            for kind in (kind for kind in MADE_UP if any(kind in own for own in ways)):
                views = (
                    own.get(kind, view) for own, view in zip(ways, question.views, strict=True)
                )
                made[kind] = replace(question, views=tuple(views))
        starts = task.starts([view.start for view in question.views], self._encode) if made else ()
        for kind, shown in made.items():
            ends = [view.frames[-1].read() for view in shown.views]
            yield kind, shown, task.see(starts, ends, self._encode)


def _wrong(taught: TaughtTask) -> int:
    """How many of the recorded examples got a wrong verdict, or none, when they were held out."""
    wanted = {"success": Outcome.PASS, "failure": Outcome.FAIL}
    return sum(
        h.judgement.outcome is not wanted[h.kind] for h in taught.held_out if h.kind in wanted
    )
