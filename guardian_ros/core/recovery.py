"""The recovery rule: what a planner should do after each judgement."""

from dataclasses import dataclass
from typing import Final, TypeVar

from cachetools import LRUCache

from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Advice, Judgement, Kind, Outcome

MAX_COUNTS: Final = 4096
"""How many episodes, and how many failing subtasks, are remembered. The least recent go first."""

K = TypeVar("K")


@dataclass(frozen=True)
class Advised:
    """Advice, with the retries of the subtask and the replans of the episode, its own included."""

    advice: Advice
    retries_used: int = 0
    replans_used: int = 0


class Recovery:
    """Counts failures of each subtask in each episode. It is not thread-safe."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._retries: LRUCache[tuple[str, str], int] = LRUCache(MAX_COUNTS)
        self._replans: LRUCache[str, int] = LRUCache(MAX_COUNTS)

    def peek(
        self, judgement: Judgement, episode_id: str, subtask: str = "", kind: Kind = Kind.SUBTASK
    ) -> Advised:
        """What `advise` would say, counting nothing."""
        settings = self._settings
        retries = self._retries.get(_key(episode_id, subtask), 0)
        replans = self._replans.get(episode_id, 0)
        if judgement.passed or not judgement.conclusive:
            advice = Advice.CONTINUE if judgement.passed else Advice.LOOK_AGAIN
            return Advised(advice, retries, replans)
        # After `already_done` the plan is out of step with the scene, and a retry would be too.
        stuck = kind is Kind.PLAN or judgement.outcome is Outcome.UNKNOWN
        hopeless = stuck or judgement.category in settings.replan_on
        if settings.max_retries < 0:
            return Advised(Advice.REPLAN if hopeless else Advice.RETRY)
        if not hopeless and retries < settings.max_retries:
            return Advised(Advice.RETRY, retries + 1, replans)
        if replans < settings.max_replans:
            return Advised(Advice.REPLAN, retries, replans + 1)
        return Advised(Advice.ABORT, retries, replans)

    def advise(
        self, judgement: Judgement, episode_id: str, subtask: str = "", kind: Kind = Kind.SUBTASK
    ) -> Advised:
        """Advise on a final judgement, and count it. Call this once for each attempt."""
        advised = self.peek(judgement, episode_id, subtask, kind)
        if advised.advice is Advice.LOOK_AGAIN:
            return advised
        retries = advised.retries_used if advised.advice in (Advice.RETRY, Advice.ABORT) else 0
        replans = advised.replans_used
        if advised.advice is Advice.ABORT and not episode_id:
            # Nothing else tells one unnamed episode from the next.
            retries = replans = 0
        _remember(self._retries, _key(episode_id, subtask), retries)
        _remember(self._replans, episode_id, replans)
        return advised


def _key(episode_id: str, subtask: str) -> tuple[str, str]:
    return episode_id, " ".join(subtask.casefold().split()).rstrip(".")


def _remember(counts: LRUCache[K, int], key: K, count: int) -> None:
    counts.pop(key, None)
    if count:
        counts[key] = count
