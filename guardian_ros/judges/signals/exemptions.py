"""The gripper rules that a taught judge's own demonstrations break, and so do not hold."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Final

from guardian_ros.core.errors import Undecided
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.core.timeline import Signal
from guardian_ros.core.verdict import Outcome
from guardian_ros.episodes.kept import stored_signals
from guardian_ros.judges.base import Judge, Wrapper
from guardian_ros.judges.manifest import TASKS, Manifest
from guardian_ros.judges.signals.gripper import judge_grippers
from guardian_ros.plans.grips import Grip, grip_of
from guardian_ros.plans.reader import as_phrase

_TRIED: Final = 10  # Demonstrations of each task.
_MOST_BROKEN: Final = 0.1  # So few may be wrongly labelled.


class WithExemptions(Wrapper):
    """The rules are tried as the judge is loaded, since only then are the grippers known."""

    def __init__(self, inner: Judge, taught: Manifest, settings: Settings) -> None:
        super().__init__(inner)
        self._taught = taught
        self._broken: set[tuple[str | None, Grip | None]] = set()
        names = [source.name for source in settings.signals if source.role]
        for key, instruction in taught.tasks.items() if names else ():
            wordings = (instruction, *taught.details["aliases"])
            if not (steps := {grip: text for text in wordings[::-1] if (grip := _grip(text))}):
                continue
            shown = stored_signals(taught.folder / TASKS / key, names, success=True, most=_TRIED)
            for grip, step in steps.items():
                failed = _failed(step, shown, settings)
                if failed > _MOST_BROKEN * len(shown):
                    self._broken.add((key, grip))
                    self.warnings += (step == instruction) * (
                        f"The gripper rules are off for '{step}': by '{names[0]}' they would fail "
                        f"{failed} of {len(shown)} demonstrations.",
                    )

    def exempts(self, subtask: str) -> bool:
        return (
            bool(self._broken) and (self._taught.task_of(subtask), _grip(subtask)) in self._broken
        )


def _grip(step: str) -> Grip | None:
    return grip_of(as_phrase(step))


def _failed(step: str, attempts: Sequence[tuple[Signal, ...]], settings: Settings) -> int:
    count = 0
    for signals in attempts:
        moved = tuple(replace(signal, has_moved=True) for signal in signals)
        with contextlib.suppress(Undecided):
            ruling = judge_grippers(Question("", step, signals=moved), settings)
            count += ruling is not None and ruling.outcome is Outcome.FAIL
    return count
