"""A control is a question with part of its evidence taken away or replaced.

Whatever a judge still scores on a control, it does not owe to that evidence.
"""

import collections
import contextlib
import random
from collections.abc import Iterable
from dataclasses import replace
from typing import Final

from guardian_ros.core.errors import InputError
from guardian_ros.core.question import Question
from guardian_ros.episodes import Episode
from guardian_ros.judges.words import words_of

OTHER_END: Final = "other_end"
OTHER_INSTRUCTION: Final = "other_instruction"
TITLES: Final = {OTHER_END: "Another episode's end", OTHER_INSTRUCTION: "Shuffled instructions"}
MOST_ASKED: Final = 100
"""How many of each source's successes, and of its failures, get those two controls."""

_KEPT_ENDS = 8
_KEPT_INSTRUCTIONS = 200


def start_twice(question: Question) -> Question:
    return question.with_timeline(question.timeline.frozen())


class Controls:
    """Borrows from `episodes`, and from the same source, since that is the hard case."""

    def __init__(self, episodes: Iterable[Episode], seed: int = 0) -> None:
        self._seed = seed
        self._asked: collections.Counter[object] = collections.Counter()
        self._ends: dict[object, list[Episode]] = collections.defaultdict(list)
        self._texts: dict[str, dict[object, tuple[str, str]]] = collections.defaultdict(dict)
        for e in episodes:
            if len(texts := self._texts[e.source]) < _KEPT_INSTRUCTIONS:
                texts.setdefault(" ".join(words_of(e.instruction)), (e.task, e.instruction))
            for ends in (self._ends[e.source, e.success], self._ends[e.success]):
                if len(ends) < _KEPT_ENDS:
                    ends.append(e)

    def borrowed(self, episode: Episode, question: Question) -> dict[str, Question]:
        """The controls of `TITLES` that can be made for this labelled subtask."""
        self._asked[episode.source, episode.success] += 1
        if self._asked[episode.source, episode.success] > MOST_ASKED:
            return {}
        made = {
            OTHER_END: self._with_other_end(episode, question),
            OTHER_INSTRUCTION: self.with_other_instruction(episode, question),
        }
        return {name: control for name, control in made.items() if control}

    def with_other_instruction(self, episode: Episode, question: Question) -> Question | None:
        """None when the source has only this instruction."""
        own = " ".join(words_of(episode.instruction))
        if not (others := [t for words, t in self._texts[episode.source].items() if words != own]):
            return None
        task, subtask = random.Random(f"{self._seed} {episode.id}").choice(others)
        return replace(question, task=task, subtask=subtask)

    def _with_other_end(self, episode: Episode, question: Question) -> Question | None:
        """The end is one of the other outcome, so a judge that looks should change its answer."""
        others = self._ends[episode.source, not episode.success] or self._ends[not episode.success]
        for other in random.Random(f"{self._seed} {episode.id}").sample(others, len(others)):
            with contextlib.suppress(InputError, OSError):  # The corpus reports what is unreadable.
                return question.with_timeline(question.timeline.ending_as(other.timeline.judged()))
        return None
