"""The cross-validation's figures, and a page that shows each verdict beside a demonstration."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from guardian_ros.core.verdict import Outcome
from guardian_ros.evaluate.cache import TimedJudgement
from guardian_ros.evaluate.gallery import pictures_of
from guardian_ros.evaluate.report import write_page
from guardian_ros.evaluate.scores import Scores
from guardian_ros.evaluate.statistics import Figures
from guardian_ros.evaluate.verdicts import VERSION, verdict_row, writing_verdicts
from guardian_ros.judges.signals.model import SignalModel
from guardian_ros.teach.demonstrations.validation import tested
from guardian_ros.teach.lesson import MADE_UP, HeldOut, Kind, TaughtTask
from guardian_ros.teach.methods.signals.plot import HEIGHT, WIDTH, plot_of

_TITLES: dict[Kind, str] = {
    "suspect": "Suspect",
    "failure": "Recorded failure",
    "success": "Demonstration",
    "cut_short": "Cut short",
    "undone": "Nothing done",
    "stayed": "The object stayed",
    "displaced": "Displaced",
    "other_object": "Another object",
}
_RIGHT_SHOWN = 4  # Of each kind and task. Every wrong verdict and every suspect is shown.


def write_report(
    out: Path, tasks: Sequence[Figures], taught: Sequence[tuple[TaughtTask, SignalModel | None]]
) -> Figures:
    """Returns the figures of an evaluation of what was held out.

    Args:
        tasks: Every task's figures.
        taught: The tasks that were learned just now, each with its signal model if it has one.
    """
    out.mkdir()
    scores = Scores()
    with writing_verdicts(out) as write:
        for held in (
            held for task, _ in taught for held in task.held_out if held.kind != "suspect"
        ):
            episode, answer = held.episode, TimedJudgement(held.judgement, 0.0, explained=True)
            if held.kind in MADE_UP:
                episode = replace(episode, id=f"{episode.id}~{held.kind}", success=False)
            scores.add(episode, answer, None)
            write(verdict_row(replace(episode, where=""), held.question.digest(), answer, None))
    write_page(
        out / "report.html",
        Path(__file__).with_name("report.jinja"),
        tasks=tasks,
        tested=tested,
        shown=[(h, plot_of(model, h.question)) for task, model in taught for h in _to_show(task)],
        plot_box=f"0 0 {WIDTH} {HEIGHT}",
        titles=_TITLES,
        pictures_of=pictures_of,
        is_right=_is_right,
    )
    return {"version": VERSION, **(scores.figures() if scores else {})}


def _is_right(held: HeldOut) -> bool:
    return held.judgement.outcome is (Outcome.PASS if held.kind == "success" else Outcome.FAIL)


def _to_show(task: TaughtTask) -> list[HeldOut]:
    first = [held for held in task.held_out if held.kind == "suspect" or not _is_right(held)]
    rest = ([h for h in task.held_out if h.kind == kind and h not in first] for kind in _TITLES)
    return first + [held for of_kind in rest for held in of_kind[:_RIGHT_SHOWN]]
