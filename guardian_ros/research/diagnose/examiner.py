"""Puts a diagnosis's questions to the judge and to its model, and counts them."""

import string
from collections.abc import Callable, Sequence
from typing import Any, Final, TypeVar

from guardian_ros.core.errors import Undecided
from guardian_ros.core.notices import progress
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.progress import Progress
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop, deadline
from guardian_ros.core.timeline import Timeline
from guardian_ros.core.verdict import Fault, Judgement, undecided
from guardian_ros.judges.base import Judge
from guardian_ros.judges.load import uses_own_words
from guardian_ros.judges.vlm.answer import letter_of, tidy, word_of
from guardian_ros.judges.vlm.prompt import WORD_TOKENS, as_text
from guardian_ros.judges.watch.playback import moments, play_back
from guardian_ros.research.diagnose.diagnosis import Span
from guardian_ros.research.diagnose.survey import QUIET_S
from guardian_ros.runtimes.base import Enough, Token, Turn, reply_of, text_of

T = TypeVar("T")
Scene = Sequence[str | Pixels]
"""Text and frames. Questions about one scene begin alike, so a runtime reads it once."""

Runner = Callable[[Callable[[Stop], Any]], Any]

_SENTENCE_TOKENS: Final = 60
_PATIENCE: Final = 3


class Examiner:
    """After three faults in a row it asks the model no more, since each may cost a timeout.

    Args:
        run: Runs one question's work. By default it does so at once, within `timeout_s`.
    """

    def __init__(self, judge: Judge, settings: Settings, run: Runner | None = None) -> None:
        self.name = judge.name
        self.caveat = judge.caveat
        self.has_model = judge.runtime is not None
        self.taught = bool(settings.judge) or not self.has_model
        self.own_words = judge.runtime is not None and uses_own_words(settings, judge.runtime)
        self.questions = 0
        self._judge = judge
        self._settings = settings
        self._run = run or self._run_now
        self._faults: list[Undecided] = []

    def judge(self, question: Question) -> Judgement:
        self.questions += 1
        try:
            judgements: list[Judgement] = self._run(
                lambda stop: list(self._judge.stream(question, stop))
            )
        except Undecided as error:
            return undecided(error.fault, str(error), self.name)
        return judgements[-1].settled()

    def watch(self, subtask: str, timeline: Timeline, span: Span) -> list[Progress]:
        """Its progress within `span` until it is done; nothing if the judge cannot watch.

        Raises:
            Undecided: The work was given up.
        """
        if self._judge.watcher is None or not self._settings.watch_hz:
            return []
        recorded = moments(timeline.cut(*span), self._settings.watch_hz)
        looks, course = play_back(self._judge, subtask, recorded, self._settings, self._run), []
        for _, found in progress(looks, f"Watching '{subtask}'", after_s=QUIET_S):
            course.append(found)
            if found.done:
                break
        return course

    def choose(self, scene: Scene, question: str, choices: Sequence[str]) -> list[float]:
        """Each choice's probability. With no scores from the runtime, the chosen one's is 1.

        Raises:
            Undecided: The model failed, or its answer is not one of the choices.
        """
        letters = string.ascii_uppercase[: len(choices)]
        listed = "".join(f"{a}. {as_text(b)}\n" for a, b in zip(letters, choices, strict=True))
        text = f"{question}\n{listed}Answer with one letter."
        # One token past the letter tells the choice "A" from the article.
        tokens = self._ask(scene, text, WORD_TOKENS, lambda t: letter_of(text_of(t[:-1]), letters))
        if not (letter := letter_of(text_of(tokens), letters)):
            raise Undecided(Fault.INVALID_ANSWER, "The model's answer was not one of the choices.")
        scored = next((t.alternatives for t in tokens if word_of(t.text) == letter), {})
        weights = [sum(p for t, p in scored.items() if word_of(t) == each) for each in letters]
        if not weights[letters.index(letter)]:
            return [float(each == letter) for each in letters]
        return [weight / sum(weights) for weight in weights]

    def say(self, scene: Scene, request: str) -> str:
        """A sentence of the model's.

        Raises:
            Undecided: The model failed.
        """
        return tidy(text_of(self._ask(scene, request, _SENTENCE_TOKENS)))

    def _ask(
        self, scene: Scene, text: str, budget: int, enough: Enough | None = None
    ) -> list[Token]:
        runtime = self._judge.runtime
        assert runtime is not None
        if len(self._faults) >= _PATIENCE:
            raise self._faults[-1]
        chat = [Turn("user", (*scene, text))]
        self.questions += 1
        try:
            tokens: list[Token] = self._run(
                lambda stop: reply_of(runtime, chat, budget, stop, enough)
            )
        except Undecided as error:
            self._faults.append(error)
            raise
        self._faults.clear()
        return tokens

    def _run_now(self, work: Callable[[Stop], T]) -> T:
        with deadline(self._settings.timeout_s) as stop:
            return work(stop)
