"""Which taught task an instruction asks for. A near miss is never taken for a match."""

import difflib
from collections.abc import Mapping

from guardian_ros.core.errors import InputError
from guardian_ros.judges.words import words_of
from guardian_ros.plans.reader import as_phrase

Words = tuple[str, ...]


def wording(instruction: str) -> Words:
    """What two instructions share if they differ only in case, punctuation, articles and such."""
    return words_of(as_phrase(instruction)) or (instruction.strip(),)


class Instructions:
    """The instructions that a judge was taught.

    Args:
        tasks: Each task's instruction, by its key.
        aliases: What each alias stands for. It is a whole instruction, or words within one.
    """

    def __init__(self, tasks: Mapping[str, str], aliases: Mapping[str, str]) -> None:
        self._tasks, self._typed = tasks, aliases
        pairs = [(wording(alias), wording(meaning)) for alias, meaning in aliases.items()]
        self._aliases = sorted(pairs, key=lambda pair: -len(pair[0]))
        self._keys = {wording(text): key for key, text in tasks.items()}

    def find(self, instruction: str) -> str | None:
        """The key of its task."""
        words = wording(instruction)
        return self._keys.get(words) or self._keys.get(self.resolved(words))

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
            if not any(meant in f" {' '.join(words)} " for words in self._keys):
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
        return (
            f"'{instruction}' was never taught. The nearest is '{self.nearest(instruction)}'. "
            "Teach it, or make it an alias, with `guardian teach --add`."
        )
