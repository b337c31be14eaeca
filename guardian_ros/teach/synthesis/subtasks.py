"""Failures made from successes, as in Guardian and I-FailSense.

Each keeps its parent's frames or their order reversed, and names its parent and its rule.
"""

import collections
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Final

from guardian_ros.core.question import MAX_TEXT_CHARS
from guardian_ros.core.verdict import OTHER
from guardian_ros.episodes import Episode
from guardian_ros.judges.head.vocabulary import Vocabulary, find_slots
from guardian_ros.judges.words import words_of
from guardian_ros.plans.effects import leaves_a_trace
from guardian_ros.teach.synthesis import wording

RULES: Final = ("swapped", "still", "repaired", "reversed", "opposite")

_DRAWS = 24  # Candidates looked at for each choice, so that time is linear in the episodes.


def child_of(parent: Episode, rule: str, number: int, **changes: object) -> Episode:
    # The parent's other keys describe what really happened, so they stay behind.
    kept = {key: parent.extra[key] for key in ("group", "task_family") if key in parent.extra}
    extra = kept | {"synthetic": rule, "parent": parent.id}
    fields = {"id": f"{parent.id}-{rule}-{number}", "success": False, "extra": extra} | changes
    return replace(parent, **fields)  # type: ignore[arg-type]


class Synthesizer:
    """Takes its other objects, places and instructions from `episodes`, and from nowhere else."""

    def __init__(self, episodes: Sequence[Episode], seed: int = 0) -> None:
        recorded = [e for e in episodes if not e.plan and not e.synthetic]
        self._seed = seed
        self._vocabulary = Vocabulary(find_slots(e.instruction for e in recorded))
        pools: dict[object, dict[str, None]] = collections.defaultdict(dict)
        self._done: dict[tuple[str, str], set[tuple[str, ...]]] = collections.defaultdict(set)
        for e in recorded:
            pattern = self._vocabulary.pattern(e.instruction)
            for key in ((e.source, pattern), (e.source, _family(e)), e.source):
                pools[key][e.instruction] = None
            pools[e.source, None] |= dict.fromkeys(wording.things_in(e.instruction))
            if e.success and e.group:
                self._done[e.source, e.group].add(words_of(e.instruction))
        self._pools = {key: list(pool) for key, pool in pools.items()}

    def children(self, parent: Episode, most: int) -> list[Episode]:
        """At most `most` episodes, from different rules where it can. A failure has none."""
        if not parent.success or parent.plan or parent.synthetic:
            return []
        rng = random.Random(f"{self._seed} {parent.source} {parent.id}")
        rules = [self._swapped, self._repaired, self._still, self._reversed]
        streams = [list(rule(parent, rng)) for rule in rng.sample(rules, len(rules))]
        ranked = sorted((n, k) for k, stream in enumerate(streams) for n in range(len(stream)))
        return [streams[k][n] for n, k in ranked[:most]]

    def _draw(self, key: object, rng: random.Random) -> list[str]:
        pool = self._pools.get(key, [])
        return rng.sample(pool, min(len(pool), _DRAWS))

    def _swapped(self, parent: Episode, rng: random.Random) -> Iterator[Episode]:
        """The same action, on another object or with another target or preposition."""
        text, said = parent.instruction, words_of(parent.instruction)
        twins = self._draw((parent.source, self._vocabulary.pattern(text)), rng)
        twins.sort(key=lambda twin: len({*words_of(twin)} - {*said}))
        reworded = list(wording.rewordings(text, self._draw((parent.source, None), rng)[:3]))
        # What another step did in this scene may still be so in these frames.
        done = self._done.get((parent.source, parent.group), set())
        found: dict[bool, str] = {}
        for other in (*twins, *rng.sample(reworded, len(reworded))):
            fits = len(other) <= MAX_TEXT_CHARS and words_of(other) not in done
            if fits and not wording.may_hold(other, text):
                found.setdefault(wording.differs_in_place(other, text), other)
        for number, (place, other) in enumerate(rng.sample(sorted(found.items()), len(found))):
            category = "wrong_state_or_placement" if place else "wrong_object"
            yield _mislabelled(parent, "swapped", number, other, category)

    def _repaired(self, parent: Episode, rng: random.Random) -> Iterator[Episode]:
        """Another kind of instruction: first from the same task family, then from any."""
        text, pattern = parent.instruction, self._vocabulary.pattern
        used = {pattern(text)}
        for key in ((parent.source, _family(parent)), parent.source, parent.source):
            # Each pattern has one chance, or an instruction with no object would seldom be drawn.
            others = {pattern(other): other for other in self._draw(key, rng)}
            for shape, other in rng.sample(sorted(others.items()), len(others)):
                if shape not in used and not wording.may_hold(other, text):
                    yield _mislabelled(parent, "repaired", len(used) - 1, other, OTHER)
                    used.add(shape)
                    break

    def _still(self, parent: Episode, rng: random.Random) -> Iterator[Episode]:
        if leaves_a_trace(parent.instruction):
            still = parent.with_timeline(parent.timeline.judged(read=False).frozen())
            why = "The end looks the same as the start, so nothing was done. The subtask failed."
            yield child_of(still, "still", 0, category="no_progress", reasoning=why)

    def _reversed(self, parent: Episode, rng: random.Random) -> Iterator[Episode]:
        """Played backwards, a success fails its own instruction and may meet the opposite one."""
        backwards = parent.with_timeline(parent.timeline.judged(read=False).reversed())
        if wording.is_one_way(parent.instruction):
            why = "What was asked held at the start, and was undone. The subtask failed."
            yield child_of(backwards, "reversed", 0, category=OTHER, reasoning=why)
        if opposite := wording.reverse_of(parent.instruction)[:MAX_TEXT_CHARS]:
            why = f"The robot did '{opposite}'. The subtask succeeded."
            changes = {"instruction": opposite, "task": "", "success": True, "category": ""}
            yield child_of(backwards, "opposite", 0, reasoning=why, **changes)


def synthesize(episodes: Sequence[Episode], most: int, seed: int = 0) -> list[Episode]:
    """New episodes from each success that has no synthetic child among `episodes` yet."""
    synthesizer = Synthesizer(episodes, seed)
    served = {(e.source, str(e.extra.get("parent"))) for e in episodes if e.synthetic}
    parents = (e for e in episodes if (e.source, e.id) not in served)
    return [child for parent in parents for child in synthesizer.children(parent, most)]


def _family(episode: Episode) -> str:
    return str(episode.extra.get("task_family") or episode.task)


def _mislabelled(parent: Episode, rule: str, number: int, other: str, category: str) -> Episode:
    why = f"The robot did '{parent.instruction}', and not '{other}'. The subtask failed."
    # A task that repeats the true instruction would give the failure away by the text alone.
    task = other if words_of(parent.task) == words_of(parent.instruction) else parent.task
    changes = {"instruction": other, "task": task, "category": category, "reasoning": why}
    return child_of(parent, rule, number, **changes)
