"""The methods that keep their examples, learn each task by itself, and cross-validate it."""

import argparse
import contextlib
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from guardian_ros.core.errors import InputError, needing
from guardian_ros.core.settings import Settings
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
from guardian_ros.teach.methods.base import DINOV2, ENCODER_HELP, Job, Method, Taught, option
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


def _repeated(metavar: str, description: str, **for_argparse: Any) -> Any:
    return option((), description, action="append", metavar=metavar, **for_argparse)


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
    tolerance: float | None = option(
        None,
        "How far off a part may sit in a fixed place, as a share of its size. The judge keeps it. "
        "Default: what the demonstrations show, and at least 0.15.",
        type=_tolerance,
        metavar="SHARE",
    )
    remove: Sequence[str] = _repeated("ID", "With --add: take this example out.")
    forget: Sequence[str] = _repeated("INSTRUCTION", "With --add: take this task out.")
    encoder: str | None = option(None, ENCODER_HELP)

    def teach(self, job: Job) -> Taught:
        base, (tasks, notes) = job.base, self._gather(job)
        marks = self._marks(job, tasks.cameras)
        encoder = self.encoder or (base.encoder if base else DINOV2)
        cameras = _learner(encoder, job.settings) if tasks.cameras else None
        details = (cameras.details if cameras else {}) | marks
        if tolerance := self.tolerance or (base and base.details.get("tolerance")):
            details["tolerance"] = tolerance
        coverage = tasks.coverage()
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
                    lesson = self._lesson(home, instruction, details)
                    taught = _learn(lesson, cameras, coverage.get(key))
                    (trial := _trial(lesson, taught, write)).save(home)
                trials[key] = trial
                model = open_model(home)
                signals |= {layout.name for layout in model.layouts} if model else set()
                if taught:
                    cards += [Card(h, plot_of(model, h.question)) for h in worth_showing(taught)]
        own: dict[str, Any] = {"aliases": tasks.aliases, "signals": sorted(signals)}
        if steps:
            own["steps"] = steps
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

    def _lesson(self, home: Path, instruction: str, details: dict[str, Any]) -> Lesson:
        """Raises `InputError` if the examples in a task's folder are too few or too many."""
        kept = list(stored(home).values())
        shown = [replace(e, signals=()) for e in kept] if self.no_signals else kept
        demonstrations = [episode for episode in shown if episode.success]
        examples.check_count(instruction, demonstrations, len(kept))
        return Lesson(
            instruction=instruction,
            folder=home,
            demonstrations=demonstrations,
            failures=[episode for episode in shown if not episode.success],
            confirmed={episode.id for episode in kept if episode.extra["confirmed"]},
            cut_short=examples.cut_short([episode for episode in kept if episode.success]),
            regions=details["regions"],
            ignored=details["ignored"],
            tolerance=details.get("tolerance"),
        )


class Signals(Goal):
    """The same, with the cameras left out."""

    name = SIGNALS
    sees = False


def _learn(lesson: Lesson, cameras: "GoalMethod | None", step: Coverage | None) -> TaughtTask:
    """From the cameras, if there are any, and then from the signals."""
    count = len(lesson.demonstrations) + len(lesson.failures)
    _log.info("Learning '%s' from %d examples.", lesson.instruction, count)
    if step:
        lesson = replace(lesson, step=step.step, values=step.values)
    taught = teach_signals(lesson, cameras.teach(lesson) if cameras else None)
    return replace(taught, requests=[*step.requests, *taught.requests]) if step else taught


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
