"""The methods that train on one part of the episodes, and are calibrated and tested on the rest."""

import argparse
import contextlib
import json
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Final

import numpy as np

from guardian_ros.core.errors import InputError
from guardian_ros.core.notices import progress
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.episodes import Episode
from guardian_ros.evaluate.corpus import Corpus
from guardian_ros.evaluate.evaluation import evaluate
from guardian_ros.evaluate.findings import headline, ignores_instructions
from guardian_ros.evaluate.statistics import Figures, Floats
from guardian_ros.evaluate.tables import figure
from guardian_ros.judges.base import Judge
from guardian_ros.judges.manifest import GOALS, REPORT, SUMMARY, Manifest
from guardian_ros.judges.words import checked_aliases, words_of
from guardian_ros.judges.wrappers.calibration import Calibrated, score_of
from guardian_ros.plans.goals import Goals
from guardian_ros.plans.reader import read_plan
from guardian_ros.teach.asking import asking, judgements
from guardian_ros.teach.methods.base import Job, Method, Taught, option
from guardian_ros.teach.methods.trained.dataset import read_dataset
from guardian_ros.teach.methods.trained.split import WAYS, split
from guardian_ros.teach.methods.trained.thresholds import calibrate
from guardian_ros.teach.reading import Teachable, is_kept_apart
from guardian_ros.teach.report import EVALUATION, PAGE
from guardian_ros.teach.synthesis.plans import synthesize_plans
from guardian_ros.teach.synthesis.subtasks import synthesize
from guardian_ros.teach.trial import ALL, Trial, Tried

_LEAST_FAILURES: Final = 3  # With fewer recorded ones, a held-out part is given synthetic ones.
_SAMPLED_PLANS: Final = 2
_MOST_SYNTHETIC: Final = 100


@dataclass(frozen=True, kw_only=True)
class TrainingSet:
    """What a method may learn from. The held-out episodes are not in it.

    Attributes:
        episodes: Labelled, readable subtasks of both classes, in words, with the same views in the
            same order. Synthetic ones have `extra["synthetic"]`, and all have `extra["group"]`.
        plans: Labelled plans, recorded and synthetic. Often there are none.
        folder: Empty. It becomes the judge's folder once everything has worked.
        aliases: The user's other names for things. The episodes have been renamed already.
    """

    episodes: Sequence[Episode]
    plans: Sequence[Episode] = ()
    settings: Settings
    folder: Path
    aliases: Mapping[str, str] = field(default_factory=dict)
    seed: int = 0


@dataclass(frozen=True)
class Learned:
    """For the manifest: the frozen model, as `model` would name it, and values that JSON takes."""

    encoder: str
    details: Mapping[str, Any] = field(default_factory=dict)


