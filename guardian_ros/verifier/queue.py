"""Work for the judge, and who goes first. A verdict that is awaited comes before all else."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from guardian_ros.core.question import Question
from guardian_ros.core.stop import Stop
from guardian_ros.core.verdict import Fault, Judgement
from guardian_ros.judges.base import Judge


@dataclass(eq=False)
class Job:
    """One question for the judge. Whoever runs it sets `latest`.

    Attributes:
        owner: What it is for. Jobs with one owner share their start frames.
        prepare: Only read the start frames.
        work: What to do in place of asking the question, such as a look at a running attempt.
        lead_up: The question with more frames, to ask if the judge finds the result covered.
        awaited: False for work done in advance.
        judge: The one in use when it was queued, for whom its question was put together.
    """

    question: Question
    owner: object
    prepare: bool = False
    work: Callable[[Stop], None] | None = None
    lead_up: Question | None = None
    awaited: bool = False
    stop: Stop = field(default_factory=Stop)
    latest: Judgement | None = None
    done: bool = False
    judge: Judge = field(init=False)

    def answers(self) -> Iterator[Judgement]:
        for found in self.judge.stream(self.question, self.stop):
            if found.fault == Fault.COVERED and self.lead_up:
                yield from self.judge.stream(self.lead_up, self.stop)
                return
            yield found


class JudgeQueue:
    """The queue of a judge that runs one job at a time. Setting a job's stop withdraws it.

    The oldest job goes first, unless the last awaited one was stopped before it had an outcome.
    Then the newest does: a judge that has fallen behind would otherwise begin every job too near
    its deadline, and finish none.
    """

    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.running: Job | None = None
        self._queue: list[Job] = []
        self._behind = False

    def __len__(self) -> int:
        return sum(not job.stop.is_set() for job in self._queue)

    def add(self, job: Job) -> Job:
        job.judge = self.judge
        self._queue.append(job)
        return job

    def needs(self, judge: Judge) -> bool:
        return any(job and job.judge is judge for job in (self.running, *self._queue))

    def take(self) -> Job | None:
        """Start the next job, if there is one."""
        self.running = self._next()
        if self.running:
            self._queue.remove(self.running)
        return self.running

    def finish(self) -> None:
        if job := self.running:
            job.done = True
            if job.awaited:
                self._behind = job.stop.is_set() and job.latest is None
        self.running = None

    def preempt(self) -> None:
        """Stop the running job if all that it has left to do matters less than the next one."""
        running, following = self.running, self._next()
        if not (running and following and following.awaited):
            return
        if running.awaited:
            only_reasoning_left = running.latest is not None and not running.latest.provisional
            if only_reasoning_left:
                running.stop.set()
        elif not (running.prepare and running.owner is following.owner):
            running.stop.set()

    def _next(self) -> Job | None:
        self._queue = [job for job in self._queue if not job.stop.is_set()]
        in_turn = reversed(self._queue) if self._behind else self._queue
        return min(in_turn, key=lambda job: not job.awaited, default=None)
