"""An attempt's start frames, as they are chosen, decoded and, if the planner waits, checked."""

from concurrent.futures import Future
from functools import partial
from typing import Final

from guardian_ros.core.errors import Undecided
from guardian_ros.core.question import Question
from guardian_ros.core.request import Request
from guardian_ros.core.timeline import View
from guardian_ros.sensing.readiness import Earlier, Readiness, earlier_frames, readiness_of
from guardian_ros.sensing.selection import StartSelector
from guardian_ros.sensing.stamps import Moment
from guardian_ros.verifier.ledger import FailedTry
from guardian_ros.verifier.resources import Resources

PATIENCE_S: Final = 2.0
"""How long better start frames are waited for, from the first that could have been taken."""


class Beginning:
    """A start frame cannot be taken again once the robot has moved.

    So while the planner is `held`, a frame that is unfit or in doubt gives way to a later one. When
    the time is up, an unfit one is the selector's fault, and one that is only in doubt is taken.

    Attributes:
        question: With the start frames, once they are decoded. A retry's are its first try's.
    """

    def __init__(
        self,
        shared: Resources,
        request: Request,
        selector: StartSelector,
        failed: FailedTry | None,
        *,
        held: bool,
    ) -> None:
        self.question: Future[Question] | None = None
        self._shared, self._request, self._selector = shared, request, selector
        self._failed, self._held = failed, held
        self._check: Future[Readiness] | None = None
        self._until: float | None = None

    @property
    def settled(self) -> bool:
        return self._selector.settled and self._check is None

    def update(self, now: Moment) -> None:
        shared, selector = self._shared, self._selector
        selector.update(now)
        if self.question is None and selector.settled and not selector.fault:
            own = shared.offload(partial(shared.decoder.starts, selector.chosen))
            self.question = shared.offload(partial(_begun, self._request, own, self._failed))
            if self._held:
                earlier = earlier_frames(shared.cameras, selector.chosen)
                self._check = shared.offload(partial(_checked, shared, own, earlier))
        if self._check and self._check.done():
            checked, self._check = self._check, None
            error = checked.exception()
            if self._until is None:
                self._until = now.steady + min(PATIENCE_S, shared.settings.timeout_s / 4)
            if (error or checked.result().in_doubt) and now.steady < self._until:
                self.question = None
                selector.again()
            elif isinstance(error, Undecided):
                self.question, selector.fault = None, Undecided(error.fault, str(error))
            else:
                shared.decoder.usual |= checked.result().measures

    def lost(self, now: Moment) -> bool:
        """Whether the start frames are broken, or are missing though the cameras now work."""
        if self.question:
            return self.question.done() and self.question.exception() is not None
        age_s = self._shared.settings.max_frame_age_s
        return not any(buffer.health(now, age_s).fault for buffer in self._selector.lacking)


def _begun(request: Request, own: Future[tuple[View, ...]], failed: FailedTry | None) -> Question:
    """One thread does the offloaded work in order, so `own` is done."""
    return request.question(failed.restarted(own.result()) if failed else own.result())


def _checked(shared: Resources, own: Future[tuple[View, ...]], earlier: Earlier) -> Readiness:
    return readiness_of(own.result(), earlier, shared.settings, shared.decoder)
