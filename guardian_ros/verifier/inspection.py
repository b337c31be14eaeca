"""One check's way from the live cameras to its answer."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Generic, TypeVar

from guardian_ros.core.errors import Undecided
from guardian_ros.core.question import Question
from guardian_ros.core.stop import Stop
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import Fault
from guardian_ros.sensing.selection import StartSelector
from guardian_ros.sensing.stamps import Moment
from guardian_ros.verifier.checks import Check
from guardian_ros.verifier.events import tell
from guardian_ros.verifier.queue import Job
from guardian_ros.verifier.resources import Resources

A = TypeVar("A")

_ANY = Question("", "check the scene")  # A job needs one, though its `work` does not ask it.


class Inspection(Generic[A]):
    """Nothing here blocks, and `reply` is called once.

    Args:
        deadline: In steady seconds.
    """

    def __init__(
        self,
        shared: Resources,
        check: Check[A],
        reply: Callable[[A], object],
        selector: StartSelector,
        deadline: float,
    ) -> None:
        self._shared, self._check, self._reply = shared, check, reply
        self._selector, self._deadline = selector, deadline
        self._scene: Future[tuple[View, ...]] | None = None
        self._job: Job | None = None
        self._answer: Future[A] = Future()

    def advance(self, now: Moment) -> bool:
        """Take the next step. Returns whether it has been answered."""
        try:
            self._work_on(now)
            if self._answer.done():
                tell(self._reply, self._answer.result())
                return True
            if now.steady >= self._deadline:
                raise Undecided(Fault.TIMEOUT, "The judge did not answer in time.")
        except Undecided as error:
            self.fail(error)
            return True
        return False

    def fail(self, why: Undecided) -> None:
        if self._job:
            self._job.stop.set()
        tell(self._reply, self._check.failed(why))

    def _work_on(self, now: Moment) -> None:
        shared, selector = self._shared, self._selector
        selector.update(now)
        if selector.fault:
            raise Undecided(selector.fault.fault, str(selector.fault))
        if self._scene is None and selector.settled:
            self._scene = shared.offload(partial(shared.decoder.starts, selector.chosen))
        if self._job is None and self._scene and self._scene.done():
            work = partial(self._ask, self._scene.result())
            self._job = shared.jobs.add(Job(_ANY, object(), work=work, awaited=True))

    def _ask(self, scene: tuple[View, ...], stop: Stop) -> None:
        """On the judge's thread."""
        assert self._job is not None
        try:
            answer = self._check.answer(self._job.judge, scene, self._shared.settings, stop)
        except Exception as error:
            answer = self._check.failed(error)
        self._answer.set_result(answer)
