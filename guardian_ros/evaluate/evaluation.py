"""One evaluation: ask the judge and its control about each episode, then write the results."""

import json
from pathlib import Path

from guardian_ros.core.question import Question
from guardian_ros.episodes import Episode
from guardian_ros.evaluate import findings
from guardian_ros.evaluate.asker import Asker
from guardian_ros.evaluate.cache import TimedJudgement
from guardian_ros.evaluate.corpus import Corpus
from guardian_ros.evaluate.gallery import Gallery
from guardian_ros.evaluate.report import write_report
from guardian_ros.evaluate.scores import Scores
from guardian_ros.evaluate.statistics import Figures
from guardian_ros.evaluate.verdicts import VERSION, replacing, verdict_row, writing_verdicts


def start_twice(question: Question) -> Question:
    """The control: whatever a judge scores on it comes from the scene and the wording alone."""
    return question.with_timeline(question.timeline.frozen())


def evaluate(corpus: Corpus, asker: Asker, out: Path) -> Figures:
    """Score the corpus, and write the verdicts, the summary and the report into `out`."""

    def ask(
        item: tuple[Episode, Question],
    ) -> tuple[Episode, Question, TimedJudgement, TimedJudgement | None]:
        episode, question = item
        answer = asker.ask(question, explain=True)
        controlled = episode.success is not None and not question.plan
        return episode, question, answer, asker.ask(start_twice(question)) if controlled else None

    scores, gallery = Scores(), Gallery(corpus.labels)
    out.mkdir(parents=True, exist_ok=True)
    with writing_verdicts(out) as write:
        for episode, question, answer, control in asker.each(ask, corpus.questions()):
            row = verdict_row(episode, question.digest(), answer, control)
            write(row)
            scores.add(episode, answer, control)
            gallery.offer(row, question, answer.judgement.evidence)
    figures = {
        "version": VERSION,
        "judge": asker.judge.name,
        **scores.figures(),
        **corpus.skipped(),
        "faults": dict(asker.faults),
        "judge_calls": asker.calls,
        "concurrency": asker.workers,
    }
    figures["beats_control"] = findings.beats_control(figures)
    figures["conclusion"] = findings.conclusion(figures)
    figures["cautions"] = findings.cautions(figures)
    with replacing(out / "summary.json") as file:
        json.dump(figures, file, indent=2, allow_nan=False)
    write_report(out / "report.html", figures, gallery)
    return figures
