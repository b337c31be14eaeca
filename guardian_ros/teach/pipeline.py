"""`guardian teach` from end to end: read, split, synthesise, train, calibrate, test and save."""

import contextlib
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from guardian_ros.core.errors import InputError
from guardian_ros.core.settings import Settings
from guardian_ros.episodes import Episode
from guardian_ros.evaluate.corpus import Selection
from guardian_ros.evaluate.statistics import Figures
from guardian_ros.judges.manifest import GOALS, MANIFEST, REPORT, SUMMARY, Manifest
from guardian_ros.judges.words import checked_aliases, words_of
from guardian_ros.judges.wrappers.calibration import Calibrated
from guardian_ros.plans.goals import Goals
from guardian_ros.plans.reader import read_plan
from guardian_ros.teach import gate
from guardian_ros.teach.dataset import read_dataset
from guardian_ros.teach.folder import check_replaceable, previous_of, replacing
from guardian_ros.teach.methods.base import Method, TrainingSet
from guardian_ros.teach.split import split
from guardian_ros.teach.synthesis.plans import synthesize_plans
from guardian_ros.teach.synthesis.subtasks import is_synthetic, synthesize
from guardian_ros.teach.thresholds import calibrate

_LEAST_FAILURES = 3  # With fewer recorded ones, a held-out part is given synthetic ones.
_SAMPLED_PLANS = 2


@dataclass(frozen=True, kw_only=True)
class TeachOptions:
    """What to teach from, and how. See `guardian teach --help`."""

    selection: Selection
    out: Path
    method: Method
    split: str = "auto"
    false_pass_rate: float = 0.05
    synthetic: int | None = None
    baseline_episodes: int | None = None
    aliases: Mapping[str, str] = field(default_factory=dict)


def teach(options: TeachOptions, settings: Settings) -> Figures:
    """Write the judge, and return the test's figures. Until the end, `options.out` is untouched.

    Raises:
        GuardianError: The episodes will not do, or a model cannot be made ready.
    """
    began, seed, out = time.monotonic(), options.selection.seed, options.out.expanduser().resolve()
    check_replaceable(out)
    if settings.judge:
        Manifest.named(settings.judge)  # A mistyped baseline should not wait for the training.
    method, aliases = options.method, checked_aliases(options.aliases)
    dataset = read_dataset(options.selection, settings, aliases)
    parts = split(dataset, options.split, seed, train=method.trains)
    most = method.synthetic if options.synthetic is None else options.synthetic
    episodes = [e for e in parts.train if not e.plan]
    episodes += synthesize(episodes, most, seed)
    plans = [e for e in parts.train if e.plan]
    plans += synthesize_plans(plans, min(most, _SAMPLED_PLANS), seed)
    held, test = (_held(part, parts.train, seed) for part in (parts.calibration, parts.test))
    made_held, made_test = (sum(map(is_synthetic, part)) for part in (held, test))
    for part in (held, test, episodes or test):
        if all(e.success for e in part):
            raise InputError(
                "There are too few failures, and none could be made from these successes. Record "
                "some, or record successes of other instructions, and leave --synthetic above 0."
            )

    untaught = replace(settings, judge="")
    with replacing(out) as folder:
        training_set = TrainingSet(
            episodes=episodes,
            plans=plans,
            settings=untaught,
            folder=folder,
            aliases=aliases,
            seed=seed,
        )
        learned = method.train(training_set)
        goals = _goals([item.episode for item in dataset])
        if goals.wordings:
            (folder / GOALS).write_text(json.dumps(vars(goals)), encoding="utf-8")
        taught = Manifest(
            folder=folder,
            method=method.name,
            encoder=learned.encoder,
            cameras=[view.name for view in test[0].views],
            details=json.loads(json.dumps(learned.details)),
        ).sealed()
        with contextlib.closing(method.load(taught, untaught)) as judge:
            scores = gate.held_out_scores(judge, held, settings)
        calibration = calibrate(*scores, options.false_pass_rate, synthetic=made_held)
        replace(taught, calibration=calibration).save()
        # Read back, so that what is tested is what will be deployed.
        with contextlib.closing(
            Calibrated(method.load(Manifest.open(folder), untaught), calibration)
        ) as new:
            figures = gate.score_new(new, test, settings, folder / REPORT)

        old = settings.judge or (str(out) if (out / MANIFEST).exists() else "")
        baseline = gate.score_old(
            replace(settings, judge=old), test, options.baseline_episodes, folder / REPORT
        )
        against = gate.objections(figures, baseline, options.false_pass_rate, synthetic=made_test)
        replace(taught, calibration=calibration, objections=against).save()
        figures |= {
            "out": str(options.out),
            "method": method.name,
            "deploy": not against,
            "objections": against,
            "baseline": baseline,
            "calibration": vars(calibration),
            "task_wordings": list(goals.wordings),
            "synthetic_test": bool(made_test),
            "split": {
                "by": parts.by,
                "train": sum(not is_synthetic(e) for e in episodes),
                "synthetic": sum(map(is_synthetic, episodes)),
                "calibration": len(held),
                "calibration_synthetic": made_held,
                "test": len(test),
                "test_synthetic": made_test,
            },
            "seconds": round(time.monotonic() - began, 1),
        }
        text = json.dumps(figures, indent=2, allow_nan=False)
        (folder / SUMMARY).write_text(text, encoding="utf-8")
    return figures | {"previous": str(previous_of(out)) if previous_of(out).exists() else None}


def _goals(episodes: Sequence[Episode]) -> Goals:
    """No plan is in the gate's test, so every right one is used."""
    right = []
    for episode in episodes:
        if episode.plan and episode.success and not is_synthetic(episode):
            with contextlib.suppress(InputError):
                right.append((episode.instruction, read_plan(episode.plan)))
    return Goals.learn(right)


def _held(part: Sequence[Episode], train: Sequence[Episode], seed: int) -> list[Episode]:
    """The subtasks to score on, with synthetic failures if too few were recorded."""
    recorded = [e for e in part if not e.plan and not is_synthetic(e)]
    if sum(not e.success for e in recorded) >= _LEAST_FAILURES:
        return recorded
    # UNKNOWN is the right answer to a wording that was never taught, and would count as wrong.
    taught = {words_of(e.instruction) for e in train if not is_synthetic(e)}
    made = [
        e
        for e in synthesize(recorded, 4, seed)
        if not e.success
        and (e.extra["synthetic"] in ("still", "reversed") or words_of(e.instruction) in taught)
    ]
    # The last of each parent's is kept. A start frame shown twice is only a control again.
    made.sort(key=lambda e: e.extra["synthetic"] != "still")
    one_each = {(e.source, e.extra["parent"]): e for e in made}
    return [*recorded, *one_each.values()]
