"""RoboGaze's agents as closed questions: the observer, the specialists, the critic, the refiner."""

import contextlib
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Final

import numpy as np

from guardian_ros.core.errors import Undecided
from guardian_ros.judges.vlm.prompt import as_text
from guardian_ros.plans.steps import DIRECTIONS
from guardian_ros.research.diagnose.clip import Clip
from guardian_ros.research.diagnose.diagnosis import MODEL, Event, Evidence, Findings, Span
from guardian_ros.research.diagnose.examiner import Examiner, Scene
from guardian_ros.research.diagnose.survey import MEASURED, Survey
from guardian_ros.research.diagnose.taxonomy import Dimension, EventType

MAX_THINGS: Final = 6
MAX_SPECIALISTS: Final = 3
QUESTIONS_A_SPECIALIST: Final = 5  # Its own, the critic's two, the bounds and the description.
QUESTIONS_A_WINDOW: Final = 1 + MAX_SPECIALISTS * QUESTIONS_A_SPECIALIST
WINDOW_S: Final = 2.0

_WORTH_ROUTING: Final = 0.15
_LINKS = "and|then|in|into|on|onto|to|from|with|of|off|out|at|under|over|next|near|up|down|by"
_THING = re.compile(
    rf"\b(?:the|an?)((?:\s+(?!(?:{_LINKS}|the|an?)\b)[\w-]+){{1,4}})", re.IGNORECASE
)


def windows_of(survey: Survey) -> list[tuple[float, ...]]:
    """The times of each window's three frames. One window's last frame is the next one's first."""
    times = survey.times
    count = max(1, min(math.ceil(times[-1] / WINDOW_S), len(times) // 2))
    places = (np.arange(2 * count + 1) + 0.5) * len(times) / (2 * count + 1)
    chosen = times[places.astype(int)].tolist()
    return [tuple(chosen[2 * n : 2 * n + 3]) for n in range(count)]


class Specialists:
    """They see one view, `view`, and add to `findings`."""

    def __init__(self, examiner: Examiner, clip: Clip, view: int, findings: Findings) -> None:
        self.scene: dict[str, bool] = {}
        self._examiner, self._clip, self._findings = examiner, clip, findings
        self._view = clip.views[view]

    def ground(self, time_s: float) -> None:
        """Find which of the things that the task names are there at the start."""
        named = [name for step in self._clip.steps for name in (step.object, step.target)]
        named = [name for name in named if name and name not in DIRECTIONS]
        named = named or [found.strip() for found in _THING.findall(self._clip.instruction)]
        for thing in list(dict.fromkeys(named))[:MAX_THINGS]:
            with contextlib.suppress(Undecided):
                question = f'Is "{as_text(thing)}" in the picture?'
                yes, _ = self._examiner.choose([self._view.at(time_s)], question, ("Yes", "No"))
                self.scene[thing] = yes > 0.5

    def observe(self, times: Sequence[float], step: str, dimensions: Sequence[Dimension]) -> None:
        """Look at one window, and route it to the specialists of what looks wrong."""
        span, scene = Span(times[0], times[-1]), self._scene(times, step)
        choices = ["Nothing is wrong.", *(dimension.meaning for dimension in dimensions)]
        try:
            nothing, *odds = self._examiner.choose(scene, "Which is true of the frames?", choices)
        except Undecided as error:
            self._findings.miss((d.name for d in dimensions), span, str(error))
            return
        if nothing >= 0.5:
            return
        ranked = sorted(zip(odds, dimensions, strict=True), key=lambda pair: -pair[0])
        for rank, (p, dimension) in enumerate(ranked[:MAX_SPECIALISTS]):
            if rank == 0 or p >= _WORTH_ROUTING:
                self.consult(times, step, dimension.types)

    def consult(self, times: Sequence[float], step: str, types: Sequence[EventType]) -> bool:
        """Have a specialist name one of `types`, and the critic check it. False for none."""
        span, scene = Span(times[0], times[-1]), self._scene(times, step)
        try:
            choices = ["None of these.", *(kind.meaning for kind in types)]
            odds = self._examiner.choose(scene, "Which of these do the frames show?", choices)
            if not (chosen := int(np.argmax(odds))):
                return False
            kind = types[chosen - 1]
            evidence = [Evidence(self._view.name, time_s) for time_s in times]
            event = Event.of(kind, span, kind.meaning, MODEL, evidence)
            if not self._upheld(scene, kind):
                self._findings.rejected.append(event)
                return True
        except Undecided as error:
            self._findings.miss(dict.fromkeys(k.dimension for k in types), span, str(error))
            return True
        with contextlib.suppress(Undecided):  # The event stands as it is.
            if len(times) == 3:
                event = replace(event, **self._bounds(scene, kind, times).rounded()._asdict())
            if self._examiner.own_words:
                request = f"{as_text(kind.meaning)} In one sentence, say what shows this."
                event = replace(
                    event, description=self._examiner.say(scene, request) or kind.meaning
                )
        self._findings.accept(event)
        return True

    def _upheld(self, scene: Scene, kind: EventType) -> bool:
        """The critic is asked in both orders, so a liking for one letter accepts nothing."""
        question = f"Someone claims: {as_text(kind.meaning)} Do the frames clearly show that?"
        choices = ("Yes, they clearly show it.", "No, they do not.")
        return (
            self._examiner.choose(scene, question, choices)[0] > 0.5
            and self._examiner.choose(scene, question, choices[::-1])[1] > 0.5
        )

    def _bounds(self, scene: Scene, kind: EventType, times: Sequence[float]) -> Span:
        spans = {
            "In all three frames.": Span(times[0], times[2]),
            "Between frames 1 and 2.": Span(times[0], times[1]),
            "Between frames 2 and 3.": Span(times[1], times[2]),
        }
        odds = self._examiner.choose(scene, f"{as_text(kind.meaning)} When?", list(spans))
        return list(spans.values())[int(np.argmax(odds))]

    def _scene(self, times: Sequence[float], step: str) -> Scene:
        text = f"A robot was told: {as_text(self._clip.instruction)}\n"
        if seen := [as_text(thing) for thing, there in self.scene.items() if there]:
            text += f"The scene holds: {', '.join(seen)}.\n"
        if step != self._clip.instruction:
            text += f"Its present step is: {as_text(step)}\n"
        frames = ((f"Frame {n}:", self._view.at(t)) for n, t in enumerate(times, start=1))
        return [f"{text}These frames are in order.\n", *(part for pair in frames for part in pair)]


def in_a_window(dimensions: Sequence[Dimension]) -> list[Dimension]:
    """The dimensions, with only the types that a model can see in a moment of the clip."""
    narrowed = (
        replace(d, types=tuple(t for t in d.types if not t.whole_step and t.name not in MEASURED))
        for d in dimensions
    )
    return [dimension for dimension in narrowed if dimension.types]
