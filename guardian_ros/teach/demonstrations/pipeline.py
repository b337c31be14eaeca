"""From demonstrations to a judge: read, group by task, learn, cross-validate and save."""

import collections
import hashlib
import json
import logging
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

from guardian_ros.core.cache import cache_root
from guardian_ros.core.errors import GuardianError, InputError, missing_extra
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.episodes import Episode
from guardian_ros.evaluate.corpus import Corpus, Selection
from guardian_ros.evaluate.statistics import Figures
from guardian_ros.judges.instructions import Instructions, wording
from guardian_ros.judges.manifest import REPORT, SUMMARY, TASKS, Manifest
from guardian_ros.judges.signals.model import ABOUT, SignalModel
from guardian_ros.judges.wrappers.calibration import Calibration
from guardian_ros.sensing.change import changed_cells
from guardian_ros.teach import examples
from guardian_ros.teach.dataset import as_shown, check_same_cameras
from guardian_ros.teach.demonstrations import validation
from guardian_ros.teach.demonstrations.report import write_report
from guardian_ros.teach.folder import check_replaceable, previous_of, replacing
from guardian_ros.teach.lesson import MADE_UP, TaughtTask
from guardian_ros.teach.methods.head.method import DINOV2
from guardian_ros.teach.methods.signals.method import SIGNALS, teach_signals
from guardian_ros.teach.synthesis.subtasks import is_synthetic

if TYPE_CHECKING:
    from guardian_ros.teach.methods.goal.method import GoalMethod

GOAL: Final = "goal"
MOST_TASKS: Final = 100

_FIGURES = "validation.json"
_CUT_SHORT, _CUT_SHARE = 10, 1 / 3
_PAST_COMPRESSION = 36  # Levels. Frames in between are compressed harder, which smears vivid edges.

_log = logging.getLogger(__name__)


class NotValid(GuardianError):
    """Cross-validation objected, so nothing was written."""


@dataclass(frozen=True, kw_only=True)
class DemonstrationOptions:
    """What to teach from, and how. See `guardian teach --help`.

    Attributes:
        add: Keep what the judge at `out` knows. `selection` may then have no paths.
        aliases: What each of the user's other wordings stands for.
        only_if_valid: Raise `NotValid`, and write nothing, in place of "do not deploy".
        cameras, signals: Whether those that the episodes have may be learned from.
    """

    selection: Selection
    out: Path
    add: bool = False
    aliases: Mapping[str, str] = field(default_factory=dict)
    encoder: str = DINOV2
    only_if_valid: bool = False
    cameras: bool = True
    signals: bool = True


def teach_from_demonstrations(options: DemonstrationOptions, settings: Settings) -> Figures:
    """Write the judge, and return its figures. Until the end, `options.out` is untouched.

    Raises:
        GuardianError: The episodes will not do, or the encoder cannot be made ready.
    """
    began, out = time.monotonic(), options.out.expanduser().resolve()
    check_replaceable(out)
    with replacing(out) as folder:  # It holds a lock, so two additions cannot lose each other.
        old = _judge_to_extend(out) if options.add else None
        known: dict[str, str] = dict(old.details["tasks"]) if old else {}
        aliases = {**(old.details["aliases"] if old else {}), **options.aliases}
        episodes = _read(options.selection, settings, old)
        if not options.signals:
            episodes = [replace(e, signals=()) for e in episodes]
        elif not options.cameras:
            episodes = [replace(e, views=()) for e in episodes]
        tasks, by_task = group_by_task(episodes, known, aliases)
        _check_tasks(tasks, by_task, known, aliases)
        cameras = old.cameras if old else [view.name for view in episodes[0].views]
        method = (
            _method(old.encoder if old else options.encoder, settings, old) if cameras else None
        )
        if old:
            shutil.copytree(out / TASKS, folder / TASKS)
        taught = {}
        for key, new in by_task.items():
            _log.info("Learning '%s' from %d episodes.", tasks[key], len(new))
            home = folder / TASKS / key
            vouched = key in known and not options.selection.demonstrations
            filmed = [episode.id for episode in new if episode.success][-examples.MOST_FILMED :]
            for episode in new:
                examples.keep(home, episode, confirmed=vouched, film=episode.id in filmed)
            lesson = examples.lesson_in(home, tasks[key], _cut_short(new))
            taught[key] = teach_signals(lesson, method.teach(lesson) if method else None)
            _write_json(home / _FIGURES, validation.task_figures(tasks[key], taught[key]))

        each = [json.loads((folder / TASKS / key / _FIGURES).read_bytes()) for key in tasks]
        objections = [objection for task in each for objection in task["objections"]]
        if objections and options.only_if_valid:
            raise NotValid(objections[0])
        homes = {key: folder / TASKS / key for key in tasks}
        models = {
            key: SignalModel.open(home) for key, home in homes.items() if (home / ABOUT).exists()
        }
        signals = sorted({layout.name for model in models.values() for layout in model.layouts})
        details = {"tasks": tasks, "aliases": aliases, "signals": signals}
        manifest = Manifest(
            folder=folder,
            method=method.name if method else SIGNALS,
            encoder=method.encoder if method else "",
            cameras=cameras,
            details=(method.details if method else {}) | details,
            calibration=Calibration(statement=validation.statement(each)),
            objections=objections,
        )
        manifest.sealed().save()
        figures = write_report(
            folder / REPORT, each, [(taught[key], models.get(key)) for key in taught]
        ) | {
            "out": str(options.out),
            "method": manifest.method,
            "signals": signals,
            "deploy": not objections,
            "objections": objections,
            "suspects": [suspect["id"] for task in each for suspect in task["suspects"]],
            "tasks": each,
            "aliases": aliases,
            "calibration": vars(manifest.calibration),
            **_as_if_split(list(taught.values())),
            "seconds": round(time.monotonic() - began, 1),
        }
        _write_json(folder / SUMMARY, figures)
    return figures | {"previous": str(previous_of(out)) if previous_of(out).exists() else None}


