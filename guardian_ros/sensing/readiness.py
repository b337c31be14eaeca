"""Whether the robot may move from these start frames, or later ones would be better."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Final, NamedTuple

from guardian_ros.core.errors import Undecided
from guardian_ros.core.settings import Settings
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import Fault
from guardian_ros.sensing.buffer import CameraBuffer
from guardian_ros.sensing.pictures import FrameDecoder, refusal
from guardian_ros.sensing.quality import (
    LEAST_SIDE,
    Quality,
    flaw_alone,
    flaw_beside,
    flaw_of,
    measure,
)
from guardian_ros.sensing.stamps import Encoded, Stamped

Earlier = Mapping[str, Stamped[Encoded]]

_STEADY_S: Final = 0.2
_STEADY_SHARE: Final = 0.08
"""Exposure has settled once the brightness changes by less than this share in `_STEADY_S`."""


class Readiness(NamedTuple):
    """Whether any needed camera's frame is in doubt, and each one's measures."""

    in_doubt: bool
    measures: dict[str, Quality]


def earlier_frames(buffers: Sequence[CameraBuffer], chosen: Earlier) -> Earlier:
    """Frames from a little before the `chosen` ones. A camera that has only just begun has none."""
    earlier = {}
    for buffer in buffers:
        if frame := chosen.get(buffer.source.name):
            old = [
                s for s in buffer.samples if frame.arrived.steady - s.arrived.steady >= _STEADY_S
            ]
            if not old and buffer.received > len(buffer.samples):  # Large frames go early.
                old = buffer.samples[:1]
            if old:
                earlier[buffer.source.name] = old[-1]
    return earlier


def readiness_of(
    views: Sequence[View], earlier: Earlier, settings: Settings, decoder: FrameDecoder
) -> Readiness:
    """It is slow, and for the decoder's thread.

    Raises:
        Undecided: A frame that the verdict needs is unfit, whatever the end will show.
    """
    cameras, in_doubt, measures = {camera.name: camera for camera in settings.cameras}, False, {}
    for view in views:
        needed = cameras[view.name].required or len(views) == 1
        if needed and cameras[view.name].check_quality and min(view.start.shape[:2]) >= LEAST_SIDE:
            quality = measures[view.name] = decoder.measure_start(view)
            if flaw := flaw_alone(quality, moving=view.moving):
                raise Undecided(Fault.UNUSABLE_FRAME, refusal(view.name, flaw.within("start")))
            unusual = _is_unusual(quality, decoder.usual.get(view.name), moving=view.moving)
            in_doubt = in_doubt or unusual or not _is_steady(quality, earlier.get(view.name))
    return Readiness(in_doubt, measures)


def _is_unusual(quality: Quality, usual: Quality | None, *, moving: bool) -> bool:
    """A hand may be passing the lens, or the scene may be so from now on."""
    if usual is None:
        return flaw_of(quality, moving=moving) is not None
    return not flaw_of(usual) and flaw_beside(quality, usual, moving=moving) is not None


def _is_steady(quality: Quality, earlier: Stamped[Encoded] | None) -> bool:
    with contextlib.suppress(Undecided):
        if earlier:
            change = abs(measure(earlier.value.decode()).light - quality.light)
            return change <= max(3, _STEADY_SHARE * quality.light)
    return False
