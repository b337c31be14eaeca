"""A step with parameters, such as "put the {part} part in slot {slot}"."""

import collections
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Final

from guardian_ros.core.errors import InputError
from guardian_ros.judges.words import words_of
from guardian_ros.plans.reader import as_phrase

MOST_PARAMETERS: Final = 4

_PARAMETER: Final = re.compile(r"\{\s*(\w[\w -]*?)\s*\}")
_MARK: Final = "qqparameterqq"  # It stands for a parameter while the rest is made into words.
_MOST_DIFFERENT: Final = 2
_MOST_WORDS: Final = 8  # Of a value.


class Step:
    """It matches instructions as words, so case, articles and punctuation make no difference.

    Raises:
        InputError: `pattern` is not one.
    """

    def __init__(self, pattern: str) -> None:
        self.pattern, self.parameters = pattern, tuple(_PARAMETER.findall(pattern))
        self.words = " ".join(words_of(as_phrase(_PARAMETER.sub(_MARK, pattern))))
        if problem := self._problem():
            raise InputError(
                f"The step '{pattern}' {problem}. Write it like "
                "'put the {part} part in slot {slot}'."
            )
        value = rf"(\S+?(?: \S+?){{0,{_MOST_WORDS - 1}}}?)"
        self._regex = re.compile(value.join(map(re.escape, self.words.split(_MARK))))

    def values(self, words: Sequence[str]) -> dict[str, str] | None:
        """Each parameter's, if these are the words of an instruction of this form."""
        found = self._regex.fullmatch(" ".join(words))
        return dict(zip(self.parameters, found.groups(), strict=True)) if found else None

    def filled(self, values: Mapping[str, str]) -> str:
        return _PARAMETER.sub(lambda found: values[found[1]], self.pattern)

    def _problem(self) -> str:
        if re.search(r"[{}]", _PARAMETER.sub("", self.pattern)):
            return "has a brace that is not one of a pair around a name"
        if not self.parameters:
            return "has no parameter"
        if len(self.parameters) > MOST_PARAMETERS:
            return f"has {len(self.parameters)} parameters; the limit is {MOST_PARAMETERS}"
        if len({*self.parameters}) < len(self.parameters):
            return "has two parameters of one name"
        if _MARK * 2 in self.words:
            return "has two parameters with nothing between them"
        if self.words.count(_MARK) != len(self.parameters):
            return "has a parameter that is no part of what the step does"
        return "" if self.words.replace(_MARK, "").strip() else "has no word but its parameters"


def as_written(value: str, instruction: str) -> str:
    """A value as `instruction` spells it."""
    spelt = r"[\W_]*".join(map(re.escape, value.split()))
    found = re.findall(rf"(?<![^\W_]){spelt}(?![^\W_])", instruction, re.IGNORECASE)
    return found[-1] if found else value


def suggested(instructions: Iterable[str]) -> list[str]:
    """A pattern for each group of instructions that differ in only a word or two."""
    left, patterns = [tuple(text.split()) for text in dict.fromkeys(instructions)], list[str]()
    while True:
        groups = collections.defaultdict(list)
        for words, count in itertools.product(left, range(1, _MOST_DIFFERENT + 1)):
            for gaps in itertools.combinations(range(len(words)), count) if len(words) < 30 else ():
                if len(words) > 2 * count:
                    groups[tuple("" if n in gaps else w for n, w in enumerate(words))].append(words)
        shape = max(groups, key=lambda s: (len(groups[s]), -s.count("")), default=())
        if not shape or len(groups[shape]) < 2:
            return patterns
        names = iter(("{first}", "{second}") if shape.count("") > 1 else ("{which}",))
        patterns.append(" ".join(word or next(names) for word in shape))
        left = [words for words in left if words not in groups[shape]]
