"""One camera's recent frames, in time order, and its health."""

import bisect
from dataclasses import dataclass
from typing import Final

import numpy as np

from guardian_ros.core.errors import Undecided
from guardian_ros.core.settings import Camera
from guardian_ros.core.verdict import Fault
from guardian_ros.sensing.stamps import NS, Encoded, Moment, StampedImage, StampTrust

MAX_BYTES: Final = 64 * 2**20
MAX_TOTAL_BYTES: Final = 128 * 2**20
MAX_FRAMES: Final = 600


@dataclass(frozen=True)
class Health:
    """One input at one moment.

    Attributes:
        distrust: What is wrong with its stamps, if receipt time is used.
        fault: Why it could not be used now.
    """

    source: Camera
    received: int
    rejected: int
    age_s: float
    distrust: str
    fault: Undecided | None


class CameraBuffer:
    """A buffer bounded in bytes. It holds two frames, however large they are.

    Args:
        cameras: How many buffers share `MAX_TOTAL_BYTES`.

    Attributes:
        received: Messages so far, the rejected and the repeated among them.
        repeats: How many of the latest messages in a row repeated the frame before.
        problem: Why the latest message is unusable. A good frame clears it.
        mismatch: Why no publisher can reach the subscription.
        heard: The steady time of the latest new frame.
    """

    def __init__(self, camera: Camera, cameras: int = 1) -> None:
        self.camera = camera
        self._max_bytes = min(MAX_BYTES, MAX_TOTAL_BYTES // cameras)
        self.stamps = StampTrust()
        self.received = self.rejected = self.repeats = self.bytes = 0
        self.problem: Undecided | None = None
        self.mismatch: Undecided | None = None
        self.heard = -float("inf")
        self._frames: list[StampedImage] = []
        self._latest: Encoded | None = None

    @property
    def newest(self) -> StampedImage | None:
        return self._frames[-1] if self._frames else None

    def add(self, image: Encoded, stamp: int, now: Moment) -> None:
        """Take in an image whose header holds `stamp`, in nanoseconds."""
        self.received += 1
        self.problem = self.mismatch = None
        frame = StampedImage(image, self.stamps.time(stamp, now), now)
        latest, self._latest = self._latest, image
        if self.camera.detect_frozen and latest and np.array_equal(latest.data, image.data):
            self.repeats += 1
            return
        self.repeats, self.heard = 0, now.steady
        bisect.insort(self._frames, frame, key=_taken)
        self.bytes += image.data.nbytes
        while len(self._frames) > (2 if self.bytes > self._max_bytes else MAX_FRAMES):
            self.bytes -= self._frames.pop(0).image.data.nbytes

    def reject(self, problem: Undecided) -> None:
        """Count a message that holds no usable image."""
        self.received += 1
        self.rejected += 1
        self.problem = problem

    def clear(self) -> None:
        self._frames.clear()
        self.bytes = 0

    def at_or_before(self, moment: Moment) -> StampedImage | None:
        """The newest frame at or before `moment`."""
        frames = self._frames[: bisect.bisect_right(self._frames, moment.ros, key=_taken)]
        return next((frame for frame in reversed(frames) if frame.since(moment) <= 0), None)

    def at_or_after(
        self, moment: Moment, other_than: StampedImage | None = None
    ) -> StampedImage | None:
        """The first frame at or after `moment`."""
        frames = self._frames[bisect.bisect_left(self._frames, moment.ros, key=_taken) :]
        return next((f for f in frames if f != other_than and f.since(moment) >= 0), None)

    def health(self, now: Moment, max_age_s: float) -> Health:
        age_s = (now.ros - self.newest.taken) / NS if self.newest else float("inf")
        faulty = age_s > max_age_s or self.problem or self.mismatch
        fault = self.fault(now, "now", max_age_s) if faulty else None
        return Health(self.camera, self.received, self.rejected, age_s, self.stamps.distrust, fault)

    def fault(self, moment: Moment, what: str, max_age_s: float) -> Undecided:
        """Why there is no frame within `max_age_s` of `moment`, which is called `what`."""
        camera = f"Camera '{self.camera.name}'"
        camera += f" ({self.camera.topic})" if self.camera.topic else ""
        if problem := self.mismatch or self.problem:
            return Undecided(problem.fault, f"{camera}: {problem}")
        if self.repeats:
            return Undecided(
                Fault.FROZEN_CAMERA,
                f"{camera} repeats one frame. Restart its driver or, for a simulation, set "
                f"camera.{self.camera.name}.detect_frozen to false.",
            )
        if not self._frames:
            return Undecided(Fault.STALE_CAMERA, f"{camera} has sent no frames.")
        off_s = min((frame.stamp - moment.ros for frame in self._frames), key=abs) / NS
        nearest = f"the nearest is {abs(off_s):.2f} s {'later' if off_s > 0 else 'earlier'}"
        if abs(off_s) <= max_age_s:
            nearest += f", there is none {'before' if off_s > 0 else 'after'} it in time"
        return Undecided(
            Fault.STALE_CAMERA,
            f"{camera} has no fresh frame for {what}: {nearest}, and max_frame_age_s is "
            f"{max_age_s:g}.",
        )


def _taken(frame: StampedImage) -> int:
    return frame.taken
