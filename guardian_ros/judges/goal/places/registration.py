"""Finds a known pattern in a picture, to a fraction of a pixel."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage, signal

from guardian_ros.judges.goal.places.pictures import moved, shifted, warped
from guardian_ros.runtimes.export.checkpoint import Floats

_SAMPLES = 1500
_STEPS = 6
_SETTLED = 0.05  # Pixels.
_CLEARLY_BETTER = 0.03


def edges(tones: Floats) -> Floats:
    """Local contrast, in which strong edges count alike and a faint grain counts little."""
    light = tones.mean(axis=2, dtype=np.float32)
    detail = ndimage.gaussian_filter(light, 0.7) - ndimage.uniform_filter(light, 7)
    return np.tanh(detail / 0.08)


def located(
    pattern: Floats, weights: Floats, picture: Floats, guess: Floats, reach: int
) -> tuple[Floats, float]:
    """The transform from `pattern` to `picture`, both `edges`, and their correlation there.

    Args:
        reach: How many pixels it may be from `guess`.
    """
    around = warped(picture, guess @ shifted((-reach, -reach)), np.add(pattern.shape, 2 * reach))
    products = signal.correlate(around, weights * pattern, "valid", "fft")
    energies = signal.correlate(around**2, weights, "valid", "fft").clip(1e-6)
    fits = products / np.sqrt(energies * (weights * pattern**2).sum() + 1e-6)
    if fits.max() > fits[reach, reach] + _CLEARLY_BETTER:
        guess = guess @ shifted(np.array(np.unravel_index(fits.argmax(), fits.shape)) - reach)
    transform = refined(pattern[..., None], weights, picture[..., None], guess, spread=0.5)
    return transform, correlation(pattern, weights, warped(picture, transform, pattern.shape))


def correlation(pattern: Floats, weights: Floats, seen: Floats) -> float:
    size = np.sqrt((weights * pattern**2).sum() * (weights * seen**2).sum())
    return float((weights * pattern * seen).sum() / (size + 1e-6))


def refined(
    pattern: Floats,
    weights: Floats,
    picture: Floats,
    transform: Floats,
    *,
    spread: float,
    bounded: Callable[[Floats], Floats] = lambda transform: transform,
) -> Floats:
    """Lucas and Kanade's method, for a shift, a turn and a zoom. Both pictures have channels.

    Args:
        spread: Pixels that differ by more than this count little.
        bounded: Gives the nearest transform that is allowed.
    """
    down, across = np.gradient(pattern, axis=(0, 1))
    telling = (weights * (down**2 + across**2).sum(axis=2)).ravel()
    count = min(_SAMPLES // pattern.shape[2], len(telling) - 1)
    chosen = np.unravel_index(np.argpartition(-telling, count)[:count], weights.shape)
    centre, radius = (np.array(weights.shape) - 1) / 2, max(weights.shape) / 2
    points, down, across = np.transpose(chosen), down[chosen], across[chosen]
    y, x = ((points - centre) / radius).T[..., None]
    slopes = np.stack([down, across, down * y + across * x, down * x - across * y], axis=2)
    channels = [np.ascontiguousarray(own) for own in picture.transpose(2, 0, 1)]
    for _ in range(_STEPS):
        at = moved(points, transform).T
        seen = [ndimage.map_coordinates(own, at, order=1, mode="nearest") for own in channels]
        errors = np.transpose(seen) - pattern[chosen]
        trust = weights[chosen] / (1 + np.square(errors / spread).mean(axis=1))
        weighted = (slopes * trust[:, None, None]).reshape(-1, 4).T
        normal = weighted @ slopes.reshape(-1, 4)
        damping = (1e-3 * np.trace(normal) + 1e-6) * np.eye(4)
        step = np.linalg.solve(normal + damping, weighted @ errors.ravel())
        zoom, turn = step[2:] / radius
        change = np.array([[1 + zoom, turn, step[0]], [-turn, 1 + zoom, step[1]], [0, 0, 1]])
        transform = bounded(transform @ shifted(centre) @ np.linalg.inv(change) @ shifted(-centre))
        if np.abs(step).max() < _SETTLED:
            break
    return transform
