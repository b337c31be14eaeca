"""Notices, with no label, that a step's attempts no longer look as they did.

The last few verdicts of a step are compared with the first ones that this judge gave it, by a rank
test of each measure. A change counts only if it is both sure and large.
"""

import collections
import contextlib
import math
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Final

import numpy as np
from numpy.typing import NDArray

from guardian_ros.core.errors import InputError
from guardian_ros.core.files import read_note, save_note
from guardian_ros.core.verdict import Judgement
from guardian_ros.judges.instructions import wording
from guardian_ros.judges.manifest import Manifest
from guardian_ros.judges.steps import Step
from guardian_ros.outputs.background import Background
from guardian_ros.outputs.shadow import is_a_judges_word
from guardian_ros.verifier.events import Concluded

FILE: Final = "drift.json"
VERSION: Final = 1
WINDOW: Final = 20
LEAST_USUAL, MOST_USUAL = 30, 200

_SURE: Final = 3.7
"""In standard deviations of the rank sum."""
_MEASURES: Final = {
    "moved": (0.01, "the camera or the fixture has moved"),
    "light": (0.1, "the light has changed"),
    "novelty": (0.01, "the scene looks different at the start"),
    "undecided": (0.25, "the share that the judge cannot decide has changed"),
    "deviation": (0.2, "the results look different"),
    "p_success": (0.1, "the judge's confidence has changed"),
}
"""The least change of each one's mean that matters, and what it means. Causes come first."""
_MOST_STEPS: Final = 200
_MOST_WAITING: Final = 1000


@dataclass
class Course:
    """One step's verdicts, each a row of measures.

    Attributes:
        instruction: The step, as it was first worded in this run.
        finding: What has changed. It lasts until a whole window shows nothing.
    """

    usual: list[list[float]] = field(default_factory=list)
    recent: collections.deque[list[float]] = field(default_factory=collections.deque)
    instruction: str = ""
    finding: str = ""
    _calm: int = 0

    def add(self, judgement: Judgement) -> None:
        self.recent.append(_measures(judgement))
        if len(self.recent) > WINDOW:
            oldest = self.recent.popleft()
            if len(self.usual) < MOST_USUAL and not self.finding:
                self.usual.append(oldest)
        if len(self.usual) < LEAST_USUAL or len(self.recent) < WINDOW:
            return
        columns = zip(
            _MEASURES.values(), np.array(self.usual).T, np.array(self.recent).T, strict=True
        )
        found = [words for (least, words), then, now in columns if _differ(then, now, least)]
        self._calm = 0 if found else self._calm + 1
        if found or self._calm >= WINDOW:
            self.finding = ", and ".join(found[:2])


def _measures(judgement: Judgement) -> list[float]:
    """NaN for those that this judge does not give."""
    undecided = bool(judgement.fault) or "handed_over" in judgement.details
    given = {**judgement.details, "undecided": undecided, "p_success": judgement.p_success}
    found = dict.fromkeys(_MEASURES, math.nan)
    for name in found:
        with contextlib.suppress(KeyError, TypeError, ValueError):
            found[name] = float(given[name])  # type: ignore[arg-type]
    return [*found.values()]


def _differ(then: NDArray[np.float64], now: NDArray[np.float64], least: float) -> bool:
    """Mann and Whitney's test, with ties. SciPy's would cost the node its import."""
    then, now = then[np.isfinite(then)], now[np.isfinite(now)]
    if min(len(then), len(now)) < WINDOW / 2 or abs(now.mean() - then.mean()) < least:
        return False
    both = np.concatenate([now, then])
    ranks = np.sign(both[:, None] - both).sum(axis=1)
    variance = len(now) * len(then) * ranks.var() / (len(both) - 1)
    return bool(abs(ranks[: len(now)].sum()) > _SURE * math.sqrt(variance))


class Drift(Background):
    """What is usual is kept in `folder`, so that a restart does not make a drift the usual.

    Args:
        judge: Its name, and `home` its folder. A step with parameters is watched as one.

    Attributes:
        findings: By the step's instruction. Any thread may read it, and `watched` too.
        watched: How many steps have had enough attempts.
    """

    def __init__(
        self, folder: Path | None, judge: str, home: str = "", cache_dir: str = ""
    ) -> None:
        self._path, self._cache_dir = folder and folder / FILE, cache_dir
        self._courses: dict[str, Course]
        self._begin(judge, home)
        with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
            noted = read_note(self._path, VERSION) if self._path else {}
            if noted["judge"] == judge:
                self._courses = {
                    step: Course(np.array(rows, float).reshape(-1, len(_MEASURES)).tolist())
                    for step, rows in noted["usual"].items()
                }
        super().__init__("drift", _MOST_WAITING)

    def restart(self, judge: str, home: str) -> None:
        """Learn what is usual afresh."""
        self.offer(partial(self._begin, judge, home))
        self.offer(self._save)

    def note(self, event: Concluded) -> None:
        if is_a_judges_word(verdict := event.report.verdict):
            self.offer(partial(self._add, verdict.subtask, verdict))

    def _begin(self, judge: str, home: str) -> None:
        self._steps: list[Step] = []
        with contextlib.suppress(InputError):
            if home:
                taught = Manifest.read(Path(home), self._cache_dir)
                self._steps += taught.instructions.steps.values()
        self._judge, self.watched = judge, 0
        self._courses = {}
        self.findings: dict[str, str] = {}

    def _add(self, subtask: str, judgement: Judgement) -> None:
        words = wording(subtask)
        pattern = next((step.pattern for step in self._steps if step.values(words)), "")
        step, subtask = pattern or " ".join(words), pattern or subtask
        if step not in self._courses and len(self._courses) >= _MOST_STEPS:
            del self._courses[min(self._courses, key=self._seen)]
        course = self._courses.setdefault(step, Course())
        course.instruction = course.instruction or subtask
        known = len(course.usual)
        course.add(judgement)
        self.findings = {c.instruction: c.finding for c in self._courses.values() if c.finding}
        self.watched = sum(len(c.usual) >= LEAST_USUAL for c in self._courses.values())
        if len(course.usual) > known and len(course.usual) % 10 == 0:
            self._save()

    def _seen(self, step: str) -> int:
        return len(self._courses[step].usual) + len(self._courses[step].recent)

    def _save(self) -> None:
        usual = {
            step: [[n if math.isfinite(n) else None for n in row] for row in course.usual]
            for step, course in self._courses.items()
        }
        if self._path:
            with contextlib.suppress(OSError):
                save_note(self._path, VERSION, judge=self._judge, usual=usual)
