"""The judge that asks a vision-language model."""

import contextlib
import copy
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from guardian_ros.core.errors import InputError, Undecided
from guardian_ros.core.question import Question
from guardian_ros.core.stop import Stop
from guardian_ros.core.verdict import OTHER, Fault, Judgement, Kind, Outcome
from guardian_ros.judges.base import Judge, explains
from guardian_ros.judges.categories import MEANINGS, categories_of, category_named
from guardian_ros.judges.vlm.answer import (
    Answer,
    after_thought,
    is_settled,
    letter_of,
    read_answer,
    tidy,
    word_of,
)
from guardian_ros.judges.vlm.evidence import with_evidence
from guardian_ros.judges.vlm.prompt import PENDING, WORD_TOKENS, Prompt
from guardian_ros.judges.vlm.references import Ending, References
from guardian_ros.runtimes.base import Runtime, Token, Turn, images_of, reply_of, text_of

SecondOpinion = Callable[[Sequence[Turn], Answer, Stop], Answer]

_LETTERS = "ABCDE"
_REASONING_TOKENS = 120
_WHY = "In one or two sentences, what do you see that shows this?"


class VlmJudge(Judge):
    """Takes the outcome from the reply's first sentence, then asks for the category and reason.

    Args:
        explain: `always`, `on_failure` or `never`.
        own_words: Whether the model gives the reasoning. If not, it is measured evidence.
        second_opinion: Has the last word on a subtask's answer, given the chat that led to it.
        references: The demonstrations whose ends the model is shown.
    """

    runtime: Runtime
    reads_signals = False  # Numbers in a prompt sway a model, as logs do.

    def __init__(
        self,
        runtime: Runtime,
        prompts: Mapping[Kind, Prompt],
        *,
        explain: str = "on_failure",
        own_words: bool = True,
        second_opinion: SecondOpinion | None = None,
        references: References | None = None,
    ) -> None:
        self.runtime = runtime
        self._prompts = prompts
        self._explain = explain
        self._own_words = own_words
        self._second_opinion = second_opinion
        self._references = references
        self._note = ""
        self.name = f"{runtime.model} on {runtime.engine}"
        self.remote = runtime.remote
        self.warnings = runtime.warnings
        sources = [prompt.source for prompt in prompts.values()]
        sources += [references.digest] if references else []
        self.fingerprint = _digest(runtime.fingerprint, sources, explain, own_words)

    def noting(self, note: str) -> "VlmJudge":
        """The same judge and runtime, shown `note` after the images. Only for the audit."""
        other = copy.copy(self)
        other._note, other.fingerprint = note, _digest(self.fingerprint, note)
        return other

    def prepare(self, question: Question, stop: Stop) -> None:
        chat, _ = self._chat(question, self._reference(question))
        pending = [image is PENDING for image in images_of(chat)]
        self.runtime.prefill(chat, [*pending, True].index(True), stop)

    def judge(self, question: Question, stop: Stop) -> Iterator[Judgement]:
        ends = [view.end is not None for view in question.views]
        if question.kind is Kind.SUBTASK and not (ends and all(ends)):
            raise Undecided(Fault.BAD_REQUEST, "A subtask needs a start and an end frame a view.")
        reference = self._reference(question)
        chat, max_tokens = self._chat(question, reference)
        answer = self._answer(chat, max_tokens, stop)
        if self._second_opinion and question.kind is Kind.SUBTASK:
            answer = self._second_opinion(chat, answer, stop)
        judgement = Judgement(
            outcome=Outcome.PASS if answer.success else Outcome.FAIL,
            p_success=answer.p_success,
            category=answer.category,
            judge=self.name,
            details={"reference": reference.demonstration} if reference else {},
        )
        explain = explains(self._explain, passed=answer.success)
        if explain and self._own_words:
            judgement = replace(judgement, reasoning=answer.reasoning)
        yield judgement

        chat.append(Turn("assistant", ("Yes" if answer.success else "No",)))
        if judgement.provisional:
            judgement = replace(judgement, category=self._category(chat, question.kind, stop))
            yield judgement
        # A model trained on tagged replies answers every follow-up with more tags.
        if explain and self._own_words and not answer.tagged and not answer.reasoning:
            for reasoning in self._reasoning(chat, stop):
                judgement = replace(judgement, reasoning=reasoning)
                yield judgement
        if explain and not judgement.reasoning:
            yield with_evidence(judgement, question)

    def aside(self) -> Judge:
        other = copy.copy(self)
        other.runtime = self.runtime.aside()
        return other

    def close(self) -> None:
        self.runtime.close()

    def _chat(self, question: Question, reference: Ending | None = None) -> tuple[list[Turn], int]:
        """What the model is asked first, and the reply's budget."""
        goals = reference.frames if reference else {}
        try:
            return self._prompts[question.kind].chat(question, self._note, goals)
        except InputError as error:
            raise Undecided(Fault.BAD_REQUEST, str(error)) from error

    def _reference(self, question: Question) -> Ending | None:
        return self._references.nearest(question) if self._references else None

    def _answer(self, chat: list[Turn], max_tokens: int, stop: Stop) -> Answer:
        enough = is_settled if max_tokens <= WORD_TOKENS else None
        tokens = reply_of(self.runtime, chat, max_tokens, stop, enough)
        try:
            return read_answer(tokens)
        except Undecided:
            # Thinking that begins with no tag looks like any other text that was cut off.
            if any(t.ends for t in tokens) or not self.runtime.allow_for_thinking(max_tokens):
                raise
        return self._answer(chat, max_tokens, stop)

    def _category(self, chat: list[Turn], kind: Kind, stop: Stop) -> str:
        choices = dict(zip(_LETTERS, categories_of(kind), strict=True))
        options = "".join(f"{letter}. {MEANINGS[name]}\n" for letter, name in choices.items())
        ask = Turn("user", (f"What went wrong?\n{options}Answer with one letter.",))

        def chosen(tokens: Sequence[Token]) -> bool:
            """One more token tells the choice "A" from "A cup fell"."""
            return word_of(text_of(tokens[:-1])) in choices

        try:
            tokens = reply_of(self.runtime, [*chat, ask], WORD_TOKENS, stop, chosen)
        except Undecided:
            tokens = []
        stop.check()
        text = after_thought(text_of(tokens))
        letter = letter_of(text, _LETTERS)
        named = choices[letter] if letter else category_named(text)
        return named if named in choices.values() else OTHER

    def _reasoning(self, chat: list[Turn], stop: Stop) -> Iterator[str]:
        """The growing reasoning. If the model fails now, its outcome stands."""
        ask = [*chat, Turn("user", (_WHY,))]
        text = ""
        with contextlib.suppress(Undecided):
            for token in self.runtime.generate(ask, _REASONING_TOKENS, stop, stream=True):
                text += token.text
                yield tidy(after_thought(text))
        stop.check()


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
