"""Whether a judge that the console taught should replace the one that is running, in words."""

import re
import sqlite3
from collections.abc import Mapping, Sequence
from typing import Any

from guardian_ros.console.lesson import Lesson
from guardian_ros.core.verdict import Outcome
from guardian_ros.evaluate.statistics import ALPHA, Figures, mcnemar, rate
from guardian_ros.teach.demonstrations.validation import tested

Outcomes = Mapping[str, str]
"""A judge's, by episode id."""

_FLAG_ADVICE = re.compile(r"( or, [^.]*)? with --add")  # The console has no flags.


def recorded(attempts: Sequence[sqlite3.Row]) -> Outcomes:
    return {attempt["id"]: attempt["outcome"] for attempt in attempts}


def gate(
    figures: Figures, lesson: Lesson, new: Outcomes, old: Outcomes, against: str
) -> dict[str, Any]:
    """Add the comparison to what `guardian teach` found.

    Args:
        new, old: The two judges' outcomes on `lesson.tested`. `against` names the old one.
    """
    objections = list(figures["objections"])
    if lesson.tested:
        ours, theirs = _right(lesson.tested, new), _right(lesson.tested, old)
        fixed, broken = len(ours - theirs), len(theirs - ours)
        chance = "is unlikely to be" if mcnemar(fixed, broken) < ALPHA else "could be"
        scores = [
            _score(name, len(right), len(lesson.tested))
            for name, right in (("The new judge", ours), (against, theirs))
        ]
        words = (
            f"On the labelled random sample, which was not taught from, it fixes {fixed} and "
            f"breaks {broken}. " + (f"That {chance} chance." if fixed != broken else "")
        )
        if broken > fixed:
            objections.append("It is wrong more often than the running judge.")
    else:
        learned = [attempt for attempt in lesson.taught if attempt["id"] not in figures["suspects"]]
        right = _right(learned, recorded(learned))
        held = [t["held_out"][kind] for t in figures["tasks"] for kind in ("success", "failure")]
        scores = [
            _score("The new judge", *(sum(c[key] for c in held) for key in ("right", "of"))),
            _score("The node, when they were recorded", len(right), len(learned)),
        ]
        words = (
            "These are the examples that it learned from, each judged with itself left out. For "
            "a fairer test, let the robot work, label the random sample, and teach again."
        )
    return {
        "deploy": not objections,
        "objections": objections,
        "scores": scores,
        "comparison": words.strip(),
        "tasks": list(map(_task, figures["tasks"])),
        "left_out": list(lesson.left_out),
    }


def _task(task: Figures) -> Figures:
    return {
        **{key: task[key] for key in ("instruction", "demonstrations", "watched_from", "notes")},
        "tests": tested(task),
        "promise": _FLAG_ADVICE.sub("", task["promise"]),
        "suspects": [s | {"reason": _FLAG_ADVICE.sub("", s["reason"])} for s in task["suspects"]],
    }


def _right(attempts: Sequence[sqlite3.Row], outcomes: Outcomes) -> set[str]:
    """UNKNOWN is wrong."""
    truth = {a["id"]: Outcome.PASS if a["success"] else Outcome.FAIL for a in attempts}
    return {name for name in truth if outcomes.get(name) == truth[name]}


def _score(judge: str, right: int, total: int) -> Figures:
    return {"judge": judge, "right": right, "of": total, **rate("accuracy", right, total)}
