"""Drawn signals: a gripper's stroke, and the force of a press."""

import numpy as np

from guardian_ros.core.question import Question
from guardian_ros.core.timeline import Signal
from guardian_ros.episodes import EpisodeWriter

TIMES = np.arange(200) / 100


def stroke(*shares, open=0.08, closed=0.0, noise=0.001):
    """A gripper that goes through these shares of its stroke, and rests at each."""
    path = np.interp(
        np.linspace(0, 1, 200), np.linspace(0, 1, 2 * len(shares)), np.repeat(shares, 2)
    )
    path += np.random.default_rng(0).normal(0, noise, 200)
    return TIMES, closed + path * (open - closed)


def gripper(open=0.08, closed=0.0, name="gripper", **more):
    block = {"role": "gripper", "open": open, "closed": closed, **more}
    return {"signals": [name], **{f"signal.{name}.{key}": value for key, value in block.items()}}


def press(seed, worked=True):
    """A press that works meets 10 N in its second half. Each run has its own offset and length."""
    rng = np.random.default_rng(seed)
    times = np.arange(rng.integers(80, 120)) / 100
    forces = rng.normal(0, 0.2, (len(times), 3)) + rng.normal(0, 20, 3)
    peak = rng.normal(10, 0.7) if worked else rng.uniform(0, 3)
    forces[:, 2] += peak * np.exp(-(((times / times[-1] - 0.7) / 0.12) ** 2))
    force = Signal.of("wrist", times, {f"force_{a}": forces[:, n] for n, a in enumerate("xyz")})
    return force, Signal.of("hum", times, rng.normal(0, 1, len(times)))


def record_presses(folder, outcomes, first_seed=0, views=lambda seed: ()):
    writer = EpisodeWriter(folder)
    for seed, worked in enumerate(outcomes, first_seed):
        question = Question("", "press the plug in", views(seed), signals=press(seed, worked))
        writer.append(f"p{seed}", question, success=worked)
    return folder
