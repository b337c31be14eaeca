"""Which taught task an instruction asks for. A near miss is never taken for a match."""

import difflib
from collections.abc import Mapping, Sequence

from guardian_ros.core.errors import InputError
from guardian_ros.judges.steps import Step
from guardian_ros.judges.words import words_of
from guardian_ros.plans.reader import as_phrase

Words = tuple[str, ...]
Steps = Mapping[str, Mapping[str, Sequence[str]]]
"""For each pattern, the values that each of its parameters was taught."""


def wording(instruction: str) -> Words:
    """What two instructions share if they differ only in case, punctuation, articles and such."""
    return words_of(as_phrase(instruction)) or (instruction.strip(),)


class Instructions:
    """The instructions that a judge was taught.

    Args:
        tasks: Each task's instruction, by its key.
        aliases: What each alias stands for. It is a whole instruction, or words within one.
        steps: The tasks' instructions that are patterns.

    Attributes:
        steps: By their tasks' keys.
    """

    def __init__(
        self, tasks: Mapping[str, str], aliases: Mapping[str, str], steps: Steps | None = None
    ) -> None:
        self._values = steps or {}
        self.steps = {key: Step(text) for key, text in tasks.items() if text in self._values}
        self._tasks, self._typed = tasks, aliases
        pairs = [(wording(alias), wording(meaning)) for alias, meaning in aliases.items()]
        self._aliases = sorted(pairs, key=lambda pair: -len(pair[0]))
        self._keys = {wording(text): key for key, text in tasks.items() if key not in self.steps}

    def find(self, instruction: str) -> str | None:
        """The key of its task. A step's values must all have been taught."""
        key, values = self.match(instruction)
        return None if not key or self._untaught(key, values) else key

    def match(self, instruction: str) -> tuple[str | None, dict[str, str]]:
        """The key of the task whose form it has, and its parameters' values, taught or not."""
        words = wording(instruction)
        if key := self._keys.get(words) or self._keys.get(self.resolved(words)):
            return key, {}
        for key, step in self.steps.items():
            if values := step.values(self.resolved(words)) or step.values(words):
                return key, values
        return None, {}

    def samples(self) -> list[str]:
        """An instruction of each task."""
        return [
            self.steps[key].filled(
                {name: own[0] for name, own in self._values[text].items() if own}
            )
            if key in self.steps and self._values[text]
            else text
            for key, text in self._tasks.items()
        ]

    def _untaught(self, key: str, values: Mapping[str, str]) -> list[str]:
        taught = self._values.get(self._tasks[key], {})
        return [name for name, value in values.items() if value not in taught.get(name, ())]

    def resolved(self, words: Words) -> Words:
        """`words` with each alias replaced, the longest first."""
        result: list[str] = []
        while words:
            matches = (pair for pair in self._aliases if words[: len(pair[0])] == pair[0])
            alias, meaning = next(matches, (words[:1], words[:1]))
            result += meaning
            words = words[len(alias) :]
        return tuple(result)

    def check_aliases(self) -> None:
        """Raise `InputError` unless each stands for what was taught, and is not taught itself."""
        for alias, meaning in self._typed.items():
            if wording(alias) in self._keys and wording(alias) != wording(meaning):
                raise InputError(f"'{alias}' is a task of its own, so it cannot be an alias.")
            meant = f" {' '.join(wording(meaning))} "
            taught = [*map(" ".join, self._keys), *(step.words for step in self.steps.values())]
            taught += [v for step in self._values.values() for own in step.values() for v in own]
            if not (any(meant in f" {words} " for words in taught) or self.find(meaning)):
                raise InputError(
                    f"The alias '{alias}' stands for '{meaning}', which is in no taught "
                    f"instruction. The nearest is '{self.nearest(meaning)}'."
                )

    def nearest(self, instruction: str) -> str:
        asked = " ".join(self.resolved(wording(instruction)))
        return max(
            self._tasks.values(),
            key=lambda text: difflib.SequenceMatcher(None, asked, " ".join(wording(text))).ratio(),
        )

    def why_unknown(self, instruction: str) -> str:
        key, values = self.match(instruction)
        for name in self._untaught(key, values) if key else ():
            known = ", ".join(self._values[self._tasks[key or ""]][name])
            return (
                f"The {name} '{values[name]}' was never taught; these were: {known}. Add five "
                "demonstrations with it, with `guardian teach --add`."
            )
        return (
            f"'{instruction}' was never taught. The nearest is '{self.nearest(instruction)}'. "
            "Teach it, or make it an alias, with `guardian teach --add`."
        )
