"""Learns where each camera looks, and which part of its frame the task happens in."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import linalg

from guardian_ros.core.pixels import Pixels
from guardian_ros.core.timeline import View
from guardian_ros.judges.goal.seeing.alignment import UNMOVED, find_transform, likeness, resampled
from guardian_ros.judges.goal.seeing.appearance import (
    MAP_SIDE,
    Mask,
    changed_pixels,
    colour_map,
    grid,
)
from guardian_ros.judges.goal.seeing.camera import SIDE, Camera, Projection
from guardian_ros.runtimes.export.checkpoint import Floats

Boxes = Sequence[Sequence[float]]
"""Each is left, top, right and bottom, in fractions of the picture."""

_LEAST_STEADY = 0.35  # If a start and an end usually fit each other worse, the camera moves.
_MARGIN = 0.2
_LARGEST_WINDOW = 0.5  # Of the frame's area. Zooming in any less is not worth what is cut off.
_SMALLEST_SIDE = SIDE // 2  # In the camera's pixels.
_STEPS = 16  # A window's edges are rounded, so that one more episode seldom moves them.


def learn_camera(views: Sequence[View], regions: Boxes = (), ignored: Boxes = ()) -> Camera:
    """From its view of the first few successes, so that later ones leave its pictures as they are.

    Args:
        regions: The only parts to judge. With none, `zoomed` can choose one.
        ignored: The parts never to judge.
    """
    name, starts = views[0].name, [view.start for view in views]
    reference = _median([resampled(start, UNMOVED, SIDE) for start in starts])
    moves = any(v.moving for v in views) or np.median([*map(_steadiness, views)]) < _LEAST_STEADY
    if not moves:
        reference = _median([resampled(s, find_transform(reference, s), SIDE) for s in starts])
    window = UNMOVED
    if len(regions):
        low, high = np.min(regions, axis=0)[:2], np.max(regions, axis=0)[2:]
        window = _transform(low, high - low)
    return _masked(Camera(name, not moves, reference, window), regions, ignored)


def zoomed(camera: Camera, groups: Sequence[Sequence[View]], ignored: Boxes = ()) -> Camera:
    """Looking only where things change in these groups of episodes, if that is a small part."""
    boxes = [box for views in groups if (box := _busy_box(camera, views, ignored)) is not None]
    if not boxes:
        return camera
    low, high = np.min(boxes, axis=0)[0], np.max(boxes, axis=0)[1]
    size = np.array(groups[0][0].start.shape[1::-1])
    side = max(((high - low) * size).max() * (1 + 2 * _MARGIN), _SMALLEST_SIDE)
    extent = np.minimum(np.ceil(side / size * _STEPS) / _STEPS, 1)
    if extent.prod() > _LARGEST_WINDOW:
        return camera
    corner = (np.round((low + high - extent) * _STEPS) / (2 * _STEPS)).clip(0, 1 - extent)
    return _masked(replace(camera, window=_transform(corner, extent)), (), ignored)


def learn_projection(features: Sequence[Floats], components: int = 128) -> Projection:
    patches = np.concatenate(features)
    mean, width = patches.mean(axis=0), patches.shape[1]
    centred, largest = patches - mean, (max(0, width - components), width - 1)
    return Projection(mean, linalg.eigh(centred.T @ centred, subset_by_index=largest)[1])


def _masked(camera: Camera, regions: Boxes, ignored: Boxes) -> Camera:
    places = camera.in_frame(grid(SIDE**2), UNMOVED)
    left_out = _inside(places, ignored) | (~_inside(places, regions) & bool(len(regions)))
    return replace(camera, ignored=left_out.reshape(SIDE, SIDE) if left_out.any() else None)


def _inside(places: Floats, boxes: Boxes) -> Mask:
    corners = np.reshape(boxes, (-1, 2, 1, 2))
    within = ((places >= corners[:, 0]) & (places <= corners[:, 1])).all(axis=2)
    return np.asarray(within.any(axis=0))


def _busy_box(camera: Camera, views: Sequence[View], ignored: Boxes) -> Floats | None:
    """The corners around what changed, in all but the most extreme tenth of the views."""
    places = grid(MAP_SIDE**2)
    judged = ~_inside(places, ignored)
    changes = [own for view in views if len(own := places[_changed(camera, view) & judged])]
    if not changes:
        return None
    low = np.quantile([own.min(axis=0) for own in changes], 0.1, axis=0)
    return np.array([low, np.quantile([own.max(axis=0) for own in changes], 0.9, axis=0)])


def _changed(camera: Camera, view: View) -> Mask:
    framing = camera.framing(view.start)
    start, end = (
        colour_map(camera.picture(frame, framing), camera.relit(framing, frame).gain)
        for frame in (view.start, view.frames[-1].read())
    )
    return changed_pixels(start, end).ravel()


def _transform(corner: Floats, extent: Floats) -> Floats:
    return np.array([[extent[0], 0, corner[0]], [0, extent[1], corner[1]], [0, 0, 1]], np.float32)


def _steadiness(view: View) -> float:
    end = view.frames[-1].read()
    return likeness(view.start, end, find_transform(view.start, end))


def _median(pictures: Sequence[Pixels]) -> Pixels:
    return np.median(pictures, axis=0).astype(np.uint8)
