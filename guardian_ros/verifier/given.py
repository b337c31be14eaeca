"""The verifier for frames and signals that the caller brings. It works on the caller's thread."""

import threading
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from guardian_ros.core.errors import Undecided
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.question import Question
from guardian_ros.core.request import Report, Request
from guardian_ros.core.settings import Camera, Settings
from guardian_ros.core.stop import deadline
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import Fault, Judgement, Verdict, undecided
from guardian_ros.judges.base import Judge
from guardian_ros.judges.screening import screen_signals, shown_to
from guardian_ros.sensing.pictures import SpoiltStart, usable
from guardian_ros.verifier.checks import Check
from guardian_ros.verifier.ledger import RETRY_OF, FailedTry, Ledger, after_looks
from guardian_ros.verifier.turns import Turns

A = TypeVar("A")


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
        given = {view.name: view for view in question.views}
        question = replace(question, views=failed.restarted(own) if failed else own)
        start_lost, (repeated, stuck) = False, self._repeats(own)
        try:
            question, found = screen_signals(question, self.settings, self.judge, needs_one=not own)
            if found is None:
                question = usable(self._without(stuck, question), self.settings)
                found = self._decide(shown_to(self.judge, question), began)
                if found.fault == Fault.COVERED and (more := _filled(question, given)):
                    found = self._decide(shown_to(self.judge, more), began)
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
                self._ledger.advice(request, found, lost=start_lost),
                latency_s=now - began,
                views=tuple(view.name for view in question.views),
            )
            report = Report(verdict, question.timeline)
            self._ledger.count(request, report, now, rechecks=self.judge.rechecks)
        return verdict

    def check(self, check: Check[A], scene: Sequence[View]) -> A:
        """Put a question about the scene that these views start with."""
        timeout_s = self.settings.timeout_s
        try:
            with self._lock:
                check.prepare(self.judge, self._ledger.passed)
            with deadline(timeout_s) as stop, self.turns.verdict(timeout_s):
                return check.answer(self.judge, scene, self.settings, stop)
        except Exception as error:
            return check.failed(error)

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
        until = began + self.settings.timeout_s
        try:
            with self.turns.verdict(max(0.0, until - time.monotonic())):
                return self.judge.decide(question, max(0.0, round(until - time.monotonic(), 2)))
        except Undecided:
            waited = f"No answer in {self.settings.timeout_s:g} s. The judge was busy."
            return undecided(Fault.TIMEOUT, waited, self.judge.name)


def _copied(view: View) -> View:
    end = view.end
    return View(view.name, view.start.copy(), None if end is None else end.copy(), view.moving)


def _filled(question: Question, given: dict[str, View]) -> Question | None:
    """`question` with the frames between that the caller gave, if there are any."""
    views = tuple(view.ending_as(given[view.name]) for view in question.views)
    return replace(question, views=views) if any(len(v.frames) > 2 for v in views) else None


def _checksum(pixels: Pixels) -> int:
    return zlib.crc32(pixels.data)
