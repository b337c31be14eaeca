"""Finds how far a fixed camera has moved, by comparing a frame with a reference picture.

A transform is a 3 x 3 matrix. It takes a point (x, y, 1) of the reference to the same point in
the frame. Both are in fractions of the picture, from its top left corner.
"""

import itertools
from typing import Final

import numpy as np
from PIL import Image
from scipy import fft, ndimage

from guardian_ros.core.pixels import Pixels
from guardian_ros.runtimes.export.checkpoint import Floats

UNMOVED: Final = np.eye(3, dtype=np.float32)

_SIDE = 64
_ZOOMS = (0.88, 0.94, 1.0, 1.06, 1.13)
_MOST_SHIFT = 0.2
_STEPS = 12
_LEAST_MOVE = 0.012  # A smaller move is not worth the blur of undoing it.
_LEAST_GAIN = 0.1  # In correlation. A moved object gains less, since the rest then fits worse.
_LEAST_FIT = 0.3
_CENTRES = (np.indices((_SIDE, _SIDE))[::-1].reshape(2, -1) + 0.5) / _SIDE
_POINTS = np.vstack([_CENTRES, np.ones(_SIDE**2)])


def find_transform(reference: Pixels, frame: Pixels) -> Floats:
    """`UNMOVED`, unless a shift, zoom and small turn clearly makes the two fit better."""
    wanted, seen = _texture(reference), _texture(frame)
    unmoved = _fit(wanted, seen, UNMOVED)
    if unmoved > 1 - _LEAST_GAIN:
        return UNMOVED
    guesses = [_best_shift(wanted, seen, zoom) for zoom in _ZOOMS]
    transform = _refined(wanted, seen, max(guesses, key=lambda guess: _fit(wanted, seen, guess)))
    fit = _fit(wanted, seen, transform)
    if fit < max(_LEAST_FIT, unmoved + _LEAST_GAIN) or movement(transform) < _LEAST_MOVE:
        return UNMOVED
    return transform.astype(np.float32)


def likeness(reference: Pixels, frame: Pixels, transform: Floats) -> float:
    """How well the two fit once aligned: about 0 for different sights, and 1 for the same."""
    return _fit(_texture(reference), _texture(frame), transform)


def movement(transform: Floats) -> float:
    """How far the picture's corners move on average, as a share of its side."""
    corners = np.array([(x, y, 1) for x, y in itertools.product((0, 1), repeat=2)]).T
    return float(np.linalg.norm(transform @ corners - corners, axis=0).mean())


def resampled(frame: Pixels, transform: Floats, side: int) -> Pixels:
    """A square picture of what `transform` points at. Past the frame, its edge is repeated."""
    image = Image.fromarray(frame)
    if np.array_equal(transform, UNMOVED):
        return np.asarray(image.resize((side, side), Image.Resampling.BICUBIC, reducing_gap=1))
    # Warping does not smooth, so the frame is first brought to the scale of the result.
    width, height = (round(side / np.hypot(*transform[:2, axis])) for axis in (0, 1))
    scaled = np.asarray(image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=1))
    margin = side // 2
    padded = np.pad(scaled, ((margin, margin), (margin, margin), (0, 0)), "edge")
    in_pixels = transform[:2] * [[width], [height]] / [side, side, 1] + [0, 0, margin]
    warped = Image.fromarray(padded).transform(
        (side, side), Image.Transform.AFFINE, in_pixels.ravel().tolist(), Image.Resampling.BICUBIC
    )
    return np.asarray(warped)


def _texture(frame: Pixels) -> Floats:
    """Local contrast, evened out so that the background counts as much as a vivid object."""
    small = Image.fromarray(frame).convert("F").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
    light = np.log(np.asarray(small) + 10)
    detail = ndimage.gaussian_filter(light, 0.6) - ndimage.gaussian_filter(light, 2.5)
    return detail / (np.sqrt(ndimage.gaussian_filter(detail**2, 3)) + 0.01)


def _sampled(texture: Floats, transform: Floats) -> Floats:
    x, y, _ = transform @ _POINTS * _SIDE - 0.5
    return ndimage.map_coordinates(texture, (y, x), order=1).reshape(_SIDE, _SIDE)


def _fit(wanted: Floats, seen: Floats, transform: Floats) -> float:
    moved = _sampled(seen, transform)
    size = np.linalg.norm(wanted[moved != 0]) * np.linalg.norm(moved)
    return float((wanted * moved).sum() / (size + 1e-6))


def _best_shift(wanted: Floats, seen: Floats, zoom: float) -> Floats:
    zoomed = np.array([[zoom, 0, (1 - zoom) / 2], [0, zoom, (1 - zoom) / 2], [0, 0, 1]])
    size, reach = (2 * _SIDE, 2 * _SIDE), round(_MOST_SHIFT * _SIDE)
    product = fft.rfft2(_sampled(seen, zoomed), size) * fft.rfft2(wanted, size).conj()
    near = np.roll(fft.irfft2(product), (reach, reach), (0, 1))[: 2 * reach + 1, : 2 * reach + 1]
    down, right = (np.array(np.unravel_index(near.argmax(), near.shape)) - reach) / _SIDE
    return zoomed @ np.array([[1, 0, right], [0, 1, down], [0, 0, 1]])


def _refined(wanted: Floats, seen: Floats, transform: Floats) -> Floats:
    """Lucas and Kanade's method, with little weight on what does not match, such as objects."""
    along_y, along_x = (slope.ravel() * _SIDE for slope in np.gradient(wanted))
    x, y = _CENTRES
    slopes = np.stack([along_x, along_y, along_x * x + along_y * y, along_x * y, along_y * x], 1)
    for _ in range(_STEPS):
        moved = _sampled(seen, transform).ravel()
        error = moved - wanted.ravel()
        weighted = slopes.T * (moved != 0) / (1 + 4 * error**2)
        right, down, zoom, skew_x, skew_y = np.linalg.solve(
            weighted @ slopes + np.eye(5), weighted @ error
        )
        step = np.array([[1 + zoom, skew_x, right], [skew_y, 1 + zoom, down], [0, 0, 1]])
        transform = transform @ np.linalg.inv(step)
    return transform
