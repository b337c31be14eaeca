"""Put many questions to a judge: cached, each with a deadline, several at once for a server."""

import collections
import contextlib
import hashlib
import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop, deadline
from guardian_ros.core.verdict import Fault
from guardian_ros.evaluate.cache import AnswerCache, TimedJudgement, code_digest
from guardian_ros.judges.base import Judge
from guardian_ros.judges.screening import screen, shown_to

T = TypeVar("T")
R = TypeVar("R")

_log = logging.getLogger(__name__)


class Asker:
    """Asks `judge`, for one run.

    Args:
        concurrency: Episodes in flight at once, for a remote judge.
        fresh: Ask again even when there is a cached answer.

    Attributes:
        calls: How many answers came from the judge itself, and not from the cache.
        faults: How many answers were UNKNOWN, by fault.
    """

    def __init__(
        self,
        judge: Judge,
        cache: AnswerCache,
        timeout_s: float,
        concurrency: int = 1,
        fresh: bool = False,
    ) -> None:
        self.judge = judge
        self.workers = concurrency if judge.remote else 1
        self.calls = 0
        self.faults: collections.Counter[str] = collections.Counter()
        self._code = code_digest(judge)
        self._cache, self._timeout_s, self._fresh = cache, timeout_s, fresh
        self._lock = threading.Lock()
        self._cancelled = Stop()

    def ask(
        self,
        question: Question,
        *,
        judge: Judge | None = None,
        explain: bool = False,
        call: int = 0,
    ) -> TimedJudgement:
        """The answer of `judge`, or of our own. Each `call` number is a separate call."""
        judge = judge or self.judge
        question = shown_to(judge, question)
        key = hashlib.sha256(
            f"{self._code} {judge.fingerprint} {call} {question.digest()}".encode()
        )
        answer = None if self._fresh else self._cache.get(key.hexdigest())
        if answer is None or (explain and not answer.explained):
            answer = self._call(judge, question, explain)
            # A timeout or a server's error says nothing about the next try.
            if answer.judgement.fault in ("", Fault.INVALID_ANSWER):
                self._cache.put(key.hexdigest(), answer)
        with self._lock:
            self.calls += not answer.cached
            if fault := answer.judgement.fault:
                self.faults[fault] += 1
                # A dead server should show early.
                if self.faults[fault] in (1, 10, 100, 1000) and fault != Fault.CANCELLED:
                    count, words = self.faults[fault], answer.judgement.reasoning
                    _log.warning("UNKNOWN (%s), %d so far: %s", fault, count, words)
        return answer

    def ask_as_node(
        self, question: Question, settings: Settings, *, explain: bool = False
    ) -> TimedJudgement:
        """`ask`, unless the node would answer without its judge."""
        began = time.perf_counter()
        question, found = screen(question, settings, self.judge)
        if found is None:
            return self.ask(question, explain=explain)
        if found.fault:
            with self._lock:
                self.faults[found.fault] += 1
        return TimedJudgement(found, time.perf_counter() - began, True)

    def _call(self, judge: Judge, question: Question, explain: bool) -> TimedJudgement:
        began = time.perf_counter()
        with (
            deadline(self._timeout_s) as stop,
            self._cancelled.interrupting(stop.set),
            contextlib.closing(judge.stream(question, stop)) as stream,
        ):
            judgement = next(stream)
            outcome_s = time.perf_counter() - began
            if explain:
                *_, judgement = judgement, *stream
            return TimedJudgement(
                judgement.settled(), outcome_s, explained=explain and not stop.is_set()
            )

    def each(self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """`work(item)` for each item, in order, with only a few items in memory."""
        pending: collections.deque[Future[R]] = collections.deque()
        # Even one worker is a thread: the next frames load meanwhile, and Ctrl-C is prompt.
        pool = ThreadPoolExecutor(self.workers)
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) >= 2 * self.workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except BaseException:
            self._cancelled.set()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
