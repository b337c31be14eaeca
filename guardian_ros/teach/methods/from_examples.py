"""The methods that keep their examples, learn each task by itself, and cross-validate it."""

import argparse
import contextlib
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar

from guardian_ros.core.errors import InputError, needing
from guardian_ros.core.settings import Settings
from guardian_ros.episodes import Episode
from guardian_ros.episodes.kept import key_of, stored
from guardian_ros.episodes.rows import Row
from guardian_ros.evaluate.cache import TimedJudgement
from guardian_ros.evaluate.verdicts import verdict_row, writing_verdicts
from guardian_ros.judges.instructions import Instructions
from guardian_ros.judges.manifest import REPORT, Manifest
from guardian_ros.judges.signals.storage import open_model
from guardian_ros.judges.wrappers.calibration import Calibration
from guardian_ros.teach import examples, regions
from guardian_ros.teach.lesson import MADE_UP, Lesson, TaughtTask
from guardian_ros.teach.methods.base import DINOV2, ENCODER_FLAG, Job, Method, Taught
from guardian_ros.teach.methods.signals.method import SIGNALS, teach_signals
from guardian_ros.teach.methods.signals.plot import plot_of
from guardian_ros.teach.reading import Teachable
from guardian_ros.teach.report import Card, worth_showing
from guardian_ros.teach.steps import Coverage
from guardian_ros.teach.tasks import Tasks, suggestion
from guardian_ros.teach.trial import Trial, Tried

if TYPE_CHECKING:
    from guardian_ros.teach.methods.goal import GoalMethod

_log = logging.getLogger(__name__)

_MOST_TOLERANCE = 0.5


def _repeated(metavar: str, words: str, **more: Any) -> Any:
    return field(
        default=(), metadata={"action": "append", "metavar": metavar, "help": words} | more
    )


