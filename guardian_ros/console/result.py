"""What `guardian teach` found, as the Teach page shows it."""

from collections.abc import Sequence

from guardian_ros.evaluate.statistics import Figures, rate
from guardian_ros.teach.gate import tested

_AS_THEY_ARE = ("deploy", "measured", "conclusion", "objections", "requests", "lost_tasks")
_OF_A_TASK = ("instruction", "demonstrations", "watched_from", "promise", "notes", "suspects")


def result_of(figures: Figures, left_out: Sequence[str]) -> Figures:
    """`left_out` has the instructions that could not be taught yet."""
    old, tasks = figures["baseline"], figures["tasks"]
    if "error" in old:
        held = [task["held_out"][kind] for task in tasks for kind in ("success", "failure")]
        scores = [_score("The new judge", *(sum(c[key] for c in held) for key in ("right", "of")))]
    else:
        scores = [
            _score(name, old["both_right"] + old[only], old["episodes"])
            for name, only in (("The new judge", "fixed"), ("The judge before it", "broken"))
        ]
    return {
        **{key: figures[key] for key in _AS_THEY_ARE},
        "notes": [note for note in figures["notes"] if "--step" not in note],
        "scores": scores,
        "comparison": old["conclusion"] if old["base_judge"] and not old["worse"] else "",
        "tasks": [
            {key: task[key] for key in (*_OF_A_TASK, "wrong")} | {"tests": tested(task)}
            for task in tasks
        ],
        "left_out": list(left_out),
    }


def _score(judge: str, right: int, total: int) -> Figures:
    return {"judge": judge, "right": right, "of": total, **rate("accuracy", right, total)}
