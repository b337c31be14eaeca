"""What real drivers do to a wrench at 100 Hz. Each takes its samples and a random generator."""

from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation


def changed(change):
    def fault(samples, rng):
        values = samples.values.copy()
        change(values, rng)
        return replace(samples, values=values)

    return fault


def spike(height, length=1, channel=2):
    def change(values, rng):
        first = rng.integers(len(values) - length + 1)
        values[first : first + length, channel] += height

    return changed(change)


def zeros(length):
    def change(values, rng):
        first = rng.integers(len(values) - length + 1)
        values[first : first + length] = 0

    return changed(change)


def frozen(first, last, channels=slice(None)):
    def change(values, rng):
        a, b = int(first * len(values)), int(last * len(values))
        values[a:b, channels] = values[a, channels]

    return changed(change)


def zeroed(sample):
    def change(values, rng):
        values[sample:] -= values[sample].copy()

    return changed(change)


def mapped(change):
    return lambda samples, rng: replace(samples, values=change(samples.values, rng))


def turned(axis, degrees):
    turn = Rotation.from_euler(axis, degrees, degrees=True)
    return mapped(
        lambda v, rng: np.hstack([turn.apply(v[:, :3].copy()), turn.apply(v[:, 3:].copy())])
    )


def kept(choose):
    return lambda samples, rng: samples.rows(np.flatnonzero(choose(samples.times, rng)))


def slower(times):
    return lambda samples, rng: samples.rows(slice(None, None, times))


def repeated(times):
    return mapped(lambda values, rng: values[np.arange(len(values)) // times * times])


def faster(samples, rng):
    times = np.arange(samples.times[0], samples.times[-1], 0.002)
    rows = samples.rows(np.searchsorted(samples.times, times, "right") - 1)
    return replace(rows, times=times)


FAULTS = {
    "one sample 20 N too high": spike(20),
    "one sample 8 N too low": spike(-8),
    "three samples 20 N too high": spike(20, 3),
    "ten samples 20 N too high": spike(20, 10),
    "one sample 1,000 N too high": spike(1000, channel=0),
    "one message of zeros": zeros(1),
    "twenty messages of zeros": zeros(20),
    "frozen from halfway": frozen(0.5, 1),
    "frozen for a fifth": frozen(0.4, 0.6),
    "one axis frozen": frozen(0, 1, 2),
    "clipped at 5 N": mapped(lambda values, rng: values.clip(-5, 5)),
    "silent for 0.4 s": kept(lambda times, rng: np.abs(times - times[0] - 1.1) > 0.2),
    "a fifth of the messages lost": kept(lambda times, rng: rng.random(len(times)) > 0.2),
    "at 50 Hz": slower(2),
    "at 33 Hz": slower(3),
    "at 10 Hz": slower(10),
    "each reading sent twice": repeated(2),
    "each reading sent ten times": repeated(10),
    "sent at 500 Hz": faster,
    "zeroed after 0.2 s": zeroed(20),
    "zeroed after 1 s": zeroed(100),
    "offset by 50": mapped(lambda values, rng: values + 50),
    "turned 90 degrees about x": turned("x", 90),
    "turned 180 degrees about y": turned("y", 180),
    "turned 45 degrees about y": turned("y", 45),
    "turned 90 degrees about z": turned("z", 90),
    "in millinewtons": mapped(lambda values, rng: values * 1000),
    "in kilograms": mapped(lambda values, rng: values / 9.81),
    "with 1 N of noise": mapped(lambda values, rng: rng.normal(values, [1] * 3 + [0.05] * 3)),
    "smoothed over 0.1 s": mapped(lambda v, rng: ndimage.uniform_filter1d(v, 10, axis=0)),
}
