"""Saying, with every answer, that it is a guess."""

from collections.abc import Iterator
from dataclasses import replace

from guardian_ros.core.question import Question
from guardian_ros.core.stop import Stop
from guardian_ros.core.verdict import Basis, Judgement
from guardian_ros.judges.base import Judge, Wrapper


class Guessing(Wrapper):
    """For a model that is known to be at chance. Its outcomes stay as they are."""

    def __init__(self, inner: Judge, model: str) -> None:
        super().__init__(inner)
        self.caveat = f"This is a guess: untaught, {model} is close to chance at judging robots."
        self.warnings += (
            f"{self.caveat} It passes nearly every step. Teach a judge with `guardian teach`, or "
            "use model qwen3-vl on a GPU or a server.",
        )

    def judge(self, question: Question, stop: Stop) -> Iterator[Judgement]:
        for found in self.inner.judge(question, stop):
            yield replace(found, basis=Basis.GUESS, details={**found.details, "guess": self.caveat})
