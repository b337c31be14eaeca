"""The words that a head knows, learned from one robot's instructions.

Words that stand in for each other, as in "grasp red cube" and "grasp blue cube", form a slot. What
is left when each is replaced by its slot is the instruction's pattern: "grasp #0 #1".
"""

from __future__ import annotations

import collections
import functools
import itertools
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from guardian_ros.judges.words import PREPOSITIONS, renamed, words_of

PHRASES: Final = 4
"""How many runs of slot words, such as "red cube", are looked for in one instruction."""

_MOST_CUES = 2000
_COLOURS = frozenset(
    words_of("black blue brown cyan green grey magenta orange pink purple red violet white yellow")
)
# A vocabulary that is stored without aliases was taught with these built in.
_FORMAT_1_ALIASES = {"violet": "purple", "block": "cube", "mug": "cup"}
_FORMAT_1_ALIASES |= {"sphere": "ball", "dish": "plate", "towel": "cloth"}


@dataclass(frozen=True)
class Phrase:
    """A run of slot words. It names a `place` if it follows a preposition."""

    words: tuple[str, ...]
    place: bool


@dataclass(frozen=True)
class Vocabulary:
    """One robot's words.

    Attributes:
        slots: Each slot word's slot. Its order is that of the head's word scores.
        cues: The pieces of patterns that the head has an embedding for.
        known: Every word, and every pair of neighbours in a pattern, that was taught.
        aliases: Other words for things, each with the name that it stands for.
        signed: False for one that was taught before signs, decimal points and "A" were words.
    """

    slots: Mapping[str, int]
    cues: Sequence[str] = ()
    known: Sequence[str] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)
    signed: bool = True

    @classmethod
    def learn(cls, instructions: Sequence[str], aliases: Mapping[str, str]) -> Vocabulary:
        bare = cls(find_slots(renamed(text, aliases) for text in instructions), aliases=aliases)
        cues = collections.Counter(c for t in instructions for row in bare._cues(t) for c in row)
        common = sorted(cue for cue, count in cues.most_common(_MOST_CUES) if count > 1)
        known = {unit for text in instructions for unit in (*bare._words(text), *bare._pairs(text))}
        return cls(bare.slots, common or ["^"], sorted(known), aliases)

    @classmethod
    def from_json(cls, text: bytes) -> Vocabulary:
        stored = json.loads(text)
        aliases = stored.get("aliases", _FORMAT_1_ALIASES)
        return cls(
            stored["slots"], stored["cues"], stored["known"], aliases, stored.get("signed", False)
        )

    def pattern(self, text: str) -> tuple[str, ...]:
        return tuple(f"#{self.slots[w]}" if w in self.slots else w for w in self._words(text))

    def phrases(self, text: str) -> list[Phrase]:
        words = self._words(text)
        return [
            Phrase(words[run.start : run.stop], bool({*words[: run.start + 1]} & PREPOSITIONS))
            for run in self._runs(text)[:PHRASES]
        ]

    def encode(self, text: str) -> NDArray[np.float32]:
        """Shape (1 + PHRASES, cues): the pattern, then where in it each phrase stands."""
        encoded = np.zeros((1 + PHRASES, len(self.cues)), np.float32)
        for row, cues in zip(encoded, self._cues(text), strict=False):
            columns = [self._columns[cue] for cue in cues if cue in self._columns]
            row[columns] = max(1, len(columns)) ** -0.5
        return encoded

    def novelty(self, text: str) -> str:
        """Why the head cannot check all that `text` says; empty if it can."""
        words = dict.fromkeys(self._words(text))
        if new := [word for word in words if word not in self._known]:
            return f"It was never taught {', '.join(map(repr, new))}."
        # The network is told only of cues, and looks only for slot words.
        if rare := [word for word in words if word not in self.slots and word not in self._columns]:
            return f"It was taught {', '.join(map(repr, rare))} too seldom to check."
        if not self._known.issuperset(self._pairs(text)):
            return "It was never taught these words in this order."
        if (count := len(self._runs(text))) > PHRASES:
            return f"The instruction names {count} things, and it can check {PHRASES}."
        return ""

    def colours(self) -> set[str]:
        """The words of the slots that hold only colours. Among apples, an orange is not one."""
        of_things = {slot for word, slot in self.slots.items() if word not in _COLOURS}
        return {word for word, slot in self.slots.items() if slot not in of_things}

    def rivals(self, word: str) -> list[int]:
        """The places in `slots` of the words that share a slot with `word`, itself included."""
        return [n for n, slot in enumerate(self.slots.values()) if slot == self.slots[word]]

    @functools.cached_property
    def _columns(self) -> dict[str, int]:
        return {cue: n for n, cue in enumerate(self.cues)}

    @functools.cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(self.known)

    def _pairs(self, text: str) -> list[str]:
        return [" ".join(pair) for pair in itertools.pairwise(("^", *self.pattern(text), "$"))]

    def _words(self, text: str) -> tuple[str, ...]:
        words = words_of(renamed(text, self.aliases))
        if self.signed:
            return words
        return tuple(part for part in re.findall(r"\w+", " ".join(words)) if part != "a")

    def _runs(self, text: str) -> list[range]:
        runs: list[range] = []
        for n, word in enumerate(self._words(text)):
            if word in self.slots:
                joins = runs and runs[-1].stop == n and word not in PREPOSITIONS
                runs.append(range(runs.pop().start if joins else n, n + 1))
        return runs

    def _cues(self, text: str) -> list[list[str]]:
        pattern = ("^", *self.pattern(text))
        rows = [[*pattern, *self._pairs(text)]]
        for n, run in enumerate(self._runs(text)[:PHRASES]):
            rows.append([f"@{n}", f"@{n} {pattern[1]}", f"{pattern[run.start]} @"])
        return [list(dict.fromkeys(row)) for row in rows]


def find_slots(instructions: Iterable[str]) -> dict[str, int]:
    """Each word that takes another's place in otherwise equal instructions, and its slot."""
    texts = sorted({words_of(text) for text in instructions})
    slots = DisjointSet(word for words in texts for word in words)
    for _ in range(2):  # Once "red" and "blue" are one, "red cube" and "blue ball" differ by one.
        gaps: dict[tuple[tuple[str, ...], ...], str] = {}
        for words in [tuple(slots[word] for word in words) for words in texts]:
            for n, word in enumerate(words if len(words) > 1 else ()):
                slots.merge(word, gaps.setdefault((words[:n], words[n + 1 :]), word))
    found = sorted(sorted(slot) for slot in slots.subsets() if len(slot) > 1)
    return {word: number for number, slot in enumerate(found) for word in slot}
