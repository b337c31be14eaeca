"""What all attempts share."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar

from guardian_ros.core.settings import Settings
from guardian_ros.judges.base import Judge
from guardian_ros.sensing.buffer import Buffer, CameraBuffer
from guardian_ros.sensing.pictures import FrameDecoder
from guardian_ros.sensing.signals.buffer import SignalBuffer
from guardian_ros.verifier.queue import JudgeQueue

T = TypeVar("T")


class Offload(Protocol):
    """Runs work on pixels somewhere that holds up neither the cameras nor the judge."""

    def __call__(self, work: Callable[[], T], /) -> Future[T]: ...


class Resources:
    def __init__(self, settings: Settings, offload: Offload, judge: Judge) -> None:
        self.settings = settings
        self.offload = offload
        self.cameras = [CameraBuffer(c, len(settings.cameras)) for c in settings.cameras]
        self.signals = [SignalBuffer(s, settings.max_frame_age_s) for s in settings.signals]
        self.inputs: list[Buffer[Any]] = [*self.cameras, *self.signals]
        self.decoder = FrameDecoder(settings)
        self.jobs = JudgeQueue(judge)

    @property
    def judge(self) -> Judge:
        """The one that new jobs go to."""
        return self.jobs.judge
