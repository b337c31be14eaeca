"""Asks a served model to reword instructions and to write reasoning traces.

The model is told the outcome, and never decides one. What it writes is checked, and dropped in
favour of the rule's own text if it fails.
"""

import logging
from collections import Counter
from dataclasses import replace
from typing import Final

from guardian_ros.core.errors import SetupError, Undecided
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.question import MAX_TEXT_CHARS, Question
from guardian_ros.core.stop import deadline
from guardian_ros.episodes import Episode
from guardian_ros.judges.vlm.answer import tidy
from guardian_ros.judges.vlm.prompt import as_text
from guardian_ros.judges.words import words_of
from guardian_ros.runtimes.base import Runtime, Turn, reply_of, text_of

_REWORD: Final = (
    "Say this instruction for a robot in other words. Keep every object, colour, place and "
    "direction as it is written, and their order. Reply with the instruction only.\n\n{text}"
)
_TRACE: Final = (
    "\nThe robot was asked: {asked}\nIt is known that this {outcome}. {known}\n"
    "In at most four sentences, say where the objects and the gripper are, what changed, and why "
    "that means it {outcome}. Do not mention that you were told."
)
_FILLER: Final = frozenset({"up", "it", "and", "then", "now", "you", "can", "could", "robot"})
_VERBS: Final = ({"grasp", "pick", "take"}, {"put", "move", "position"}, {"push", "press"})
_MOST_FAULTS = 5

_log = logging.getLogger(__name__)


class Writer:
    """Writes for one run.

    Attributes:
        counts: How many texts were `reworded`, `traced` and `refused`.
    """

    def __init__(self, runtime: Runtime, timeout_s: float) -> None:
        self._runtime, self._timeout_s = runtime, timeout_s
        self._wordings: dict[str, str] = {}
        self._faults = 0
        self.counts: Counter[str] = Counter()

    def improved(self, episode: Episode, question: Question, *, reword: bool) -> Episode:
        """`episode` with a trace by the model and, with `reword`, perhaps in other words.

        Raises:
            SetupError: The server failed several times in a row.
        """
        if reword and not episode.plan:
            if episode.instruction not in self._wordings:
                self._wordings[episode.instruction] = self._reworded(episode.instruction)
            episode = replace(episode, instruction=self._wordings[episode.instruction])
        parts: list[str | Pixels] = []
        for view in question.views:
            parts += [f"The {as_text(view.name)} view, before:", view.start]
            parts += ["After:", view.end] if view.end is not None else []
        prompt = _TRACE.format(
            asked="\n".join(map(as_text, (episode.instruction, *episode.plan))),
            outcome=("plan would work" if episode.success else "plan would fail")
            if episode.plan
            else ("worked" if episode.success else "failed"),
            known=as_text(episode.reasoning),
        )
        trace = self._ask(Turn("user", (*parts, prompt)), 200)
        self.counts["traced" if trace else "refused"] += 1
        extra = {**episode.extra, "reasoning_by": self._runtime.model}
        return replace(episode, reasoning=trace, extra=extra) if trace else episode

    def _reworded(self, text: str) -> str:
        reply = self._ask(Turn("user", (_REWORD.format(text=as_text(text)),)), 80).strip("\"'` ")
        same = len(reply) <= MAX_TEXT_CHARS and _gist(reply) == _gist(text)
        self.counts["reworded" if same else "refused"] += 1
        return reply if same else text

    def _ask(self, turn: Turn, tokens: int) -> str:
        """The reply, or nothing if it was cut short or did not come."""
        try:
            with deadline(self._timeout_s) as stop:
                reply = reply_of(self._runtime, [turn], tokens, stop)
        except Undecided as error:
            self._faults += 1
            if self._faults >= _MOST_FAULTS:
                raise SetupError(f"{error} Run again to go on from here.") from error
            _log.warning("%s", error)
            return ""
        self._faults = 0
        return tidy(text_of(reply)) if any(t.ends for t in reply) else ""


def _gist(text: str) -> list[object]:
    """What a rewording must keep: anything else could turn a failure into a success."""
    words = (word for word in words_of(text) if word not in _FILLER)
    return [next((verbs for verbs in _VERBS if word in verbs), word) for word in words]
