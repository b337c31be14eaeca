"""The evidence at an attempt's end, as it is chosen, decoded and checked."""

from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from typing import Final

from guardian_ros.core.errors import Undecided
from guardian_ros.core.question import Question
from guardian_ros.core.timeline import Frame, Signal
from guardian_ros.core.verdict import Judgement
from guardian_ros.judges.screening import screen_signals
from guardian_ros.sensing.pictures import usable
from guardian_ros.sensing.selection import EndSelector, StartSelector
from guardian_ros.sensing.signals.collector import SignalCollector
from guardian_ros.sensing.stamps import NS, Moment
from guardian_ros.verifier.queue import Job
from guardian_ros.verifier.resources import Resources

LEAD_UP_S: Final = 3.0
LEAD_UP_FRAMES: Final = 8
"""What a judge that finds the result covered is given of the time before the end, at most."""


@dataclass(frozen=True)
class CheckedSignals:
    """The signals that can be trusted, and the gripper rules' answer if they have one."""

    signals: tuple[Signal, ...] = ()
    ruling: Judgement | None = None


@dataclass(frozen=True)
class CheckedFrames:
    """The question with its end frames, and the early job if that holds for them."""

    question: Question
    early: Job | None


class Ending:
    """`signals` and `frames` give None until their work is done, and never block.

    Attributes:
        origin: The stamp that the timeline's seconds count from.
    """

    def __init__(
        self, shared: Resources, start: StartSelector, collector: SignalCollector, ended: Moment
    ) -> None:
        settings, firsts = shared.settings, start.chosen or collector.start.chosen
        self.cameras = EndSelector(shared.cameras, ended, settings, start.chosen)
        self.origin = min((sample.stamp for sample in firsts.values()), default=start.moment.ros)
        self._sensors = EndSelector(shared.signals, ended, settings, collector.start.chosen)
        self._shared, self._start, self._collector = shared, start, collector
        self._signals: Future[CheckedSignals] | None = None
        self._frames: Future[CheckedFrames] | None = None

    def signals(self, question: Question, now: Moment) -> CheckedSignals | None:
        """Raises `Undecided` if a required signal cannot be used."""
        if not self._shared.signals:
            return CheckedSignals()
        self._sensors.update(now)
        if fault := self._collector.start.fault or self._sensors.fault:
            raise Undecided(fault.fault, str(fault))
        if self._signals is None and self._sensors.settled:
            asked = replace(question, signals=self._collector.signals(self._sensors, self.origin))
            self._signals = self._shared.offload(partial(self._check_signals, asked))
        return self._signals.result() if self._signals and self._signals.done() else None

    def frames(
        self, begun: Future[Question] | None, early: Job | None, now: Moment
    ) -> CheckedFrames | None:
        """Raises `Undecided` if a required camera's cannot be used."""
        self.cameras.update(now)
        if fault := self._start.fault or self.cameras.fault:
            raise Undecided(fault.fault, str(fault))
        if self._frames is None and self.cameras.settled and begun and begun.done():
            self._frames = self._shared.offload(partial(self._check_frames, begun.result(), early))
        return self._frames.result() if self._frames and self._frames.done() else None

    def with_lead_up(self, question: Question) -> Question | None:
        """`question` with the frames from just before its end, undecoded, if there are any."""
        buffers, views = {buffer.source.name: buffer for buffer in self._shared.cameras}, []
        for view in question.views:
            end = self.cameras.chosen[view.name].taken
            start = self._start.chosen[view.name].taken
            since = max(start, end - LEAD_UP_S * NS)
            recent = [s for s in buffers[view.name].samples if since < s.taken < end]
            spread = recent[::-1][:: 1 + len(recent) // LEAD_UP_FRAMES][::-1]
            between = (Frame((s.taken - start) / NS, s.value.decode) for s in spread)
            last = replace(view.frames[-1], time_s=(end - start) / NS)
            views.append(replace(view, frames=(view.frames[0], *between, last)))
        more = any(len(view.frames) > 2 for view in views)
        return replace(question, views=tuple(views)) if more else None

    def silence(self, now: Moment) -> Undecided | None:
        """The fault of a needed input that has gone quiet."""
        return self._sensors.silence(now) or self.cameras.silence(now)

    def _check_signals(self, question: Question) -> CheckedSignals:
        settings = self._shared.settings
        question, ruling = screen_signals(
            question, settings, self._shared.judge, needs_one=not settings.cameras
        )
        return CheckedSignals(question.signals, ruling)

    def _check_frames(self, begun: Question, early: Job | None) -> CheckedFrames:
        decoder = self._shared.decoder
        ended = decoder.with_ends(begun, self.cameras.chosen)
        question = usable(ended, self._shared.settings, decoder.measure_start)
        holds = early and early.question.timeline.same_as(question.timeline)
        return CheckedFrames(question, early if holds else None)
