"""One evaluation: ask the judge and its controls about each episode, then write the results."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from guardian_ros.core.files import replacing
from guardian_ros.core.question import Question
from guardian_ros.episodes import Episode
from guardian_ros.evaluate import findings
from guardian_ros.evaluate.asker import Asker
from guardian_ros.evaluate.cache import TimedJudgement
from guardian_ros.evaluate.controls import TITLES, Controls, start_twice
from guardian_ros.evaluate.corpus import Corpus
from guardian_ros.evaluate.gallery import Gallery
from guardian_ros.evaluate.report import write_report
from guardian_ros.evaluate.scores import Scores
from guardian_ros.evaluate.statistics import Figures
from guardian_ros.evaluate.success_rate import SuccessCounts
from guardian_ros.evaluate.tables import TOKEN_COUNTS
from guardian_ros.evaluate.verdicts import VERSION, verdict_row, writing_verdicts
from guardian_ros.runtimes.base import Runtime

_START_TWICE = "start_twice"

Asked = tuple[Episode, Question, dict[str, Question]]
"""An episode, its question, and its controls by name."""


def evaluate(corpus: Corpus, asker: Asker, out: Path) -> Figures:
    """Score the corpus, and write the verdicts, the summary and the report into `out`."""

    def ask(item: Asked) -> tuple[Episode, Question, TimedJudgement, dict[str, TimedJudgement]]:
        episode, question, controls = item
        answer = asker.ask_as_node(question, corpus.settings, explain=True)
        return episode, question, answer, {name: asker.ask(c) for name, c in controls.items()}

    scores, successes, gallery = Scores(), SuccessCounts(), Gallery(corpus.labels)
    borrowed = {name: Scores() for name in TITLES}
    runtime = asker.judge.runtime
    tokens_before = runtime.tokens_used() if runtime else {}
    out.mkdir(parents=True, exist_ok=True)
    with writing_verdicts(out) as write:
        for episode, question, answer, controls in asker.each(ask, _with_controls(corpus)):
            still = controls.pop(_START_TWICE, None)
            row = verdict_row(episode, question.digest(), answer, still)
            write(row)
            successes.add(row)
            scores.add(episode, answer, still)
            for name, control in controls.items():
                borrowed[name].add(episode, answer, control)
            gallery.offer(row, question, answer.judgement)
    figures = {
        "version": VERSION,
        "judge": asker.judge.name,
        "model": runtime.model if runtime else None,
        **scores.figures(),
        **successes.figures(),
        "controls": {name: part.against_control() for name, part in borrowed.items()},
        **corpus.skipped(),
        "faults": dict(asker.faults),
        "judge_calls": asker.calls,
        "tokens": _tokens_since(tokens_before, runtime) if runtime and runtime.remote else None,
        "concurrency": asker.workers,
    }
    figures["beats_control"] = findings.beats_control(figures)
    figures["conclusion"] = findings.conclusion(figures)
    figures["cautions"] = findings.cautions(figures)
    with replacing(out / "summary.json") as file:
        json.dump(figures, file, indent=2, allow_nan=False)
    write_report(out / "report.html", figures, gallery)
    return figures


def _tokens_since(before: Mapping[str, int], server: Runtime) -> dict[str, int]:
    """What this run cost on a server, controls included. Cached answers cost nothing."""
    now = server.tokens_used()
    return {name: now.get(name, 0) - before.get(name, 0) for name in TOKEN_COUNTS}


def _with_controls(corpus: Corpus) -> Iterator[Asked]:
    controls = Controls(corpus.episodes())
    for episode, question in corpus.questions():
        if episode.success is None or question.plan:
            yield episode, question, {}
        else:
            borrowed = controls.borrowed(episode, question)
            yield episode, question, {_START_TWICE: start_twice(question), **borrowed}
