"""What all attempts share: the cameras, the judge's queue, and a place to decode frames."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from guardian_ros.core.errors import Undecided
from guardian_ros.core.question import Pixels, View
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Fault
from guardian_ros.sensing.buffer import CameraBuffer
from guardian_ros.sensing.change import unchanged
from guardian_ros.sensing.quality import LEAST_SIDE, Quality, boundary_flaw, measure
from guardian_ros.sensing.stamps import Frame
from guardian_ros.verifier.queue import JudgeQueue

T = TypeVar("T")
Views = tuple[View, ...]


class Offload(Protocol):
    """Runs work on pixels somewhere that holds up neither the cameras nor the judge."""

    def __call__(self, work: Callable[[], T], /) -> Future[T]: ...


@dataclass
class Station:
    """The methods that decode are slow, and are for `offload`.

    Attributes:
        last_ends: The end frames that the judge last saw, by camera.
    """

    settings: Settings
    feeds: Sequence[CameraBuffer]
    offload: Offload
    jobs: JudgeQueue = field(default_factory=JudgeQueue)
    last_ends: Mapping[str, Pixels] = field(default_factory=dict)
    _measured: dict[str, tuple[Pixels, Quality]] = field(default_factory=dict)

    def decode_starts(self, frames: Mapping[str, Frame]) -> Views:
        """Views with their start frames.

        A frame that matches the last end frame becomes that very frame, which a runtime that
        remembers images need not encode again.
        """
        known = self.last_ends
        moving = {camera.name for camera in self.settings.cameras if camera.moving}
        views = []
        for name, pixels in self._decode(frames).items():
            same = name in known and unchanged(known[name], pixels)
            views.append(View(name, known[name] if same else pixels, moving=name in moving))
            self._quality_of_start(views[-1])  # Now, while the robot moves.
        return tuple(views)

    def decode_ends(self, starts: Views, frames: Mapping[str, Frame]) -> Views:
        """Those of `starts` that have an end frame, with it."""
        ends = self._decode({v.name: frames[v.name] for v in starts if v.name in frames})
        return tuple(dataclasses.replace(v, end=ends[v.name]) for v in starts if v.name in ends)

    def usable(self, views: Views) -> Views:
        """`views` without an optional camera's, if one of its frames is not fit to judge."""
        required = {camera.name for camera in self.settings.cameras if camera.required}
        kept = list(views)
        for view in views:
            if view.end is None or (before := self._quality_of_start(view)) is None:
                continue
            if flaw := boundary_flaw(before, measure(view.end), moving=view.moving):
                kept.remove(view)
                if view.name in required or not kept:
                    raise Undecided(
                        Fault.UNUSABLE_FRAME,
                        f"Camera '{view.name}': {flaw} If that is as it should be, set "
                        f"camera.{view.name}.check_quality to false.",
                    )
        return tuple(kept)

    def _quality_of_start(self, view: View) -> Quality | None:
        """None for a camera that is not checked."""
        checked = any(c.name == view.name and c.check_quality for c in self.settings.cameras)
        if not checked or min(view.start.shape[:2]) < LEAST_SIDE:
            return None
        if view.name not in self._measured or self._measured[view.name][0] is not view.start:
            self._measured[view.name] = (view.start, measure(view.start))
        return self._measured[view.name][1]

    def _decode(self, frames: Mapping[str, Frame]) -> dict[str, Pixels]:
        """The pixels, in the cameras' order. An optional camera's broken frame is left out."""
        decoded = {}
        broken = Undecided(Fault.BAD_IMAGE, "No camera has a usable frame at both boundaries.")
        for camera in self.settings.cameras:
            if camera.name in frames:
                try:
                    decoded[camera.name] = frames[camera.name].image.decode()
                except Undecided as error:
                    broken = Undecided(error.fault, f"Camera '{camera.name}': {error}")
                    if camera.required:
                        raise broken from error
        if not decoded:
            raise broken
        return decoded
