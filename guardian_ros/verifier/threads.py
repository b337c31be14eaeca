"""A judge, the verifier's rules and their threads: the node without ROS.

with LiveVerifier(settings, judge) as live:
    live.add_frame("front", Encoded.of(pixels))  # From any thread, as frames arrive.
    live.started(Request("try-1", "grasp the cup"))
    ...
    live.verify("try-1", reply=print)
"""

from __future__ import annotations

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Final, TypeVar

from guardian_ros.core.errors import Undecided
from guardian_ros.core.request import PendingRequest, Receipt, Reply, Request
from guardian_ros.core.settings import Camera, Settings, SignalSource
from guardian_ros.core.stop import Stop, deadline
from guardian_ros.core.verdict import Fault
from guardian_ros.judges.base import Judge
from guardian_ros.judges.watch.watch import CANNOT_WATCH
from guardian_ros.sensing.buffer import Health
from guardian_ros.sensing.signals.messages import Reading
from guardian_ros.sensing.stamps import Encoded, Moment
from guardian_ros.verifier.checks import Check
from guardian_ros.verifier.events import Events
from guardian_ros.verifier.queue import Job
from guardian_ros.verifier.verifier import Verifier

T = TypeVar("T")

_log = logging.getLogger(__name__)
_TICK_S: Final = 0.02
_JOIN_S: Final = 1.0


