"""The steps with parameters that were named here, and which values still need showing."""

import collections
import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Final

from guardian_ros.core.errors import InputError
from guardian_ros.core.files import read_note, save_note
from guardian_ros.judges.manifest import Manifest
from guardian_ros.judges.steps import Step
from guardian_ros.teach.lesson import ENOUGH_DEMONSTRATIONS

FILE: Final = "steps.json"
VERSION: Final = 1
MOST_NAMED: Final = 20


def named_in(folder: Path) -> list[str]:
    with contextlib.suppress(ValueError, KeyError, TypeError):
        return [Step(p).pattern for p in read_note(folder / FILE, VERSION)["steps"]]
    return []


def name(folder: Path, pattern: str, *, wanted: bool) -> None:
    """It takes the place of one with the same words."""
    step = Step(pattern.strip())
    patterns = [p for p in named_in(folder) if Step(p).words != step.words]
    if len(patterns := patterns + [step.pattern] * wanted) > MOST_NAMED:
        raise InputError(f"The limit is {MOST_NAMED} named steps. Remove one first.")
    folder.mkdir(parents=True, exist_ok=True)
    save_note(folder / FILE, VERSION, steps=patterns)


def covered(
    named: Sequence[str], base: Manifest | None, tasks: Sequence[dict[str, Any]]
) -> list[dict[str, Any]]:
    """Each step, with how many more demonstrations each of its values takes.

    One demonstration counts for all of its values. So the `tasks` of a step's form are given that
    `step`, and are `missing` what their scarcest value is.
    """
    taught: Mapping[str, Any] = base.details["steps"] if base and base.has_steps else {}
    found = []
    for step in {step.words: step for step in map(Step, [*named, *taught])}.values():
        own = [(task, values) for task in tasks if (values := step.values(task["task"].split()))]
        more: dict[str, dict[str, int]] = {}
        for parameter in step.parameters:
            shown = collections.Counter[str]()
            for task, values in own:
                shown[values[parameter]] += int(task["successes"])
            more[parameter] = {v: max(0, ENOUGH_DEMONSTRATIONS - n) for v, n in shown.items()}
            more[parameter] |= dict.fromkeys(taught.get(step.pattern, {}).get(parameter, ()), 0)
        ready = all(0 in counts.values() for counts in more.values())
        for task, values in own:
            missing = max(more[parameter][value] for parameter, value in values.items())
            task.update(step=step.pattern, missing=missing, ready=ready)
        known = step.pattern in taught
        found.append({"pattern": step.pattern, "more": more, "ready": ready, "known": known})
    return found
