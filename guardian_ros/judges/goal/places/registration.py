"""Finds a known pattern in a picture, to a fraction of a pixel."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage, signal

from guardian_ros.judges.goal.places.pictures import Array, moved, shifted, warped

_SAMPLES = 1500
_STEPS = 6
_SETTLED = 0.05  # Pixels.
_CLEARLY_BETTER = 0.03


def edges(tones: Array) -> Array:
    """Local contrast, in which strong edges count alike and a faint grain counts little."""
    light = tones.mean(axis=2, dtype=np.float32)
    detail = ndimage.gaussian_filter(light, 0.7) - ndimage.uniform_filter(light, 7)
    return np.tanh(detail / 0.08)


def coloured_edges(tones: Array) -> Array:
    """Those of each colour, since two colours may be equally light."""
    return np.stack([edges(tones[..., n : n + 1]) for n in range(3)], axis=2)


def located(
    pattern: Array,
    weights: Array,
    picture: Array,
    guess: Array,
    reach: int,
    *,
    skewed: bool = False,
) -> tuple[Array, float]:
    """The transform from `pattern` to `picture`, both `edges`, and their correlation there.

    Args:
        reach: How many pixels it may be from `guess`.
    """
    pattern, picture, each = np.atleast_3d(pattern), np.atleast_3d(picture), weights[..., None]
    around = warped(picture, guess @ shifted((-reach, -reach)), np.add(weights.shape, 2 * reach))
    channels = zip(around.transpose(2, 0, 1), (each * pattern).transpose(2, 0, 1), strict=True)
    products = np.sum([signal.correlate(*pair, "valid", "fft") for pair in channels], axis=0)
    energies = signal.correlate((around**2).sum(axis=2), weights, "valid", "fft").clip(1e-6)
    fits = products / np.sqrt(energies * (each * pattern**2).sum() + 1e-6)
    if fits.max() > fits[reach, reach] + _CLEARLY_BETTER:
        guess = guess @ shifted(np.array(np.unravel_index(fits.argmax(), fits.shape)) - reach)
    transform = refined(pattern, weights, picture, guess, spread=0.5, skewed=skewed)
    return transform, correlation(pattern, each, warped(picture, transform, weights.shape))


def correlation(pattern: Array, weights: Array, seen: Array) -> float:
    size = np.sqrt((weights * pattern**2).sum() * (weights * seen**2).sum())
    return float((weights * pattern * seen).sum() / (size + 1e-6))


def refined(
    pattern: Array,
    weights: Array,
    picture: Array,
    transform: Array,
    *,
    spread: float,
    skewed: bool = False,
    bounded: Callable[[Array], Array] = lambda transform: transform,
) -> Array:
    """Lucas and Kanade's method, for a shift, a turn and a zoom. Both pictures have channels.

    Args:
        spread: Pixels that differ by more than this count little.
        skewed: Whether it may be stretched and skewed too, as by perspective.
        bounded: Gives the nearest transform that is allowed.
    """
    down, across = np.array(np.gradient(pattern, axis=(0, 1)))
    telling = (weights * (down**2 + across**2).sum(axis=2)).ravel()
    count = min(_SAMPLES // pattern.shape[2], len(telling) - 1)
    chosen = np.unravel_index(np.argpartition(-telling, count)[:count], weights.shape)
    centre, radius = (np.array(weights.shape) - 1) / 2, max(weights.shape) / 2
    points, down, across = np.transpose(chosen), down[chosen], across[chosen]
    y, x = ((points - centre) / radius).T[..., None]
    ways = [down, across, down * y + across * x, down * x - across * y]
    slopes = np.stack(ways + [down * y - across * x, down * x + across * y] * skewed, axis=2)
    count = slopes.shape[2]
    channels = [np.ascontiguousarray(own) for own in picture.transpose(2, 0, 1)]
    for _ in range(_STEPS):
        at = moved(points, transform).T
        seen = [ndimage.map_coordinates(own, at, order=1, mode="nearest") for own in channels]
        errors = np.transpose(seen) - pattern[chosen]
        trust = weights[chosen] / (1 + np.square(errors / spread).mean(axis=1))
        weighted = (slopes * trust[:, None, None]).reshape(-1, count).T
        normal = weighted @ slopes.reshape(-1, count)
        damping = (1e-3 * np.trace(normal) + 1e-6) * np.eye(count)
        step = np.linalg.solve(normal + damping, weighted @ errors.ravel())
        zoom, turn, stretch, skew = np.pad(step, (0, 6 - count))[2:] / radius
        change = shifted(step[:2])
        change[:2, :2] += [[zoom + stretch, skew + turn], [skew - turn, zoom - stretch]]
        transform = bounded(transform @ shifted(centre) @ np.linalg.inv(change) @ shifted(-centre))
        if np.abs(step).max() < _SETTLED:
            break
    return transform
