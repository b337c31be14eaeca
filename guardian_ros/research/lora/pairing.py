"""Successes and failures side by side, so that what they share cancels in a model's gradient."""

import collections
import random
from collections.abc import Sequence

from guardian_ros.episodes import Episode
from guardian_ros.judges.words import words_of

_DRAWS = 64  # Candidates looked at for each partner, so that time is linear in the episodes.


def paired(episodes: Sequence[Episode], rng: random.Random) -> list[tuple[int, int]]:
    """Indices that cover every episode, each beside a like one of the other outcome.

    The rarer outcome is repeated. Plans pair with plans, and where no episode has the other
    outcome, one with the same stands in.
    """
    words = [words_of(episode.instruction) for episode in episodes]
    pools: dict[tuple[bool, bool], list[int]] = collections.defaultdict(list)
    for n, episode in enumerate(episodes):
        pools[bool(episode.plan), bool(episode.success)].append(n)
    uses = [0] * len(episodes)

    def partner_of(n: int) -> int:
        plan, success = bool(episodes[n].plan), bool(episodes[n].success)
        pool = pools[plan, not success] or pools[plan, success]
        return max(
            rng.sample(pool, min(len(pool), _DRAWS)),
            key=lambda m: (words[m][:1] == words[n][:1], -uses[m], len({*words[m]} & {*words[n]})),
        )

    pairs = []
    for n in rng.sample(range(len(episodes)), len(episodes)):
        if not uses[n]:
            pairs.append((n, partner_of(n)))
            for member in pairs[-1]:
                uses[member] += 1
    rng.shuffle(pairs)  # The repeats come last otherwise.
    return pairs
