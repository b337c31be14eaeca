"""Learns where each camera looks, and which part of its frame the task happens in."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from sklearn.decomposition import PCA

from guardian_ros.core.pixels import Pixels
from guardian_ros.core.timeline import View
from guardian_ros.judges.goal.alignment import UNMOVED, find_transform, likeness, resampled
from guardian_ros.judges.goal.appearance import MAP_SIDE, colour_map
from guardian_ros.judges.goal.camera import SIDE, Camera, Projection
from guardian_ros.runtimes.export.checkpoint import Floats

_COMPONENTS = 96
_CHANGED = 0.1  # The distance between two colours that noise and soft shadows stay under.
_LEAST_STEADY = 0.35  # If a start and an end usually fit each other worse, the camera moves.
_MARGIN = 0.2
_LARGEST_WINDOW = 0.5  # Of the frame's area. Zooming in any less is not worth what is cut off.
_SMALLEST_SIDE = SIDE // 2  # In the camera's pixels.
_STEPS = 32  # A window's edges are rounded, so that one more episode seldom moves them.


def learn_camera(views: Sequence[View]) -> Camera:
    """From one camera's view of each demonstration."""
    name, starts = views[0].name, [view.start for view in views]
    reference = _median([resampled(start, UNMOVED, SIDE) for start in starts])
    moving = Camera(name, False, reference, UNMOVED)
    if any(view.moving for view in views) or np.median([*map(_steadiness, views)]) < _LEAST_STEADY:
        return moving
    aligned = [resampled(start, find_transform(reference, start), SIDE) for start in starts]
    whole = Camera(name, True, _median(aligned), UNMOVED)
    changes = [changed_pixels(whole, view) for view in views]
    return Camera(name, True, whole.reference, _window(changes, starts[0].shape[1::-1]))


def learn_projection(features: Sequence[Floats]) -> Projection:
    patches = np.concatenate(features)
    found = PCA(min(_COMPONENTS, patches.shape[1]), random_state=0).fit(patches)
    return Projection(found.mean_.astype(np.float32), found.components_.T.astype(np.float32))


def changed_pixels(camera: Camera, view: View) -> Floats:
    """True where the end differs from the start, shape (MAP_SIDE, MAP_SIDE)."""
    assert view.end is not None
    framing = camera.framing(view.start)
    start, end = (
        colour_map(camera.picture(frame, framing), camera.relit(framing, frame).gain)
        for frame in (view.start, view.end)
    )
    # A camera that trembles by a pixel changes every edge, but leaves each colour close by.
    low, high = (f(start, (3, 3, 1)) for f in (ndimage.minimum_filter, ndimage.maximum_filter))
    appeared = np.linalg.norm(end - end.clip(low, high), axis=2)
    low, high = (f(end, (3, 3, 1)) for f in (ndimage.minimum_filter, ndimage.maximum_filter))
    vanished = np.linalg.norm(start - start.clip(low, high), axis=2)
    return np.maximum(appeared, vanished) > _CHANGED


def _steadiness(view: View) -> float:
    assert view.end is not None
    return likeness(view.start, view.end, find_transform(view.start, view.end))


def _median(pictures: Sequence[Pixels]) -> Pixels:
    return np.median(pictures, axis=0).astype(np.uint8)


def _window(changes: Sequence[Floats], size: tuple[int, ...]) -> Floats:
    """Around what changed, in all but the most extreme tenth of the demonstrations."""
    places = [np.argwhere(change)[:, ::-1] for change in changes if change.any()]
    if len(places) < len(changes) / 2:
        return UNMOVED
    low = np.quantile([place.min(axis=0) for place in places], 0.1, axis=0) / MAP_SIDE
    high = np.quantile([place.max(axis=0) + 1 for place in places], 0.9, axis=0) / MAP_SIDE
    side = max(((high - low) * size).max() * (1 + 2 * _MARGIN), _SMALLEST_SIDE)
    extent = np.minimum(np.ceil(side / np.array(size) * _STEPS) / _STEPS, 1)
    if extent.prod() > _LARGEST_WINDOW:
        return UNMOVED
    left, top = (np.round((low + high - extent) / 2 * _STEPS) / _STEPS).clip(0, 1 - extent)
    return np.array([[extent[0], 0, left], [0, extent[1], top], [0, 0, 1]], np.float32)
