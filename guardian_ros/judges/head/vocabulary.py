"""The words that a head knows, learned from one robot's instructions.

Words that stand in for each other, as in "grasp red cube" and "grasp blue cube", form a slot. What
is left when each is replaced by its slot is the instruction's pattern: "grasp #0 #1".
"""

from __future__ import annotations

import collections
import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from guardian_ros.judges.words import PREPOSITIONS, words_of

PHRASES: Final = 4
"""How many runs of slot words, such as "red cube", are looked for in one instruction."""

_MOST_CUES = 2000
_MOST_NOVELTY = 0.5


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
        tolerance: The share of an instruction's words and pairs that may be new. It is 0 unless
            the taught instructions were often new to each other.
    """

    slots: Mapping[str, int]
    cues: Sequence[str] = ()
    known: Sequence[str] = ()
    tolerance: float = 0.0

    @classmethod
    def learn(cls, instructions: Sequence[str], groups: Sequence[str]) -> Vocabulary:
        """`groups` names each instruction's scene."""
        bare = cls(find_slots(instructions))
        cues = collections.Counter(c for t in instructions for row in bare._cues(t) for c in row)
        homes = collections.defaultdict(set)
        for text, group in zip(instructions, groups, strict=True):
            for unit in bare._units(text):
                homes[unit].add(group)
        novelty = [np.mean([len(homes[u]) == 1 for u in bare._units(t)]) for t in instructions]
        tolerance = min(float(np.quantile(novelty, 0.95, method="lower")), _MOST_NOVELTY)
        common = sorted(cue for cue, count in cues.most_common(_MOST_CUES) if count > 1)
        return cls(bare.slots, common or ["^"], sorted(homes), tolerance)

    def pattern(self, text: str) -> tuple[str, ...]:
        return tuple(f"#{self.slots[w]}" if w in self.slots else w for w in words_of(text))

    def phrases(self, text: str) -> list[Phrase]:
        words = words_of(text)
        return [
            Phrase(words[run.start : run.stop], bool({*words[: run.start + 1]} & PREPOSITIONS))
            for run in self._runs(text)
        ]

    def encode(self, text: str) -> NDArray[np.float32]:
        """Shape (1 + PHRASES, cues): the pattern, then where in it each phrase stands."""
        encoded = np.zeros((1 + PHRASES, len(self.cues)), np.float32)
        for row, cues in zip(encoded, self._cues(text), strict=False):
            columns = [self._columns[cue] for cue in cues if cue in self._columns]
            row[columns] = max(1, len(columns)) ** -0.5
        return encoded

    def novelty(self, text: str) -> str:
        """Why `text` is unlike what was taught; empty if it is not."""
        units = self._units(text)
        new = [unit for unit in units if unit not in self._known]
        if len(new) <= self.tolerance * len(units):
            return ""
        words = ", ".join(f"'{word}'" for word in dict.fromkeys(words_of(text)) if word in new)
        return f"It was never taught {words or 'these words in this order'}."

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

    def _units(self, text: str) -> list[str]:
        return [*words_of(text), *self._pairs(text)]

    def _runs(self, text: str) -> list[range]:
        runs: list[range] = []
        for n, word in enumerate(words_of(text)):
            if word in self.slots:
                joins = runs and runs[-1].stop == n and word not in PREPOSITIONS
                runs.append(range(runs.pop().start if joins else n, n + 1))
        return runs[:PHRASES]

    def _cues(self, text: str) -> list[list[str]]:
        pattern = ("^", *self.pattern(text))
        rows = [[*pattern, *self._pairs(text)]]
        for n, run in enumerate(self._runs(text)):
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
