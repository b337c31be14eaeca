"""What earlier attempts mean for the next: the counts, where a retry began, and what passed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Final

from guardian_ros.core.pixels import unchanged
from guardian_ros.core.recovery import Advised, Recovery, spelling
from guardian_ros.core.request import Report, Request
from guardian_ros.core.settings import Settings
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import Advice, Judgement, Kind
from guardian_ros.verifier.passed import PassedSteps

RETRY_WITHIN_S: Final = 300.0
"""A step that is repeated any later than this after its failure has a start of its own."""

IDLE_S: Final = 3600.0
"""After this long with no verdict, the jobs that have no `episode_id` are over."""

MAX_FAILED: Final = 8
"""How many episodes' failed tries keep their frames: the newest."""

RETRY_OF: Final = "retry_of"
"""The key in a verdict's `details` that names the try whose start it was judged against."""

_SECOND_LOOK = "It passed at look {}, and the false-pass rate is promised for one look only. {}"


@dataclass(frozen=True)
class FailedTry:
    """A step that is to be tried again.

    Attributes:
        first: The id of its first try.
        views: Each has the first try's start, and the latest try's end.
        stamps: Of those starts, by camera.
        at: When it failed, in steady seconds.
        vouched: Whether the planner named its episode, and no other has used the scene since.
        damage: Whether it spoilt something. Then a new plan does not make its repeat a first try.
    """

    request: Request
    first: str
    views: Mapping[str, View]
    stamps: Mapping[str, int]
    at: float
    vouched: bool
    damage: bool

    def restarted(self, own: tuple[View, ...]) -> tuple[View, ...]:
        """A retry's views with the first try's starts, unless they may be of another job."""
        pairs = {
            view.name: (first.start, first.end, view.start)
            for view in own
            if (first := self.views.get(view.name)) and first.start.shape == view.start.shape
        }
        if not self.vouched and not all(
            left is not None and unchanged(left, found) for _, left, found in pairs.values()
        ):
            return own
        return tuple(
            View(v.name, pairs[v.name][0], v.end, v.moving) if v.name in pairs else v for v in own
        )

    def stamps_in(self, views: tuple[View, ...]) -> dict[str, int]:
        """The stamp of each of these views that begins with the first try's start."""
        return {
            view.name: self.stamps.get(view.name, 0)
            for view in views
            if view.name in self.views and view.start is self.views[view.name].start
        }


class Ledger:
    """The node and the Python API both keep one. Times are steady seconds. Not thread-safe."""

    def __init__(self, settings: Settings) -> None:
        self.passed = PassedSteps()
        self._recovery = Recovery(settings)
        self._failed: dict[str, FailedTry] = {}
        self._counted_at = -float("inf")

    def begin(self, request: Request, now: float) -> FailedTry | None:
        """Note that an attempt begins. Returns the failure that it repeats, if it does."""
        self.expire(now)
        if now - self._counted_at > IDLE_S:
            self._recovery.end_unnamed()
        self._come_between(request)
        return self._failed.get(request.episode_id) if request.kind is Kind.SUBTASK else None

    def advice(self, request: Request, judgement: Judgement, *, lost: bool = False) -> Advised:
        """What `count` would record. An attempt is `lost` if no new end frames can decide it."""
        advised = self._recovery.peek(judgement, *request.subject)
        # Nobody can know whether the step worked, or may be done twice.
        hopeless = lost and not judgement.conclusive
        return replace(advised, advice=Advice.ABORT) if hopeless else advised

    def count(
        self, request: Request, report: Report, now: float, *, rechecks: bool, latest: bool = True
    ) -> None:
        """Take in a final verdict.

        Args:
            rechecks: Whether the judge could use the frames of a step that passed.
            latest: False if another attempt began after its end.
        """
        verdict, episode = report.verdict, request.episode_id
        self._recovery.advise(verdict, *request.subject)
        self._counted_at = now
        self._come_between(request)
        if request.kind is Kind.PLAN:
            return
        if verdict.passed and episode:
            self.passed.add(request, report.timeline.views if rechecks else ())
        again = verdict.advice is Advice.RETRY or verdict.damage
        views = report.timeline.judged().views if again else ()
        if views or (verdict.conclusive and not again):
            self._failed.pop(episode, None)
        if views and latest:
            first = verdict.details.get(RETRY_OF, request.attempt_id)
            stamps = dict(zip(verdict.views, report.start_stamps, strict=False))
            named = {view.name: view for view in views}
            self._failed[episode] = FailedTry(
                request, first, named, stamps, now, bool(episode), verdict.damage
            )
            self._failed = dict(list(self._failed.items())[-MAX_FAILED:])

    def expire(self, now: float) -> None:
        self._failed = {k: f for k, f in self._failed.items() if now - f.at <= RETRY_WITHIN_S}

    def forget_starts(self) -> None:
        self._failed = {}

    def _come_between(self, request: Request) -> None:
        for episode, failed in list(self._failed.items()):
            if episode != request.episode_id:
                self._failed[episode] = replace(failed, vouched=False)
            elif failed.damage and request.kind is Kind.PLAN:
                continue
            elif _step(failed.request) != _step(request):
                del self._failed[episode]


def after_looks(judgement: Judgement, unsure_looks: int) -> Judgement:
    """A PASS that follows `unsure` has had several chances, and says so."""
    if not (judgement.passed and unsure_looks):
        return judgement
    note = _SECOND_LOOK.format(unsure_looks + 1, judgement.reasoning).strip()
    return replace(judgement, calibrated=False, reasoning=note)


def _step(request: Request) -> tuple[Kind, str, str]:
    return request.kind, spelling(request.task), spelling(request.subtask)
