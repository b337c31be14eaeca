"""Scores a new judge on episodes that it never saw, and says whether to deploy it."""

import contextlib
import logging
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Final

import numpy as np

from guardian_ros.core.cache import cache_root
from guardian_ros.core.errors import GuardianError, InputError
from guardian_ros.core.notices import progress
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.episodes import Episode
from guardian_ros.evaluate.asker import Asker, Asking
from guardian_ros.evaluate.cache import AnswerCache
from guardian_ros.evaluate.comparison import compare
from guardian_ros.evaluate.corpus import Corpus
from guardian_ros.evaluate.evaluation import evaluate
from guardian_ros.evaluate.findings import headline, ignores_instructions
from guardian_ros.evaluate.statistics import Figures, Floats
from guardian_ros.evaluate.tables import figure
from guardian_ros.evaluate.verdicts import verdict_row, writing_verdicts
from guardian_ros.judges.base import Judge
from guardian_ros.judges.load import load_judge
from guardian_ros.judges.manifest import Manifest
from guardian_ros.judges.wrappers.calibration import score_of

BASELINE: Final = "baseline"
"""The report's subfolder with the verdicts of the judge that would be replaced."""
SLOW_BASELINE_EPISODES: Final = 30

_LEAST_PATIENCE_S = 600.0  # A busy machine must not turn answers into timeouts.
_CONCURRENCY = 4

_log = logging.getLogger(__name__)


class _Held(Corpus):
    """Episodes that have been read once already."""

    def __init__(self, episodes: Sequence[Episode], what: str, settings: Settings) -> None:
        self._episodes, self._what, self.settings, self.labels = episodes, what, settings, None

    def episodes(self) -> Iterator[Episode]:
        return iter(self._episodes)

    def questions(self) -> Iterator[tuple[Episode, Question]]:
        return ((e, e.question()) for e in progress(self._episodes, self._what))

    def skipped(self) -> dict[str, Any]:
        return {"skipped": 0, "skipped_rows": []}


@contextlib.contextmanager
def _asking(judge: Judge, settings: Settings) -> Iterator[Asker]:
    how = Asking(max(settings.timeout_s, _LEAST_PATIENCE_S), _CONCURRENCY)
    with contextlib.closing(AnswerCache(cache_root(settings))) as cache:
        yield Asker(judge, cache, how)


def held_out_scores(
    judge: Judge, episodes: Sequence[Episode], settings: Settings
) -> tuple[Floats, Floats]:
    """The scores of the successes and of the failures, where the judge gives one.

    Raises:
        InputError: It gives none for one of the classes.
    """
    with _asking(judge, settings) as asker:
        questions = (
            question for _, question in _Held(episodes, "Calibrating", settings).questions()
        )
        found = [answer.judgement for answer in asker.each(asker.ask, questions)]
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


def score_new(judge: Judge, episodes: Sequence[Episode], settings: Settings, out: Path) -> Figures:
    """An evaluation, with its controls, its verdicts and its report, in `out`."""
    with _asking(judge, settings) as asker:
        return evaluate(_Held(episodes, "Testing", settings), asker, out)


def score_old(
    settings: Settings, episodes: Sequence[Episode], most: int | None, out: Path
) -> Figures:
    """Compare the verdicts in `out` with those of the judge that `settings` describe.

    A judge that cannot be loaded must not cost the teaching, so the result then has only `error`.
    """
    try:
        fast = bool(settings.judge) and Manifest.named(settings.judge).method in ("goal", "head")
        count = (len(episodes) if fast else SLOW_BASELINE_EPISODES) if most is None else most
        if not count:
            return {"error": "--baseline-episodes is 0."}
        _log.info("Scoring the judge that this one would replace.")
        (out / BASELINE).mkdir()
        with (
            contextlib.closing(load_judge(replace(settings, explain="never"))) as judge,
            _asking(judge, settings) as asker,
            writing_verdicts(out / BASELINE) as write,
        ):
            held = _Held(_balanced(episodes, count), "Baseline", settings).questions()
            for row in asker.each(
                lambda pair: verdict_row(
                    pair[0], pair[1].digest(), asker.ask_as_node(pair[1], settings), None
                ),
                held,
            ):
                write(row)
        return compare(out / BASELINE, out)
    except GuardianError as error:
        return {"error": str(error)}


def _balanced(episodes: Sequence[Episode], count: int) -> list[Episode]:
    """`count` at random, from the two classes by turns."""
    shuffled = random.Random(0).sample(episodes, len(episodes))
    classes = ([e for e in shuffled if e.success is label] for label in (True, False))
    ranked = sorted(((n, e) for c in classes for n, e in enumerate(c)), key=lambda pair: pair[0])
    return [episode for _, episode in ranked[:count]]


def objections(new: Figures, old: Figures, rate: float, *, synthetic: int) -> list[str]:
    """Every reason not to deploy. `synthetic` counts the test's failures that were made."""
    found = []
    if synthetic:
        found.append(
            f"{synthetic} of the test's {new['failures']} failures were synthetic, and those are "
            "easier than real ones."
        )
    if not new["beats_control"]:
        found.append("It does not beat its controls, which do not show it the episode's end.")
    if sentence := ignores_instructions(new):
        found.append(sentence)
    if headline(new) and new["false_pass_rate_interval"][0] > rate:
        found.append(f"It passed {figure(new, 'false_pass_rate')} of the test's failures.")
    if "error" in old:
        found.append(f"It was not compared with the judge that it would replace: {old['error']}")
    elif (old["fixed"] - old["broken"] if old["gain"] is None else old["gain"]) <= 0:
        found.append(f"It is no better than {old['base_judge']}.")
    return found
