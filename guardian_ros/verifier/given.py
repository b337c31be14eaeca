"""The verifier for frames and signals that the caller brings. It works on the caller's thread."""

import threading
import time
import zlib
from dataclasses import dataclass, replace

import numpy as np

from guardian_ros.core.errors import Undecided
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.question import Question
from guardian_ros.core.request import Report, Request
from guardian_ros.core.settings import Camera, Settings
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import Fault, Judgement, Verdict, undecided
from guardian_ros.judges.base import Judge
from guardian_ros.judges.screening import screen_signals, shown_to
from guardian_ros.sensing.pictures import SpoiltStart, usable
from guardian_ros.verifier.ledger import RETRY_OF, FailedTry, Ledger, after_looks
from guardian_ros.verifier.turns import Turns


@dataclass(frozen=True)
class _Unsure:
    """An attempt that is looked at again if its request comes again with the same start."""

    request: Request
    starts: tuple[int, ...]
    looks: int


class GivenVerifier:
    """It checks evidence and keeps its ledger as the node does. Threads take turns."""

    def __init__(self, settings: Settings, judge: Judge) -> None:
        self.settings, self.judge = settings, judge
        self.turns = Turns()
        self._lock = threading.Lock()
        self._ledger = Ledger(settings)
        self._came_to: dict[str, int] = {}  # The last new end frame of each camera, as a checksum.
        self._unsure: _Unsure | None = None

    def begin(self, request: Request) -> FailedTry | None:
        """Note that an attempt begins. Returns the failure that it repeats, if it does."""
        with self._lock:
            return self._ledger.begin(request, time.monotonic())

    def verify(self, request: Request, question: Question) -> Verdict:
        began, failed = time.monotonic(), self.begin(request)
        # The ledger keeps frames, and the caller's cameras may use their buffers again.
        own = tuple(map(_copied, question.views))
        question = replace(question, views=failed.restarted(own) if failed else own)
        start_lost, (repeated, stuck) = False, self._repeats(own)
        try:
            question, found = screen_signals(question, self.settings, self.judge, needs_one=not own)
            if found is None:
                question = usable(self._without(stuck, question), self.settings)
                found = self._decide(shown_to(self.judge, question), began)
                if found.passed:  # One picture, given twice, can show a failure but no success.
                    self._without(repeated, question)
        except Undecided as error:
            found = undecided(error.fault, str(error), self.judge.name)
            start_lost = isinstance(error, SpoiltStart)
        if failed and failed.stamps_in(question.views):
            found = replace(found, details={**found.details, RETRY_OF: "the first try"})
        starts = tuple(_checksum(view.start) for view in own)
        with self._lock:
            now, last = time.monotonic(), self._unsure
            looks = last.looks if last and (last.request, last.starts) == (request, starts) else 0
            looks += found.fault == Fault.UNSURE
            self._unsure = None if found.conclusive else _Unsure(request, starts, looks)
            verdict = request.verdict(
                after_looks(found, looks),
                self._ledger.advice(request, found, start_lost=start_lost),
                latency_s=now - began,
                views=tuple(view.name for view in question.views),
            )
            self._ledger.count(request, Report(verdict, question.timeline), now)
        return verdict

    def _repeats(self, views: tuple[View, ...]) -> tuple[set[str], set[str]]:
        """The views that end exactly as they began, and those that did so from the last end."""
        repeated, stuck = set(), set()
        for view in views:
            if view.end is None or not self._camera(view.name).detect_frozen:
                continue
            end = _checksum(view.end)
            if not np.array_equal(view.start, view.end):
                self._came_to[view.name] = end
                continue
            repeated.add(view.name)
            if self._came_to.get(view.name) == end:
                stuck.add(view.name)
        return repeated, stuck

    def _without(self, frozen: set[str], question: Question) -> Question:
        """Raises `Undecided` unless the question can do without these cameras."""
        kept = tuple(view for view in question.views if view.name not in frozen)
        for name in (view.name for view in question.views if view.name in frozen):
            if self._camera(name).required or not kept:
                raise Undecided(
                    Fault.FROZEN_CAMERA,
                    f"Camera '{name}': It repeats one frame. Restart its driver or, for a "
                    "simulation, list it in `cameras` and set "
                    f"camera.{name}.detect_frozen to false.",
                )
        return replace(question, views=kept)

    def _camera(self, name: str) -> Camera:
        return next((c for c in self.settings.cameras if c.name == name), None) or Camera(name)

    def _decide(self, question: Question, began: float) -> Judgement:
        deadline = began + self.settings.timeout_s
        try:
            with self.turns.verdict(max(0.0, deadline - time.monotonic())):
                return self.judge.decide(question, max(0.0, round(deadline - time.monotonic(), 2)))
        except Undecided:
            waited = f"No answer in {self.settings.timeout_s:g} s. The judge was busy."
            return undecided(Fault.TIMEOUT, waited, self.judge.name)


def _copied(view: View) -> View:
    end = view.end
    return View(view.name, view.start.copy(), None if end is None else end.copy(), view.moving)


def _checksum(pixels: Pixels) -> int:
    return zlib.crc32(pixels.data)
