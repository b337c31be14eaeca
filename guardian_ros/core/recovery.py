"""The recovery rule: what a planner should do after each judgement."""

from dataclasses import dataclass, field
from typing import Final

from cachetools import LRUCache

from guardian_ros.core.category import as_category
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Advice, Fault, Judgement, Kind, Outcome

MAX_COUNTS: Final = 4096
"""How many jobs, and how many failing steps of one, are remembered. The least recent go first."""

PASSES_AFTER_JOB: Final = 10
"""After this many passes in a row, the failures of jobs with no `episode_id` are in the past."""

_LASTING: Final = (Fault.NO_JUDGE, Fault.BAD_REQUEST, Fault.UNKNOWN_ATTEMPT, Fault.BAD_SIGNAL)

_Step = tuple[Kind, str]


@dataclass(frozen=True)
class Advised:
    """Advice, with the retries of the subtask and the replans of the episode, its own included."""

    advice: Advice
    retries_used: int = 0
    replans_used: int = 0


def uncounted(unknown: Judgement) -> Advised:
    """The advice on an UNKNOWN: to look again, unless the same request must get the same answer."""
    futile = unknown.untaught or unknown.fault in _LASTING
    return Advised(Advice.ABORT if futile else Advice.LOOK_AGAIN)


@dataclass
class _Counts:
    """One job's retries of each step, and the step behind each of its replans."""

    retries: dict[_Step, int] = field(default_factory=dict)
    replans: list[_Step] = field(default_factory=list)


class Recovery:
    """Counts the failures of each job. It is not thread-safe.

    A job is an episode or, with no `episode_id`, a task. Nothing says when such a job ends, so its
    replan is forgotten once the step that caused it has passed, and all its counts after an ABORT
    or `PASSES_AFTER_JOB` passes in a row.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._named: LRUCache[str, _Counts] = LRUCache(MAX_COUNTS)
        self._unnamed: LRUCache[str, _Counts] = LRUCache(MAX_COUNTS)
        self._passes = 0

    def peek(
        self,
        judgement: Judgement,
        episode_id: str,
        subtask: str = "",
        kind: Kind = Kind.SUBTASK,
        task: str = "",
    ) -> Advised:
        """What `advise` would say, counting nothing."""
        settings, jobs = self._settings, self._named if episode_id else self._unnamed
        counts = jobs.get(episode_id or spelling(task)) or _Counts()
        retries, replans = counts.retries.get((kind, spelling(subtask)), 0), len(counts.replans)
        if judgement.passed or not judgement.conclusive:
            advice = Advice.CONTINUE if judgement.passed else uncounted(judgement).advice
            return Advised(advice, retries, replans)
        # After `already_done` or `place_taken` the plan is out of step with the scene.
        stuck = kind is Kind.PLAN or judgement.outcome is Outcome.UNKNOWN
        names = {as_category(judgement.category), judgement.failure_kind} - {""}
        hopeless = stuck or judgement.damage or not names.isdisjoint(settings.replan_on)
        if settings.max_retries < 0:
            return Advised(Advice.REPLAN if hopeless else Advice.RETRY)
        if not hopeless and retries < settings.max_retries:
            return Advised(Advice.RETRY, retries + 1, replans)
        if replans < settings.max_replans:
            return Advised(Advice.REPLAN, retries, replans + 1)
        return Advised(Advice.ABORT, retries, replans)

    def advise(
        self,
        judgement: Judgement,
        episode_id: str,
        subtask: str = "",
        kind: Kind = Kind.SUBTASK,
        task: str = "",
    ) -> Advised:
        """Advise on a final judgement, and count it. Call this once for each attempt."""
        advised = self.peek(judgement, episode_id, subtask, kind, task)
        if not judgement.conclusive:
            return advised
        advice = advised.advice
        jobs, job = self._named if episode_id else self._unnamed, episode_id or spelling(task)
        counts, step = jobs.pop(job, None) or _Counts(), (kind, spelling(subtask))
        counts.retries.pop(step, None)
        if advice in (Advice.RETRY, Advice.ABORT) and advised.retries_used:
            counts.retries[step] = advised.retries_used
            if len(counts.retries) > MAX_COUNTS:
                del counts.retries[next(iter(counts.retries))]
        if advised.replans_used > len(counts.replans):
            counts.replans.append(step)
        if not episode_id:
            self._passes = self._passes + 1 if judgement.passed else 0
            if judgement.passed:
                counts.replans = [cause for cause in counts.replans if cause != step]
        if (counts.retries or counts.replans) and (episode_id or advice is not Advice.ABORT):
            jobs[job] = counts
        if self._passes >= PASSES_AFTER_JOB:
            self.end_unnamed()
        return advised

    def end_unnamed(self) -> None:
        """Forget the counts of every job that has no `episode_id`."""
        self._unnamed.clear()


def spelling(text: str) -> str:
    """What two texts share if they differ only in case, spacing or a full stop."""
    return " ".join(text.casefold().split()).rstrip(".")
