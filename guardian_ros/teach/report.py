"""The page that says how a new judge did in its test, and shows its verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from guardian_ros.evaluate.gallery import pictures_of
from guardian_ros.evaluate.report import write_page
from guardian_ros.evaluate.statistics import Figures
from guardian_ros.teach.gate import tested
from guardian_ros.teach.lesson import HeldOut, Kind, TaughtTask
from guardian_ros.teach.methods.signals.plot import HEIGHT, WIDTH, Plot

PAGE: Final = "report.html"
EVALUATION: Final = "evaluation.html"
"""The page of a method that also runs a whole evaluation."""

_TITLES: Final[dict[Kind, str]] = {
    "failure": "Real failure",
    "success": "Success",
    "cut_short": "Cut short",
    "undone": "Nothing done",
    "stayed": "The object stayed",
    "displaced": "Displaced",
    "other_object": "Another object",
}
_WRONG_SHOWN, _RIGHT_SHOWN = 12, 2  # Of each kind and task.


@dataclass(frozen=True)
class Card:
    """A verdict to show, with its signal's plot if it has one."""

    held: HeldOut
    plot: Plot | None


def worth_showing(task: TaughtTask) -> list[HeldOut]:
    """Wrong verdicts first."""
    return [
        held
        for right, most in ((False, _WRONG_SHOWN), (True, _RIGHT_SHOWN))
        for kind in _TITLES
        for held in [h for h in task.held_out if h.kind == kind and h.right == right][:most]
    ]


def write_report(folder: Path, figures: Figures, cards: Sequence[Card]) -> None:
    write_page(
        folder / PAGE,
        Path(__file__).with_name("report.jinja"),
        figures=figures,
        tested=tested,
        cards=cards,
        evaluation=EVALUATION if (folder / EVALUATION).exists() else "",
        plot_box=f"0 0 {WIDTH} {HEIGHT}",
        titles=_TITLES,
        pictures_of=pictures_of,
    )