def group_by_task(
    episodes: Sequence[Episode], known: Mapping[str, str], aliases: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, list[Episode]]]:
    """Every task's instruction, and the episodes of those that have any, by the task's key."""
    tasks, by_task = dict(known), collections.defaultdict(list)
    instructions = Instructions(known, aliases)
    for episode in episodes:
        words = instructions.resolved(wording(episode.instruction))
        key = instructions.find(episode.instruction)
        key = key or hashlib.sha256(" ".join(words).encode()).hexdigest()[:12]
        if key not in known and wording(episode.instruction) == words:
            tasks[key] = episode.instruction
        tasks.setdefault(key, " ".join(words))
        by_task[key].append(episode)
    return tasks, dict(by_task)


def _judge_to_extend(out: Path) -> Manifest:
    old = Manifest.open(out)
    if old.method not in (GOAL, SIGNALS):
        raise InputError(
            f"{out} was taught by the method {old.method}, which keeps no examples to add to. "
            "Teach it again from the old episodes and the new ones, without --add."
        )
    return old


def _read(selection: Selection, settings: Settings, old: Manifest | None) -> list[Episode]:
    """The labelled episodes, with the same views in the same order."""
    if old and not selection.paths:
        return []
    corpus = Corpus(selection, settings, cache_root(settings))
    episodes = [as_shown(e, question) for e, question in corpus.questions() if not is_synthetic(e)]
    labelled = [episode for episode in episodes if episode.success is not None]
    if not labelled:
        raise InputError(
            f"None of the {len(episodes)} episodes has a label. If they are all successes, add "
            "--demos. Otherwise label them, under `success` or by --labels."
        )
    if unlabelled := len(episodes) - len(labelled):
        _log.warning(
            "Left out %d episodes with no label. --demos takes them as successes.", unlabelled
        )
    if not old:
        check_same_cameras(labelled)
    cameras = old.cameras if old else [view.name for view in labelled[0].views]
    return [_with_cameras(episode, cameras) for episode in labelled]


def _with_cameras(episode: Episode, cameras: Sequence[str]) -> Episode:
    views = {view.name: view for view in episode.views}
    if len(views) == len(cameras) == 1:  # A lone video has no name of its own.
        return replace(episode, views=(replace(episode.views[0], name=cameras[0]),))
    if not {*cameras} <= {*views}:
        raise InputError(
            f"{episode.id} ({episode.where}) has the cameras {', '.join(views)}, and the judge "
            f"has {', '.join(cameras)}. Record it with those, or teach another judge."
        )
    return replace(episode, views=tuple(views[name] for name in cameras))


def _check_tasks(
    tasks: Mapping[str, str],
    by_task: Mapping[str, Sequence[Episode]],
    known: Mapping[str, str],
    aliases: Mapping[str, str],
) -> None:
    if len(tasks) > MOST_TASKS:
        raise InputError(
            f"There are {len(tasks)} different instructions; the limit is {MOST_TASKS}. For so "
            "many, use --method head."
        )
    for key in by_task.keys() - known.keys():
        successes = [episode for episode in by_task[key] if episode.success]
        examples.check_count(tasks[key], successes, len(by_task[key]))
    Instructions(tasks, aliases).check_aliases()


def _method(encoder: str, settings: Settings, old: Manifest | None) -> "GoalMethod":
    try:
        from guardian_ros.teach.methods.goal.method import GoalMethod
    except ImportError as error:
        raise missing_extra(error, "cpu") from error
    method = GoalMethod(encoder, settings)
    if old and not method.details.items() <= old.details.items():
        raise InputError(f"{old.folder} was taught on other weights than {encoder} has here.")
    return method


def _cut_short(episodes: Sequence[Episode]) -> dict[tuple[str, str], Question]:
    """The first part of some demonstrations, where frames were recorded in between."""
    cuts = {}
    for episode in [episode for episode in episodes if episode.success][:_CUT_SHORT]:
        if episode.views:
            times = [frame.time_s for frame in episode.views[0].frames[:]]
        else:
            times = episode.signals[0].read().times.tolist()
        if last := int((len(times) - 1) * _CUT_SHARE):
            cut = episode.with_timeline(episode.timeline.cut(times[0], times[last])).question()
            if not (episode.views and _is_over(cut, episode.question())):
                cuts[episode.source, episode.id] = cut
    return cuts


def _is_over(cut: Question, whole: Question) -> bool:
    """A recording that was stopped late may be over in its first part."""
    return not any(
        changed_cells(early.frames[-1].read(), late.frames[-1].read(), _PAST_COMPRESSION).any()
        for early, late in zip(cut.views, whole.views, strict=True)
    )


def _as_if_split(taught: Sequence[TaughtTask]) -> Figures:
    """The keys that every method's figures have. Here each example both trains and tests."""
    kinds = collections.Counter(held.kind for task in taught for held in task.held_out)
    recorded, made = kinds["success"] + kinds["failure"], sum(kinds[k] for k in MADE_UP)
    sizes = {"train": recorded, "synthetic": 0, "calibration": recorded, "calibration_synthetic": 0}
    return {
        "split": {
            "by": "cross-validation",
            **sizes,
            "test": recorded + made,
            "test_synthetic": made,
        },
        "synthetic_test": not kinds["failure"],
        "baseline": {"error": "A judge that is cross-validated is compared with no other."},
        "task_wordings": [],
    }


def _write_json(path: Path, value: Any) -> None:
    path.write_text(f"{json.dumps(value, indent=2, allow_nan=False)}\n", encoding="utf-8")
