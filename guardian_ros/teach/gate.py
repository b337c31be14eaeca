"""The one test of a new judge: what its held-out verdicts show, and every reason to reject it."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Final

from scipy.stats import binomtest

from guardian_ros.evaluate.statistics import Figures
from guardian_ros.teach.lesson import ENOUGH_DEMONSTRATIONS, Kind
from guardian_ros.teach.trial import Trial, Tried

ENOUGH_FAILURES: Final = 5
"""With fewer real ones held out, a task counts as not measured on real failures."""

_TESTS: Final[dict[Kind, str]] = {
    "success": "successes pass",
    "failure": "real failures are caught",
    "undone": "fail when nothing is done",
    "cut_short": "fail when cut to their first third",
    "stayed": "fail when the robot moves and the object stays",
    "displaced": "fail when the result is displaced",
    "other_object": "fail when it is another object",
}
_LEAST_RIGHT: Final[dict[Kind, tuple[float, str]]] = {
    "success": (
        0.7,
        "Look at {ids}. If they worked, show more that end as they do. If not, label them so.",
    ),
    "undone": (
        0.9,
        "It takes the start of {ids} for a result. Begin recording before the robot moves. If the "
        "result is small in the picture, mark its region. If it does not show, move a camera.",
    ),
    "stayed": (0.7, "Show three attempts in which the robot moves and the object stays."),
    "cut_short": (
        0.5,
        "It takes the first third of {ids} for a result. If the work was over by then, stop "
        "recording sooner. If not, show three attempts that stop part of the way.",
    ),
}
_MOST_PASSED: Final = 0.3
_MOST_SUSPECTS: Final = 1 / 3
_FIRST_CORRECTIONS: Final = 2
_NAMED: Final = 5


def task_figures(trial: Trial, corrected: Collection[str] = ()) -> Figures:
    """What one task's trial shows. It passes if it has no `objections`.

    Args:
        corrected: The keys of the episodes that the judge which is added to passed.
    """
    kinds = {kind: [one for one in trial.tried if one.kind == kind] for kind in _TESTS}
    successes, failures = kinds["success"], kinds["failure"]
    passed = [one for one in failures if one.outcome == "pass"]
    counts = {k: {"right": sum(t.right for t in ts), "of": len(ts)} for k, ts in kinds.items()}
    objections = [*_shortcomings(trial, kinds, passed, corrected), *trial.objections]
    measured, requests = len(failures) >= ENOUGH_FAILURES, list(trial.requests)
    if not measured and not requests:
        requests.append(
            f"Show {ENOUGH_FAILURES - len(failures)}{' more' * bool(failures)} attempts that fail "
            "as this robot really fails, above all near misses, and label them as failures."
        )
    notes = list(trial.notes)
    if trial.uncaught:
        notes.append(
            f"These failures cannot be told from the successes: {_some(trial.uncaught)}. Check "
            "their labels, and that a camera or a signal shows what went wrong."
        )
    return {
        "instruction": trial.instruction,
        "demonstrations": trial.demonstrations,
        "watched_from": trial.watched_from,
        "held_out": counts,
        "failures_passed": len(passed),
        "measured": measured,
        "wrong": [one.id for one in (*failures, *successes) if not one.right],
        "promise": _promise(successes, len(passed), len(failures)),
        "suspects": list(trial.suspects),
        "uncaught": list(trial.uncaught),
        "notes": notes,
        "requests": requests,
        "objections": objections,
    }


def tested(task: Figures) -> list[str]:
    """A line for each kind of test that was run."""
    return [
        f"Held out, {count['right']} of {count['of']} {_TESTS[kind]}."
        for kind, count in task["held_out"].items()
        if count["of"]
    ]


def conclusion(tasks: Sequence[Figures], objections: Sequence[str]) -> str:
    """Whether to deploy. It is a plain yes only if every task was measured on real failures."""
    if objections:
        return "Deploy: no. It did not pass its test."
    if unmeasured := [task for task in tasks if not task["measured"]]:
        which = _some(f"'{task['instruction']}'" for task in unmeasured)
        some = any(task["held_out"]["failure"]["of"] for task in unmeasured)
        return (
            f"Deploy: only under supervision. It has not been measured on {'enough ' * some}real "
            f"failures{f' of {which}' if len(tasks) > 1 else ''}, so it may pass most of them."
        )
    passed = sum(task["failures_passed"] for task in tasks)
    failures = sum(task["held_out"]["failure"]["of"] for task in tasks)
    return f"Deploy: yes. It was measured on {failures} real failures, and passed {passed} of them."


def _shortcomings(
    trial: Trial, kinds: dict[Kind, list[Tried]], passed: list[Tried], corrected: Collection[str]
) -> Iterable[str]:
    count, failures = trial.demonstrations, len(kinds["failure"])
    if count < ENOUGH_DEMONSTRATIONS:
        yield f"It has {count} usable demonstrations. Record at least {ENOUGH_DEMONSTRATIONS}."
    if len(trial.suspects) > _MOST_SUSPECTS * (len(kinds["success"]) + failures):
        ids = _some(suspect["id"] for suspect in trial.suspects)
        yield f"The examples disagree. Look at {ids}, and correct or remove those that are wrong."
    if not kinds["success"] or len(kinds["success"]) == len(trial.tried):
        yield "It could not be tested on both outcomes. Show attempts that work, and that fail."
    # With a first correction held out, what is tested is the judge that needed it.
    first = failures <= _FIRST_CORRECTIONS and all(one.key in corrected for one in passed)
    if len(passed) > _MOST_PASSED * failures and not first:
        yield (
            f"Held out, it passes {len(passed)} of {failures} real failures. Look at "
            f"{_some(one.id for one in passed)}. If they did fail, show more that fail as they do."
        )
    elif len(trial.uncaught) > _MOST_PASSED * failures:
        yield f"It passes {len(trial.uncaught)} of {failures} real failures that it learned from."
    for kind, (least, cure) in _LEAST_RIGHT.items():
        wrong, total = [one.id for one in kinds[kind] if not one.right], len(kinds[kind])
        if (right := total - len(wrong)) < least * total - 1e-9:
            yield f"Only {right} of {total} {_TESTS[kind]}. {cure.format(ids=_some(wrong))}"


def _promise(successes: Sequence[Tried], passed: int, failures: int) -> str:
    missed = _at_most(sum(not one.right for one in successes), len(successes))
    said = f"With 95% confidence, it refuses at most {missed} of successes like these."
    if not failures:
        return (
            f"{said} It has not been measured on real failures: successes, and failures made "
            "from them, cannot show how often it passes one."
        )
    return f"{said} It passes at most {_at_most(passed, failures)} of failures like those recorded."


def _at_most(count: int, total: int) -> str:
    """The exact bound, rounded up."""
    bound = binomtest(count, total, alternative="less").proportion_ci(0.95).high if total else 1
    return f"{math.ceil(100 * bound)}%"


def _some(names: Iterable[str]) -> str:
    every = list(names)
    more = f" and {len(every) - _NAMED} more" if len(every) > _NAMED else ""
    return ", ".join(every[:_NAMED]) + more