def _rate(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0.0001 <= (rate := float(text[:-1]) / 100 if text[-1:] == "%" else float(text)) <= 0.5:
            return rate
    raise argparse.ArgumentTypeError("must be from 0.0001 to 0.5, such as 0.05 or 5%")


@dataclass(frozen=True, kw_only=True)
class Trained(Method):
    """It learns all instructions together, and keeps no examples.

    Attributes:
        usual_synthetic: How many synthetic episodes it wants from each success, at most.
        trains: Whether it needs training episodes. If not, they go to calibration.
    """

    usual_synthetic: ClassVar[int] = 0
    trains: ClassVar[bool] = True

    false_pass_rate: float = option(
        0.05, "The share of failures that may be passed (default 0.05).", type=_rate, metavar="P"
    )
    split: str = option(
        "auto",
        "What the held-out episodes must not share with the rest, besides a scene.",
        type=str.lower,
        choices=WAYS,
    )
    synthetic: int | None = option(
        None,
        "The most episodes to make from one success. Each method has its own default.",
        type=int,
        metavar="N",
    )

    @abstractmethod
    def train(self, training_set: TrainingSet) -> Learned:
        """Write the judge's files, which are never pickles, into `training_set.folder`."""

    def teach(self, job: Job) -> Taught:
        most = self.usual_synthetic if self.synthetic is None else self.synthetic
        if not 0 <= most <= _MOST_SYNTHETIC:
            raise InputError(f"--synthetic must be from 0 to {_MOST_SYNTHETIC}, not {most}.")
        if job.base:
            raise InputError(f"The method {self.name} keeps no examples, so it cannot --add.")
        settings, seed, aliases = job.settings, job.selection.seed, checked_aliases(job.aliases)
        corpus = Teachable(replace(job.selection, plans=None), settings)
        listed = read_dataset(corpus, aliases)
        dataset = [item for item in listed if not is_kept_apart(item.episode)]
        parts = split(dataset, self.split, seed, train=self.trains)
        episodes = [e for e in parts.train if not e.plan]
        episodes += synthesize(episodes, most, seed)
        plans = [e for e in parts.train if e.plan]
        plans += synthesize_plans(plans, min(most, _SAMPLED_PLANS), seed)
        held, test = (_held(part, parts.train, seed) for part in (parts.calibration, parts.test))
        made_held, made_test = (sum(e.synthetic for e in part) for part in (held, test))
        if any(all(e.success for e in part) for part in (held, test, episodes or test)):
            raise InputError(
                "There are too few failures, and none could be made from these successes. Record "
                "some, or record successes of other instructions, and leave --synthetic above 0."
            )
        learned = self.train(
            TrainingSet(
                episodes=episodes,
                plans=plans,
                settings=settings,
                folder=job.folder,
                aliases=aliases,
                seed=seed,
            )
        )
        goals = _goals([item.episode for item in dataset])
        if goals.wordings:
            (job.folder / GOALS).write_text(json.dumps(vars(goals)), encoding="utf-8")
        manifest = Manifest(
            folder=job.folder,
            method=self.name,
            encoder=learned.encoder,
            cameras=[view.name for view in test[0].views],
            details=json.loads(json.dumps(learned.details)),
        ).sealed()
        recorded = {e.question().digest(): e for e in test if not e.synthetic}
        with contextlib.closing(self.load(manifest, settings)) as judge:
            scores = _scores(judge, held, settings)
            calibration = calibrate(*scores, self.false_pass_rate, synthetic=made_held)
            calibrated = Calibrated(judge, calibration)
            figures = _evaluation(calibrated, test, settings, job.folder)
            found = judgements(calibrated, recorded, settings, "Testing")
        notes = [figures["conclusion"], calibration.statement]
        if goals.wordings:
            notes.append(f"Plans are checked against these tasks: {'; '.join(goals.wordings)}.")
        trial = Trial(
            instruction="all instructions",
            demonstrations=sum(bool(item.episode.success) for item in dataset),
            tried=[Tried.of(e, key, found[key].outcome.value) for key, e in recorded.items()],
            notes=notes,
            objections=objections(figures, self.false_pass_rate, synthetic=made_test),
        )
        sizes = {
            "by": parts.by,
            "train": sum(not e.synthetic for e in episodes),
            "synthetic": sum(e.synthetic for e in episodes),
            "calibration": len(held),
            "calibration_synthetic": made_held,
            "test": len(test),
            "test_synthetic": made_test,
        }
        return Taught(
            manifest=replace(manifest, calibration=calibration),
            trials={ALL: trial},
            episodes=recorded,
            sample=[item.episode for item in listed if is_kept_apart(item.episode)],
            notes=corpus.notes,
            figures={
                **{name: value for name, value in figures.items() if "balanced_accuracy" in name},
                "calibration": vars(calibration),
                "task_wordings": list(goals.wordings),
                "synthetic_test": bool(made_test),
                "split": sizes,
            },
        )


def objections(test: Figures, rate: float, *, synthetic: int) -> list[str]:
    """What only a whole evaluation shows. `synthetic` counts the test's failures that were made."""
    found = []
    if synthetic:
        found.append(
            f"{synthetic} of the test's {test['failures']} failures were synthetic, and those are "
            "easier than real ones."
        )
    if not test["beats_control"]:
        found.append("It does not beat its controls, which do not show it the episode's end.")
    if sentence := ignores_instructions(test):
        found.append(sentence)
    if headline(test) and test["false_pass_rate_interval"][0] > rate:
        found.append(f"It passed {figure(test, 'false_pass_rate')} of the test's failures.")
    return found


class _Test(Corpus):
    """Episodes that have been read once already."""

    def __init__(self, episodes: Sequence[Episode], settings: Settings) -> None:
        self._episodes, self.settings, self.labels = episodes, settings, None

    def episodes(self) -> Iterator[Episode]:
        return iter(self._episodes)

    def questions(self) -> Iterator[tuple[Episode, Question]]:
        return ((e, e.question()) for e in progress(self._episodes, "Evaluating"))

    def skipped(self) -> dict[str, Any]:
        return {"skipped": 0, "skipped_rows": []}


def _evaluation(judge: Judge, test: Sequence[Episode], settings: Settings, home: Path) -> Figures:
    """With its controls. Its page and its figures make way for those of the test."""
    with asking(judge, settings) as asker:
        figures = evaluate(_Test(test, settings), asker, home / REPORT)
    page = (home / REPORT / PAGE).rename(home / REPORT / EVALUATION)
    (home / SUMMARY).rename(page.with_suffix(".json"))
    return figures


def _scores(judge: Judge, episodes: Sequence[Episode], settings: Settings) -> tuple[Floats, Floats]:
    """Those of the successes and of the failures, where the judge gives one."""
    found = judgements(judge, dict(enumerate(episodes)), settings, "Calibrating").values()
    scores: dict[bool | None, list[float]] = {True: [], False: []}
    for episode, judgement in zip(episodes, found, strict=True):
        if judgement.p_success is not None:
            scores[episode.success].append(score_of(judgement.p_success))
    if not all(scores.values()):
        why = next((j.reasoning for j in found if j.fault), "A server has to return logprobs.")
        raise InputError(
            f"The judge gave a probability for {len(scores[True])} held-out successes and "
            f"{len(scores[False])} failures, so it cannot be calibrated. {why} Record more."
        )
    return np.array(scores[True]), np.array(scores[False])


def _goals(episodes: Sequence[Episode]) -> Goals:
    """No plan is in the gate's test, so every right one is used."""
    right = []
    for episode in episodes:
        if episode.plan and episode.success and not episode.synthetic:
            with contextlib.suppress(InputError):
                right.append((episode.instruction, read_plan(episode.plan)))
    return Goals.learn(right)


def _held(part: Sequence[Episode], train: Sequence[Episode], seed: int) -> list[Episode]:
    """The subtasks to score on, with synthetic failures if too few were recorded."""
    recorded = [e for e in part if not e.plan and not e.synthetic]
    if sum(not e.success for e in recorded) >= _LEAST_FAILURES:
        return recorded
    # UNKNOWN is the right answer to a wording that was never taught, and would count as wrong.
    taught = {words_of(e.instruction) for e in train if not e.synthetic}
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
