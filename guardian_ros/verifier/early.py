"""Judging ahead: ask the judge once the scene is at rest, before the planner says FINISHED."""

import itertools
from collections.abc import Mapping
from concurrent.futures import Future
from functools import partial
from typing import Final

from guardian_ros.core.pixels import Pixels, cells_of, differing
from guardian_ros.core.question import Question
from guardian_ros.core.verdict import Outcome
from guardian_ros.sensing.stamps import NS, Encoded, Moment, Stamped
from guardian_ros.verifier.queue import Job
from guardian_ros.verifier.resources import Resources

SAMPLE_S: Final = 0.06
"""How often the scene is looked at. Most looks decode only one camera's frame."""

UNMOVED_S: Final = 1.0
"""How long a scene must be still if it has not moved yet. The robot may be about to."""

MAX_JOBS: Final = 20
"""For one attempt. If its planner is gone, every passer-by would otherwise start the model."""


class _Sample:
    """Each camera's newest frame at one moment. A frame is decoded only if it is compared."""

    def __init__(self, frames: Mapping[str, Stamped[Encoded]], steady: float) -> None:
        self.frames = frames
        self.steady = steady
        self._cells: dict[str, Pixels] = {}

    def matches(self, other: "_Sample", camera: str) -> bool:
        if camera not in self.frames or camera not in other.frames:
            return False
        mine, theirs = self._cells_of(camera), other._cells_of(camera)
        return mine.shape == theirs.shape and not differing(mine, theirs).any()

    def _cells_of(self, camera: str) -> Pixels:
        if camera not in self._cells:
            self._cells[camera] = cells_of(self.frames[camera].value.decode())
        return self._cells[camera]


class EarlyJudging:
    """Watches one attempt's scene, and keeps a job for the frames at which it rests.

    Args:
        question: The attempt's question, with start frames only.
    """

    def __init__(self, shared: Resources, question: Question, owner: object) -> None:
        self._shared = shared
        self._question = question
        self._owner = owner
        self._job: Job | None = None
        self._latest = _Sample({}, -float("inf"))
        # Samples are compared with the first of the rest, not with the last, so drift adds up.
        self._anchor: _Sample | None = None
        self._comparing: Future[tuple[str, Question | None]] | None = None
        self._mover = ""  # The camera that last showed movement.
        self._jobs_left = MAX_JOBS
        self._turns = itertools.count()

    @property
    def job(self) -> Job | None:
        """The job, unless it was stopped or came to nothing."""
        job = self._job
        if job is None or job.stop.is_set():
            return None
        return None if job.latest is not None and job.latest.outcome is Outcome.UNKNOWN else job

    def advance(self, now: Moment) -> None:
        if self._jobs_left and self._comparing is None and (sample := self._sample(now)):
            self._latest = sample
            if self._anchor is None:
                self._anchor = sample
            else:
                rested = self._mover or now.steady - self._anchor.steady >= UNMOVED_S
                ask = self._job is None and bool(rested)
                work = partial(self._compare, self._anchor, sample, ask)
                self._comparing = self._shared.offload(work)
        if self._comparing and self._comparing.done():
            compared, self._comparing = self._comparing, None
            if compared.exception():  # A broken frame.
                self.cancel()
                self._anchor = None
            else:
                self._see(*compared.result())
        running_s = now.steady - self._anchor.steady if self._anchor else 0.0
        if self._job and not self._job.done and running_s > self._shared.settings.timeout_s:
            self._job.stop.set()

    def cancel(self) -> None:
        if self._job:
            self._job.stop.set()
        self._job = None

    def _sample(self, now: Moment) -> _Sample | None:
        """A sample, if one is due and every camera has a new frame for it."""
        if now.steady - self._latest.steady < SAMPLE_S:
            return None
        oldest = now.ros - self._shared.settings.max_frame_age_s * NS
        wanted = {view.name for view in self._question.views}
        frames = {}
        for buffer in self._shared.cameras:
            name, frame = buffer.source.name, buffer.newest
            if name in wanted and frame and frame.taken >= oldest:
                if frame is self._latest.frames.get(name):
                    return None
                frames[name] = frame
            elif buffer.source.required:
                return None
        return _Sample(frames, now.steady) if frames else None

    def _compare(self, anchor: _Sample, sample: _Sample, ask: bool) -> tuple[str, Question | None]:
        """A camera that moved or else, with `ask`, the question to judge. This is slow."""
        names = sorted({*anchor.frames, *sample.frames}, key=lambda n: (n != self._mover, n))
        # Starting a job takes every camera's word. Otherwise they are checked in turn.
        for name in names if ask else [names[next(self._turns) % len(names)]]:
            if not sample.matches(anchor, name):
                return name, None
        return "", self._shared.decoder.with_ends(self._question, sample.frames) if ask else None

    def _see(self, mover: str, question: Question | None) -> None:
        if mover:
            self.cancel()
            self._mover, self._anchor = mover, self._latest
        elif question:
            self._jobs_left -= 1
            self._job = self._shared.jobs.add(Job(question, self._owner))
            self._anchor = self._latest
