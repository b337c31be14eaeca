"""One camera of a task: where it looked in the demonstrations, and how its frames are prepared."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np

from guardian_ros.core.pixels import Pixels
from guardian_ros.judges.goal.seeing.alignment import UNMOVED, find_transform, resampled
from guardian_ros.judges.goal.seeing.appearance import Appearance, Mask, colour_map
from guardian_ros.runtimes.export.checkpoint import Floats
from guardian_ros.runtimes.patch_encoder import GRID, PATCH

SIDE: Final = GRID * PATCH

Encode = Callable[[Sequence[Pixels]], Sequence[Floats]]

_MOST_GAIN = 4.0
_BLANK = 60
_LEAST_LOSS = 0.01
_LOST_MARGIN = 0.08


@dataclass(frozen=True, eq=False)
class Framing:
    """What an attempt's start frame says about the camera today.

    Attributes:
        transform: From the reference to today's frames. See `alignment`.
        gain: What red, green and blue are multiplied by, to undo a change of lighting.
    """

    transform: Floats
    gain: Floats


@dataclass(frozen=True, eq=False)
class Shot:
    """One frame, prepared and encoded."""

    picture: Pixels
    features: Floats
    gain: Floats
    visible: Floats


@dataclass(frozen=True, eq=False)
class Camera:
    """How one camera saw the demonstrations.

    Attributes:
        fixed: Whether it stays in place while the robot works.
        reference: The median of the demonstrations' start frames, shape (SIDE, SIDE, 3).
        window: The transform from the part that is judged to the whole reference.
        ignored: The pixels of that part that are never judged, shape (SIDE, SIDE).
    """

    name: str
    fixed: bool
    reference: Pixels
    window: Floats
    ignored: Mask | None = None

    def framing(self, start: Pixels) -> Framing:
        transform = find_transform(self.reference, start) if self.fixed else UNMOVED
        return Framing(transform, self._gain(start, transform))

    def relit(self, framing: Framing, frame: Pixels) -> Framing:
        """`framing` for a later frame. Only a fixed camera can tell new light from a new sight."""
        if not self.fixed:
            return framing
        return Framing(framing.transform, self._gain(frame, framing.transform))

    def picture(self, frame: Pixels, framing: Framing) -> Pixels:
        """The part of `frame` that is judged, at the encoder's size."""
        return resampled(frame, framing.transform @ self.window, SIDE)

    def shot(self, frame: Pixels, framing: Framing, encode: Encode) -> Shot:
        return shots_of([self], [frame], [framing], encode)[0]

    def in_frame(self, places: Floats, transform: Floats) -> Floats:
        """Places in the judged picture, as fractions of a frame that has this transform."""
        whole = transform @ self.window
        return places @ whole[:2, :2].T + whole[:2, 2]

    def visible(self, framing: Framing) -> Floats:
        """Along an edge that the camera has lost, things are cut off, so a margin is lost too."""
        corners = np.array([[0, 0, 1], [1, 1, 1]], np.float32)
        low, high = (corners @ np.linalg.inv(framing.transform @ self.window).T)[:, :2]
        low = np.where(low > _LEAST_LOSS, low + _LOST_MARGIN, 0)
        high = np.where(high < 1 - _LEAST_LOSS, high - _LOST_MARGIN, 1)
        return np.array([low, high], np.float32)

    def _gain(self, frame: Pixels, transform: Floats) -> Floats:
        then, now = self._levels, _levels(frame, transform)
        if self.fixed:
            gain = np.median(then / now, axis=1)
        else:
            gain = np.median(then, axis=1) / np.median(now, axis=1)
        return gain.clip(1 / _MOST_GAIN, _MOST_GAIN).astype(np.float32)

    @functools.cached_property
    def _levels(self) -> Floats:
        return _levels(self.reference, UNMOVED)


def shots_of(
    cameras: Sequence[Camera],
    frames: Sequence[Pixels],
    framings: Sequence[Framing],
    encode: Encode,
) -> list[Shot]:
    """The encoder sees them together, and in the demonstrations' light, which it follows."""
    found, relit = [], []
    for camera, frame, framing in zip(cameras, frames, framings, strict=True):
        picture, gain = camera.picture(frame, framing), camera.relit(framing, frame).gain
        if camera.ignored is not None:  # The encoder would mix what is there into every patch.
            picture = np.where(camera.ignored[..., None], _BLANK / gain, picture).astype(np.uint8)
        table = np.rint(np.outer(gain, np.arange(256, dtype=np.float32))).clip(0, 255)
        relit.append(
            np.stack(
                [own.take(picture[..., n]) for n, own in enumerate(table.astype(np.uint8))], axis=2
            )
        )
        found.append((picture, gain, camera.visible(framing)))
    return [Shot(p, own, g, v) for (p, g, v), own in zip(found, encode(relit), strict=True)]


def _levels(frame: Pixels, transform: Floats) -> Floats:
    """Of red, green and blue, a row each."""
    return np.ascontiguousarray(resampled(frame, transform, SIDE // 4).reshape(-1, 3).T) + 1.0


@dataclass(frozen=True, eq=False)
class Projection:
    """The principal components of one camera's features."""

    mean: Floats
    axes: Floats

    def appearance(self, shot: Shot) -> Appearance:
        shape = (shot.features - self.mean) @ self.axes
        shape /= np.linalg.norm(shape, axis=1, keepdims=True) + 1e-6
        return Appearance(shape, colour_map(shot.picture, shot.gain), shot.visible)
