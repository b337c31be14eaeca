"""A sensor's recent samples, in time order, and its health."""

import bisect
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Final, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from guardian_ros.core.errors import Undecided
from guardian_ros.core.settings import Camera, SignalSource
from guardian_ros.core.verdict import Fault
from guardian_ros.sensing.stamps import NS, Encoded, Moment, Stamped, StampTrust

T = TypeVar("T")

MAX_BYTES: Final = 64 * 2**20
MAX_TOTAL_BYTES: Final = 128 * 2**20
MAX_FRAMES: Final = 600
MAX_REPEATS: Final = 260
MAX_REPEAT_S: Final = 26.0
"""How often and how long a video may repeat a frame. x264 sends a key frame in every 250."""


@dataclass(frozen=True)
class Health:
    """One input at one moment.

    Attributes:
        distrust: What is wrong with its stamps, if receipt time is used.
        fault: Why it could not be used now.
    """

    source: Camera | SignalSource
    received: int
    rejected: int
    age_s: float
    distrust: str
    fault: Undecided | None


class Buffer(ABC, Generic[T]):
    """Attributes:
    received: Messages so far, the rejected and the repeated among them.
    problem: Why the latest message is unusable. A good one clears it.
    mismatch: Why no publisher can reach the subscription.
    heard: The steady time of the latest new sample.
    """

    unit: str
    stale: str

    def __init__(self, source: Camera | SignalSource) -> None:
        self.source = source
        self.stamps = StampTrust()
        self.received = self.rejected = 0
        self.problem: Undecided | None = None
        self.mismatch: Undecided | None = None
        self.heard = -float("inf")
        self.samples: list[Stamped[T]] = []

    @property
    def newest(self) -> Stamped[T] | None:
        return self.samples[-1] if self.samples else None

    def reject(self, problem: Undecided) -> None:
        """Count a message that holds nothing usable."""
        self.received += 1
        self.rejected += 1
        self.problem = problem

    def clear(self) -> None:
        self.samples.clear()

    def at_or_before(self, moment: Moment) -> Stamped[T] | None:
        """The newest sample at or before `moment`."""
        count = bisect.bisect_right(self.samples, moment.ros, key=_taken)
        earlier = (self.samples[n] for n in reversed(range(count)))
        return next((sample for sample in earlier if sample.since(moment) <= 0), None)

    def at_or_after(self, moment: Moment, but: Stamped[T] | None = None) -> Stamped[T] | None:
        """The first sample at or after `moment`."""
        later = self.samples[bisect.bisect_left(self.samples, moment.ros, key=_taken) :]
        return next((s for s in later if s != but and s.since(moment) >= 0), None)

    def health(self, now: Moment, max_age_s: float) -> Health:
        age_s = (now.ros - self.newest.taken) / NS if self.newest else float("inf")
        faulty = age_s > max_age_s or self.problem or self.mismatch
        fault = self.fault(now, "now", max_age_s) if faulty else None
        return Health(self.source, self.received, self.rejected, age_s, self.stamps.distrust, fault)

    def fault(self, moment: Moment, what: str, max_age_s: float) -> Undecided:
        """Why there is no sample within `max_age_s` of `moment`, which is called `what`."""
        source = f"{self.source.kind.capitalize()} '{self.source.name}'"
        source += f" ({self.source.topic})" if self.source.topic else ""
        if problem := self.mismatch or self.problem or self._why_silent():
            return Undecided(problem.fault, f"{source}: {problem}")
        if not self.samples:
            return Undecided(self.stale, f"{source} has sent no {self.unit}s.")
        off_s = min((sample.stamp - moment.ros for sample in self.samples), key=abs) / NS
        nearest = f"the nearest is {abs(off_s):.2f} s {'later' if off_s > 0 else 'earlier'}"
        if abs(off_s) <= max_age_s:
            nearest += f", there is none {'before' if off_s > 0 else 'after'} it in time"
        return Undecided(
            self.stale,
            f"{source} has no fresh {self.unit} for {what}: {nearest}, and max_frame_age_s is "
            f"{max_age_s:g}.",
        )

    def may_be_still(self, now: Moment, max_age_s: float) -> bool:
        """Whether it is sending repeats that a new sample can be expected to follow."""
        return bool(self.newest and self.newest.repeat and now.steady - self.heard <= max_age_s)

    @abstractmethod
    def _why_silent(self) -> Undecided | None:
        """Why messages that do arrive give no new sample."""


class CameraBuffer(Buffer[Encoded]):
    """It is bounded in bytes, but holds two frames, however large they are.

    A sensor's noise makes every frame new, so a repeat means a frozen driver. But a video codec
    removes that noise, and repeats a still scene exactly. Once a camera has shown itself to be
    such, its repeats count as frames for a while, though never as an attempt's end.

    Args:
        cameras: How many buffers share `MAX_TOTAL_BYTES`.

    Attributes:
        repeats: How many of the latest messages in a row repeated the frame before.
    """

    unit, stale = "frame", Fault.STALE_CAMERA
    source: Camera

    def __init__(self, camera: Camera, cameras: int = 1) -> None:
        super().__init__(camera)
        self.repeats = self.bytes = 0
        self._max_bytes = min(MAX_BYTES, MAX_TOTAL_BYTES // cameras)
        self._latest: Encoded | None = None
        self._coded = False
        self._resumed = 0
        self._new_at = -float("inf")

    def add(self, image: Encoded, stamp: int, now: Moment) -> None:
        """Take in an image whose header holds `stamp`, in nanoseconds."""
        self.received += 1
        self.problem = self.mismatch = None
        frame = Stamped(image, self.stamps.time(stamp, now), now)
        latest, self._latest = self._latest, image
        if self.source.detect_frozen and latest and latest.is_same(image):
            self.repeats += 1
            too_long = self.repeats > MAX_REPEATS or now.steady - self._new_at > MAX_REPEAT_S
            if too_long or not self._coded:
                return
            frame = replace(frame, repeat=True)
        else:
            if self.source.detect_frozen and latest and not self._coded:
                self._resumed += self.repeats > 0
                self._coded = self._resumed >= 2 or _mostly_same(latest.data, image.data)
            self.repeats, self._new_at = 0, now.steady
        self.heard = now.steady
        bisect.insort(self.samples, frame, key=_taken)
        self.bytes += image.data.nbytes
        while len(self.samples) > (2 if self.bytes > self._max_bytes else MAX_FRAMES):
            self.bytes -= self.samples.pop(0).value.data.nbytes

    def clear(self) -> None:
        super().clear()
        self.bytes = 0

    def _why_silent(self) -> Undecided | None:
        cure = f"for a simulation, set camera.{self.source.name}.detect_frozen to false"
        why = f"It repeats one frame. Restart its driver or, {cure}."
        return Undecided(Fault.FROZEN_CAMERA, why) if self.repeats else None


def _mostly_same(a: NDArray[np.uint8], b: NDArray[np.uint8]) -> bool:
    """Whether most runs of 64 bytes are the same in both, as a codec's skipped blocks are."""
    if a.shape != b.shape or a.size < 64:
        return False
    runs = a.size // 64
    mine, theirs = (
        x.reshape(-1)[: runs * 64].reshape(runs, 64)[:: 1 + runs // 256] for x in (a, b)
    )
    return bool((mine == theirs).all(axis=1).mean() > 0.75)


def _taken(sample: Stamped[T]) -> int:
    return sample.taken
