"""A drawn cell for the goal judge: a red block goes into a tray, and a small lamp lights."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from guardian_ros.core.question import Question
from guardian_ros.core.timeline import Frame, Signal, View
from guardian_ros.episodes import EpisodeWriter

PUT = "put the block in the tray"
SIZE = (320, 240)
TRAY, LAMP = (200, 130, 280, 200), (40, 200, 47, 207)
ENDS = {"tray": (228, 153), "beside": (150, 160), "shelf": (230, 40)}
DONE_S, FAULT_S = 2.4, 1.2


def background(seed=0):
    grain = np.random.default_rng(seed).integers(60, 230, (24, 32, 1)) * np.array([1, 0.85, 0.7])
    image = Image.fromarray(grain.astype(np.uint8)).resize(SIZE, Image.Resampling.BICUBIC)
    return image.filter(ImageFilter.GaussianBlur(1))


def frames(seed, end="tray", block="red", lit=True):
    """A start and an end. `end` is where the block goes; None leaves it."""
    rng = np.random.default_rng(seed)
    first = np.array((60, 60)) + rng.integers(-15, 16, 2)
    last = first if end is None else np.array(ENDS[end]) + rng.integers(-6, 7, 2)
    return [drawn(first, "red", False, rng), drawn(last, block, lit, rng)]


def drawn(place, colour, lit, rng):
    image, (x, y) = background(), place
    draw = ImageDraw.Draw(image)
    draw.rectangle(TRAY, (225, 225, 225), "black", 3)
    draw.ellipse(LAMP, (40, 230, 80) if lit else (30, 40, 30))
    draw.rectangle((x, y, x + 24, y + 24), colour, "black")
    return np.clip(image + rng.normal(0, 1, (*SIZE[::-1], 3)), 0, 255).astype(np.uint8)


def run(seed, fault="", instruction=PUT, ends=("tray",), rest=3, since_s=0.0):
    """A whole attempt at 5 Hz, with a gripper and a force. The block arrives at `DONE_S`.

    At `FAULT_S` it may `stall`, `stray` to the shelf, `drop` the block, or `push` on something.
    """
    rng = np.random.default_rng(seed)
    stops = [np.array((60, 60)) + rng.integers(-15, 16, 2)]
    stops += [np.array(ENDS[end]) + rng.integers(-6, 7, 2) for end in ends]
    times = np.arange(1 + round(DONE_S * 5) * len(ends) + rest) / 5
    moments = np.minimum(times, FAULT_S) if fault in ("stall", "drop") else times
    at = np.arange(len(stops)) * DONE_S
    if fault == "stray":
        stops, at = [stops[0], np.mean(stops, axis=0), ENDS["shelf"]], (0, FAULT_S, DONE_S)
    places = np.transpose([np.interp(moments, at, axis) for axis in np.transpose(stops)]).round()
    lit = (times >= DONE_S) & (fault in ("", "push"))
    shown = [drawn(place, "red", on, rng) for place, on in zip(places, lit, strict=True)]
    fine = np.arange(0, times[-1] + 0.01, 0.02)
    holding = (fine > 0.1) & (fine < {"drop": FAULT_S, "stall": np.inf}.get(fault, DONE_S))
    force = np.sin(fine) + 30 * (fault == "push") * (abs(fine - FAULT_S) < 0.05)
    signals = (
        Signal.of("gripper", fine, {"width": 0.08 - 0.05 * holding}),
        Signal.of("wrist", fine, {"force.z": force + rng.normal(5 * seed, 0.02, len(fine))}),
    )
    view = View("top", frames=[Frame.of(*pair) for pair in zip(times.tolist(), shown, strict=True)])
    whole = Question("", instruction, (view,), signals=signals)
    return whole.with_timeline(whole.timeline.cut(since_s, times[-1]))


def record_runs(folder, seeds, fields=None, **how):
    writer = EpisodeWriter(folder, "jpg")
    for seed in seeds:
        writer.append(f"e{seed}", run(seed, **how), **(fields or {}))
    return folder


def attempt(seed, instruction=PUT, change=lambda frame: frame, view="top", **how):
    return Question("", instruction, (View(view, *map(change, frames(seed, **how))),))


def record(folder, seeds, fields=None, **how):
    """Episodes with no label, unless `fields` has one."""
    writer = EpisodeWriter(folder)
    for seed in seeds:
        writer.append(f"e{seed}", attempt(seed, **how), **(fields or {}))
    return folder