def _tolerance(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < (share := float(text)) <= _MOST_TOLERANCE:
            return share
    raise argparse.ArgumentTypeError(
        f"'{text}' must be a share of the part's size, over 0 and up to {_MOST_TOLERANCE}"
    )


@dataclass(frozen=True)
class Goal(Method):
    """It learns from the cameras and the signals, whichever the episodes have."""

    name = "goal"
    sees: ClassVar[bool] = True

    region: Sequence[regions.Marked] = _repeated(
        "VIEW=LEFT,TOP,RIGHT,BOTTOM",
        "Judge only this part of a view, in fractions of the picture. The judge keeps it.",
        type=regions.parse_marked,
    )
    ignore: Sequence[regions.Marked] = _repeated(
        "VIEW=LEFT,TOP,RIGHT,BOTTOM", "Never judge this part.", type=regions.parse_marked
    )
    step: Sequence[str] = _repeated(
        "PATTERN",
        "Instructions of this form are one step with parameters, like "
        "'put the {part} part in slot {slot}'. The judge keeps it.",
    )
    tolerance: float | None = field(
        default=None,
        metadata={
            "type": _tolerance,
            "metavar": "SHARE",
            "help": "How far off a part may sit in a fixed place, as a share of its size. The "
            "judge keeps it. Default: what the demonstrations show, and at least 0.15.",
        },
    )
    remove: Sequence[str] = _repeated("ID", "With --add: take this example out.")
    forget: Sequence[str] = _repeated("INSTRUCTION", "With --add: take this task out.")
    encoder: str | None = field(default=None, metadata=ENCODER_FLAG)

    def teach(self, job: Job) -> Taught:
        base, (tasks, notes) = job.base, self._gather(job)
        marks = self._marks(job, tasks.cameras)
        encoder = self.encoder or (base.encoder if base else DINOV2)
        cameras = _learner(encoder, job.settings) if tasks.cameras else None
        details = (cameras.details if cameras else {}) | marks
        if tolerance := self.tolerance or (base and base.details.get("tolerance")):
            details["tolerance"] = tolerance
        values, coverage = _steps(tasks)
        steps = {own.step.pattern: own.taught for own in coverage.values()}
        Instructions(tasks.instructions, tasks.aliases, steps).check_aliases()
        asked = job.selection.paths or job.aliases or self.remove or self.forget or self.step
        if not asked or not base or _differs(details, base):
            tasks.changed.update(tasks.instructions)
        trials, cards, signals = {}, [], set()
        with writing_verdicts(job.folder / REPORT) as write:
            for key, instruction in tasks.instructions.items():
                home, taught = tasks.home(key), None
                if key in tasks.changed or (trial := Trial.open(home)) is None:
                    examples.unlearn(home)
                    lesson = self._as_asked(examples.lesson_in(home, instruction), marks)
                    lesson = replace(lesson, tolerance=tolerance or None)
                    if key in coverage:
                        lesson = replace(lesson, step=coverage[key].step, values=values[key])
                    count = len(lesson.demonstrations) + len(lesson.failures)
                    _log.info("Learning '%s' from %d examples.", instruction, count)
                    taught = teach_signals(lesson, cameras.teach(lesson) if cameras else None)
                    if key in coverage:
                        more = [*coverage[key].requests, *taught.requests]
                        taught = replace(taught, requests=more)
                    (trial := _trial(lesson, taught, write)).save(home)
                trials[key] = trial
                model = open_model(home)
                signals |= {layout.name for layout in model.layouts} if model else set()
                if taught:
                    cards += [Card(h, plot_of(model, h.question)) for h in worth_showing(taught)]
        own = {"aliases": tasks.aliases, "signals": sorted(signals)} | (
            {"steps": steps} if steps else {}
        )
        suggested = tasks.suggestions() if cameras else []
        missing = [value for one in coverage.values() for value in one.missing]
        fewest = min(trial.demonstrations for trial in trials.values())
        manifest = Manifest(
            folder=job.folder,
            method=Goal.name if cameras else Signals.name,
            encoder=cameras.encoder if cameras else "",
            cameras=tasks.cameras,
            details=details | own | {"tasks": tasks.instructions},
            calibration=Calibration(
                statement=f"This judge learned from as few as {fewest} demonstrations of a task. "
                "Its P(success) only ranks attempts, and no rate of false passes is promised."
            ),
        )
        return Taught(
            manifest=manifest.sealed(),
            trials=trials,
            episodes={k: e for key in trials for k, e in stored(tasks.home(key)).items()},
            sample=tasks.sample,
            notes=[*notes, *map(suggestion, suggested)],
            cards=cards,
            figures={"steps": steps, "missing": missing, "suggested_steps": suggested}
            | own
            | marks,
        )

    def _gather(self, job: Job) -> tuple[Tasks, Sequence[str]]:
        """The new judge's examples, and notes on what was left out."""
        if (self.remove or self.forget) and not job.base:
            raise InputError("--remove and --forget change the judge at --out, so they need --add.")
        tasks, notes = Tasks(job.folder, job.base, job.aliases), []
        for instruction in self.forget:
            tasks.forget(instruction)
        if self.remove:
            tasks.remove(self.remove, job.selection.instruction)
        for pattern in self.step:
            tasks.add_step(pattern.strip())
        if job.selection.paths:
            corpus = Teachable(job.selection, job.settings)
            tasks.add(corpus, cameras=self.sees, signals=not self.no_signals)
            notes = corpus.notes
        tasks.check_steps_are_shown()
        return tasks, notes

    def _marks(self, job: Job, views: Sequence[str]) -> dict[str, regions.Boxes]:
        """A flag holds over the config, and the config over what the judge has kept."""
        kept = job.base.details if job.base else {}
        inside = dict(kept.get("regions", {}))
        if views:
            inside |= regions.configured(job.settings, views, required=not (self.region or inside))
        marks = {
            "regions": regions.updated(inside, self.region, views),
            "ignored": regions.updated(kept.get("ignored", {}), self.ignore, views),
        }
        regions.check_something_is_left(**marks)
        return marks

    def _as_asked(self, lesson: Lesson, marks: dict[str, regions.Boxes]) -> Lesson:
        def shown(episodes: Sequence[Episode]) -> Sequence[Episode]:
            return [replace(e, signals=()) for e in episodes] if self.no_signals else episodes

        return replace(
            lesson,
            demonstrations=shown(lesson.demonstrations),
            failures=shown(lesson.failures),
            regions=marks["regions"],
            ignored=marks["ignored"],
        )


class Signals(Goal):
    """The same, with the cameras left out."""

    name = SIGNALS
    sees = False


def _steps(tasks: Tasks) -> tuple[dict[str, dict[str, dict[str, str]]], dict[str, Coverage]]:
    """By the key of each task that has parameters: each example's values, and what they cover."""
    known, values, coverage = tasks.known(), {}, {}
    for key, step in known.steps.items():
        kept = [*stored(tasks.home(key)).values()]
        values[key] = {episode.id: known.match(episode.instruction)[1] for episode in kept}
        if lost := [episode.instruction for episode in kept if not values[key][episode.id]]:
            raise InputError(f"With these aliases, '{lost[0]}' is no longer '{step.pattern}'.")
        coverage[key] = Coverage.of(step, kept, values[key])
    return values, coverage


def _learner(encoder: str, settings: Settings) -> "GoalMethod":
    with needing("cpu"):
        from guardian_ros.teach.methods.goal import GoalMethod
    return GoalMethod(encoder, settings)


def _differs(details: dict[str, Any], base: Manifest) -> bool:
    """Whether `base` was learned in another way. Its tuples have become lists."""
    return any(json.dumps(v) != json.dumps(base.details.get(k, {})) for k, v in details.items())


def _trial(lesson: Lesson, taught: TaughtTask, write: Callable[[Row], None]) -> Trial:
    """A suspect counts as any example does. One with no held-out verdict counts as wrong."""
    tried = []
    for held in taught.held_out:
        episode, key = held.episode, key_of(held.episode)
        one = Tried.of(episode, key, held.judgement.outcome.value)
        if held.kind in MADE_UP:
            one = replace(one, kind=held.kind)
            episode = replace(episode, id=f"{episode.id}~{held.kind}", success=False)
        tried.append(one)
        answer = TimedJudgement(held.judgement, 0.0, explained=True)
        write(verdict_row(replace(episode, where=""), key, answer, None))
    judged = {one.key for one in tried if one.recorded}
    tried += [
        Tried.of(episode, key, "fail" if episode.success else "pass")
        for episode in (suspect.episode for suspect in taught.suspects)
        if (key := key_of(episode)) not in judged
    ]
    return Trial(
        instruction=lesson.instruction,
        demonstrations=taught.learned_from,
        tried=tried,
        watched_from=taught.watched_from,
        suspects=[
            {"id": s.episode.id, "source": s.episode.source, "reason": s.reason}
            for s in taught.suspects
        ],
        uncaught=taught.uncaught,
        notes=taught.notes,
        objections=taught.objections,
        requests=taught.requests,
    )