class LiveVerifier:
    """Runs a `Verifier`. Its methods are thread-safe and return at once.

    One thread judges, one decodes and one keeps the deadlines, so a judge that hangs delays no
    reply. Callbacks come from any of them with a lock held: they must not block or call back in.

    Args:
        judge: It stays the caller's to close, once `close` has returned True.
        events: Where listeners hear of each attempt's states and verdicts.
        clock: The time of the frames' stamps, in nanoseconds.
    """

    def __init__(
        self,
        settings: Settings,
        judge: Judge,
        events: Events | None = None,
        clock: Callable[[], int] = time.time_ns,
    ) -> None:
        self.events = events or Events()
        self._verifier = Verifier(settings, self._offload, judge, self.events)
        self.settings = settings
        self._clock = clock
        self._lock = threading.Condition()
        self._wake = threading.Event()
        self.closed = False
        self._model = threading.Lock()
        self._idle_job = Stop()
        self._decoder = ThreadPoolExecutor(1, "guardian-decode")
        self._threads = [
            threading.Thread(target=self._keep_time, name="guardian-time", daemon=True),
            threading.Thread(target=self._work, name="guardian-judge", daemon=True),
        ]
        for thread in self._threads:
            thread.start()
        self._say_if_unwatched()

    @property
    def judge(self) -> Judge:
        return self._verifier.jobs.judge

    @contextlib.contextmanager
    def _locked(self) -> Iterator[tuple[Verifier, Moment]]:
        """The verifier and the time. What the block changes is acted on when it ends."""
        with self._lock:
            now = Moment(self._clock(), time.monotonic())
            self._verifier.catch_up(now)
            yield self._verifier, now
            self._verifier.tick(now)
            if self._verifier.busy:
                self._idle_job.set()
            if self._verifier.jobs.running is None and len(self._verifier.jobs):
                self._lock.notify()

    def add_frame(self, camera: str, image: Encoded, stamp: int | None = None) -> None:
        """Take in a frame. With no `stamp`, it was taken just now."""
        with self._locked() as (verifier, now):
            verifier.cameras[camera].add(image, now.ros if stamp is None else stamp, now)

    def add_readings(self, signal: str, readings: Iterable[Reading]) -> None:
        """Take in a signal's messages: each one's channels, values and stamp, or 0 for just now."""
        with self._locked() as (verifier, now):
            for reading in readings:
                verifier.signals[signal].add(reading, now)

    def reject(self, source: Camera | SignalSource, problem: Undecided) -> None:
        with self._locked() as (verifier, _):
            verifier.buffers[source].reject(problem)

    def set_mismatch(self, source: Camera | SignalSource, mismatch: Undecided | None) -> None:
        """Say why no publisher can reach this input's subscription, or that one can."""
        with self._locked() as (verifier, _):
            verifier.buffers[source].mismatch = mismatch

    def health(self) -> tuple[dict[str, int], list[Health]]:
        """How much work there is, and each input's health."""
        with self._locked() as (verifier, now):
            jobs = len(verifier.jobs) + (verifier.jobs.running is not None)
            age_s = self.settings.max_frame_age_s
            inputs = [buffer.health(now, age_s) for buffer in verifier.buffers.values()]
            return {"open_attempts": verifier.open_attempts, "jobs": jobs}, inputs

    def newest_frames(self) -> dict[str, Encoded]:
        """Of each camera that is well."""
        with self._locked() as (verifier, now):
            age_s = self.settings.max_frame_age_s
            well = (b for b in verifier.cameras.values() if not b.health(now, age_s).fault)
            return {buffer.source.name: buffer.newest.value for buffer in well if buffer.newest}

    def started(self, request: Request, stamp: int = 0) -> None:
        with self._locked() as (verifier, now):
            verifier.started(request, stamp, now)

    def begin(self, request: Request, reply: Callable[[Receipt], object]) -> None:
        with self._locked() as (verifier, now):
            verifier.begin(request, reply, now)

    def finished(self, attempt_id: str, stamp: int = 0) -> None:
        with self._locked() as (verifier, now):
            verifier.finished(attempt_id, stamp, now)

    def aborted(self, attempt_id: str) -> None:
        with self._locked() as (verifier, now):
            verifier.aborted(attempt_id, now)

    def verify(
        self, attempt_id: str, reply: Reply, timeout_s: float = 0.0
    ) -> PendingRequest | None:
        with self._locked() as (verifier, now):
            return verifier.verify(attempt_id, timeout_s, reply, now)

    def verify_plan(self, request: Request, reply: Reply, timeout_s: float = 0.0) -> None:
        with self._locked() as (verifier, now):
            verifier.verify_plan(request, timeout_s, reply, now)

    def check(self, check: Check[T], reply: Callable[[T], object], timeout_s: float = 0.0) -> None:
        with self._locked() as (verifier, now):
            verifier.check(check, timeout_s, reply, now)

    def cancel(self, asker: PendingRequest) -> None:
        with self._locked() as (verifier, now):
            verifier.cancel(asker, now)

    def interrupt(self, fault: str, message: str) -> None:
        with self._locked() as (verifier, now):
            verifier.interrupt(fault, message, now)

    def change_judge(self, judge: Judge) -> Judge | None:
        """Give `judge` every question from now on. Open attempts and retry counts stay.

        Unlike the other methods, it blocks until the old judge has answered what it was asked.

        Returns:
            The old judge, for the caller to close; None if it is still busy after `timeout_s`.
        """
        with self._locked() as (verifier, now):
            jobs, until = verifier.jobs, now.steady + self.settings.timeout_s
            old, jobs.judge = jobs.judge, judge
            self._idle_job.set()
        self._say_if_unwatched()
        while time.monotonic() < until:
            if self._model.acquire(timeout=_TICK_S):
                self._model.release()
                with self._lock:
                    if not jobs.needs(old):
                        return old
                time.sleep(_TICK_S)
        return None

    def when_idle(self, work: Callable[[Stop], T]) -> T:
        """Run `work`, which uses the judge, on this thread while no attempt needs the judge.

        It is stopped when one does, and started again afterwards. One thread at a time may call.

        Raises:
            Undecided: From `work`, or the verifier was closed.
        """
        while not self.closed:
            with self._lock:
                idle = not (self._verifier.busy or self.closed)
                self._idle_job = idle_job = Stop()
            try:
                if idle:
                    with (
                        self._model,
                        deadline(self.settings.timeout_s) as stop,
                        idle_job.interrupting(stop.set),
                    ):
                        result = work(stop)
                    idle_job.check()
                    return result
            except Undecided:
                if not idle_job.is_set():
                    raise
            time.sleep(_TICK_S)
        raise Undecided(Fault.INACTIVE, "The verifier is shutting down.")

    def close(self) -> bool:
        """Answer every request and stop. Returns False if the judge has not let go of its job."""
        with self._locked() as (verifier, now):
            verifier.interrupt(Fault.INACTIVE, "The verifier is shutting down.", now)
            for buffer in verifier.buffers.values():
                buffer.clear()
            self.closed = True
            self._idle_job.set()
            self._lock.notify()
        self._wake.set()
        for thread in self._threads:
            thread.join(_JOIN_S)
        self._decoder.shutdown(wait=False, cancel_futures=True)
        if any(thread.is_alive() for thread in self._threads):
            return False
        if free := self._model.acquire(timeout=_JOIN_S):
            self._model.release()
        return free

    def __enter__(self) -> LiveVerifier:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _say_if_unwatched(self) -> None:
        if self.settings.watch_hz and self.judge.watcher is None:
            _log.info("%s", CANNOT_WATCH)

    def _offload(self, work: Callable[[], T]) -> Future[T]:
        def guarded() -> T:
            try:
                return work()
            except Undecided:
                raise
            except Exception as error:  # Such as a missing OpenCV, or too little memory.
                raise Undecided(Fault.BAD_IMAGE, f"{type(error).__name__}: {error}") from error

        future = self._decoder.submit(guarded)
        future.add_done_callback(lambda _: self._wake.set())
        return future

    def _tick(self) -> None:
        try:
            with self._locked():
                pass
        except Exception:  # Such as from the caller's clock. Deadlines must go on.
            _log.exception("The verifier could not keep time")

    def _keep_time(self) -> None:
        while not self.closed:
            self._wake.clear()
            self._tick()
            self._wake.wait(_TICK_S)

    def _work(self) -> None:
        while job := self._next_job():
            try:
                with self._model:
                    self._run(job)
            except Undecided:
                pass  # It was work done ahead. The verdict will meet the same fault, if it lasts.
            except Exception:  # Without this thread, every later verdict would time out.
                _log.exception("The judge could not do a job")
            with self._lock:
                self._verifier.jobs.finish()
            self._tick()

    def _next_job(self) -> Job | None:
        with self._lock:
            while not self.closed:
                if job := self._verifier.jobs.take():
                    return job
                self._lock.wait()
        return None

    def _run(self, job: Job) -> None:
        if job.work:
            job.work(job.stop)
        elif job.prepare:
            job.judge.prepare(job.question, job.stop)
        else:
            for judgement in job.answers():
                if job.stop.is_set():
                    break
                with self._locked():
                    job.latest = judgement
