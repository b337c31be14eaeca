"""Figures as tables of text, shared by the terminal and the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from guardian_ros.evaluate.controls import TITLES
from guardian_ros.evaluate.statistics import Figures

TOKEN_COUNTS: Final = {
    "requests": "Requests",
    "counted_requests": "With counts",
    "input": "Input",
    "cached": "Of it cached",
    "output": "Output",
    "thinking": "Of it thinking",
}


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        # Names come from users' files, and a control character could drive the terminal.
        lines = [[printable(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        aligned = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return "\n".join((self.title, *aligned))


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def figure(figures: Figures, name: str) -> str:
    """Such as `0.58 [0.51, 0.65]`, or a dash."""
    if figures[name] is None:
        return "-"
    numbers = (figures[name], *(figures.get(f"{name}_interval") or ()))
    value, *bounds = (round(n, 2) + 0.0 for n in numbers)
    return f"{value:.2f}" + (f" [{bounds[0]:.2f}, {bounds[1]:.2f}]" if bounds else "")


def cells(figures: Figures, *names: str) -> list[str]:
    """Counts and words as they are, and anything else as a `figure`."""
    return [
        str(figures[name]) if isinstance(figures[name], (int, str)) else figure(figures, name)
        for name in names
    ]


def p_value(p: float) -> str:
    return "p < 0.0001" if p < 1e-4 else f"p = {p:.2g}"


def evaluation_tables(figures: Figures) -> list[Table]:
    tables = [_verdicts(figures)]
    if figures["successes"] + figures["failures"]:
        tables = [_accuracy(figures), _errors(figures), *tables]
    names = ("balanced_accuracy", "control_balanced_accuracy", "gain")
    if controls := [
        (TITLES[name], *cells(group, "episodes", *names))
        for name, group in figures["controls"].items()
        if group["gain"] is not None
    ]:
        columns = ("Shown", "Episodes", "Balanced accuracy", "Control", "Gain")
        tables.insert(1, Table("Other controls", columns, controls))
    if figures["categories"]:
        rows = [
            (name, *cells(group, "failures", "recall", "named_rate"))
            for name, group in figures["categories"].items()
        ]
        header = ("True category", "Failures", "Caught", "Caught and named")
        tables.append(Table("Recall by category", header, rows))
    if tokens := figures.get("tokens"):
        counts = [f"{tokens[name]:,}" for name in TOKEN_COUNTS]
        tables.append(Table("Tokens used on the server", [*TOKEN_COUNTS.values()], [counts]))
    return tables


def _groups(figures: Figures) -> list[tuple[str, Figures]]:
    return [*figures["sources"].items(), ("All, pooled", figures)]


def _accuracy(figures: Figures) -> Table:
    def scores(group: Figures, kind: str) -> list[str]:
        accuracy = f"{kind}balanced_accuracy"
        return cells(group, accuracy, f"control_{accuracy}", f"{kind}gain")

    rows = [
        [
            name,
            *cells(group, "successes", "failures"),
            *scores(group, "pooled_" if group is figures else ""),
            *cells(group, "accuracy", "majority_baseline"),
        ]
        for name, group in _groups(figures)
    ]
    rows.append(["All, macro", "", "", *scores(figures, "macro_"), "", ""])
    header = ("Balanced accuracy", "Control", "Gain", "Plain accuracy", "Majority")
    return Table("Accuracy, with 95% intervals", ("Source", "Successes", "Failures", *header), rows)


def _errors(figures: Figures) -> Table:
    columns = {
        "False passes": "false_pass_rate",
        "False fails": "false_fail_rate",
        "AUROC": "auroc",
        "Control AUROC": "control_auroc",
        "Calibration error": "calibration_error",
    }
    rows = [[name, *cells(group, *columns.values())] for name, group in _groups(figures)]
    areas = cells(figures, "macro_auroc", "control_macro_auroc")
    rows.append(["All, macro", "", "", *areas, ""])
    return Table("Errors and probabilities", ("Source", *columns), rows)


def _verdicts(figures: Figures) -> Table:
    rows = [
        [
            name,
            *cells(group, "episodes", "unlabelled"),
            *cells(group["verdicts"], "pass", "fail"),
            figure(group, "unknown_rate"),
            *cells(group["latency_s"], "median", "p95"),
        ]
        for name, group in _groups(figures)
    ]
    header = ("Source", "Episodes", "Unlabelled", "PASS", "FAIL", "UNKNOWN rate")
    return Table("Verdicts, and seconds to the outcome", (*header, "Median", "95th"), rows)
