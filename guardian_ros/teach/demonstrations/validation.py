"""What cross-validation says of one task: its figures, what they promise, and any objection."""

from collections.abc import Sequence

from scipy.stats import binomtest

from guardian_ros.core.verdict import Outcome
from guardian_ros.evaluate.statistics import Figures
from guardian_ros.teach.lesson import ENOUGH_DEMONSTRATIONS, Kind, TaughtTask

_LEAST_RIGHT: dict[Kind, tuple[float, str]] = {
    "success": (0.7, "Record more, ending as alike as the task allows"),
    "undone": (0.9, "Place a camera where it sees the result"),
    "stayed": (0.7, "Show three attempts in which the robot moves and the object stays"),
    "cut_short": (0.5, "Place a camera where it sees the result"),
}
"""Not for failures: a user who adds only those that were passed would always be objected to."""
TESTS: dict[Kind, str] = {
    "success": "demonstrations pass",
    "undone": "fail when nothing is done",
    "cut_short": "fail when cut to their first third",
    "stayed": "fail when the object stays",
    "displaced": "fail when the result is displaced",
    "other_object": "fail when it is another object",
    "failure": "recorded failures are caught",
}
_MOST_SUSPECTS = 1 / 3


def task_figures(instruction: str, taught: TaughtTask) -> Figures:
    """For each kind of test, how many verdicts were right, of how many. UNKNOWN is wrong."""
    counts: Figures = {}
    for kind in TESTS:
        right = Outcome.PASS if kind == "success" else Outcome.FAIL
        outcomes = [held.judgement.outcome for held in taught.held_out if held.kind == kind]
        counts[kind] = {"right": outcomes.count(right), "of": len(outcomes)}
    figures: Figures = {
        "instruction": instruction,
        "demonstrations": taught.learned_from,
        "watched_from": taught.watched_from,
        "held_out": counts,
        "suspects": [
            {"id": s.episode.id, "source": s.episode.source, "reason": s.reason}
            for s in taught.suspects
        ],
        "uncaught": list(taught.uncaught),
        "notes": list(taught.notes),
    }
    if taught.uncaught:
        figures["notes"].append(
            f"These failures cannot be told from the successes: {', '.join(taught.uncaught)}. "
            "Check their labels, or add a camera that sees what went wrong."
        )
    return figures | {
        "objections": [*_objections(figures), *taught.objections],
        "promise": _promise(counts),
    }


def tested(task: Figures) -> list[str]:
    """A line for each kind of test that was run."""
    return [
        f"Held out, {count['right']} of {count['of']} {TESTS[kind]}."
        for kind, count in task["held_out"].items()
        if count["of"]
    ]


def statement(tasks: Sequence[Figures]) -> str:
    """For the judge as a whole, to be said whenever it is loaded."""
    fewest = min(task["demonstrations"] for task in tasks)
    return (
        f"This judge learned from as few as {fewest} demonstrations of a task. Its P(success) only "
        "ranks attempts, and no rate of false passes is promised."
    )


def _objections(task: Figures) -> list[str]:
    found, name = [], f"'{task['instruction']}'"
    if (count := task["demonstrations"]) < ENOUGH_DEMONSTRATIONS:
        found.append(
            f"{name} has {count} usable demonstrations. Record at least {ENOUGH_DEMONSTRATIONS}."
        )
    if len(suspects := task["suspects"]) > _MOST_SUSPECTS * (count + len(suspects)):
        ids = ", ".join(suspect["id"] for suspect in suspects)
        found.append(
            f"The demonstrations of {name} disagree. Look at {ids}, and record them again."
        )
    if 2 * (passing := len(task["uncaught"])) > (failures := task["held_out"]["failure"]["of"]):
        found.append(f"For {name}, {passing} of {failures} recorded failures still pass.")
    for kind, (least, what) in _LEAST_RIGHT.items():
        right, total = task["held_out"][kind]["right"], task["held_out"][kind]["of"]
        if right < least * total:
            found.append(f"For {name}, only {right} of {total} {TESTS[kind]}. {what}.")
    return found


def _promise(counts: Figures) -> str:
    said = (
        f"With 95% confidence, it fails at most {_most_wrong(counts['success'])} of the successes "
        "that vary as the demonstrations do."
    )
    if not counts["failure"]["of"]:
        return (
            f"{said} Successes cannot show how often it passes a failure: one that looks like them "
            "in every camera will pass. Add real failures with --add to measure that."
        )
    passed = _most_wrong(counts["failure"])
    return f"{said} It passes at most {passed} of failures like those recorded."


def _most_wrong(count: Figures) -> str:
    test = binomtest(count["of"] - count["right"], count["of"], alternative="less")
    return f"{test.proportion_ci(0.95).high:.0%}"
