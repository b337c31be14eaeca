"""A drawn cell for the goal judge: a red block goes into a tray, and a small lamp lights."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from guardian_ros.core.question import Question
from guardian_ros.core.timeline import View
from guardian_ros.episodes import EpisodeWriter

PUT = "put the block in the tray"
SIZE = (320, 240)
TRAY, LAMP = (200, 130, 280, 200), (40, 200, 47, 207)
ENDS = {"tray": (228, 153), "beside": (150, 160), "shelf": (230, 40)}


def background(seed=0):
    grain = np.random.default_rng(seed).integers(60, 230, (24, 32, 1)) * np.array([1, 0.85, 0.7])
    image = Image.fromarray(grain.astype(np.uint8)).resize(SIZE, Image.Resampling.BICUBIC)
    return image.filter(ImageFilter.GaussianBlur(1))


def frames(seed, end="tray", block="red", lit=True):
    """A start and an end. `end` is where the block goes; None leaves it."""
    rng = np.random.default_rng(seed)
    first = np.array((60, 60)) + rng.integers(-15, 16, 2)
    last = first if end is None else np.array(ENDS[end]) + rng.integers(-6, 7, 2)
    found = []
    for (x, y), colour, on in ((first, "red", False), (last, block, lit)):
        image = background()
        draw = ImageDraw.Draw(image)
        draw.rectangle(TRAY, (225, 225, 225), "black", 3)
        draw.ellipse(LAMP, (40, 230, 80) if on else (30, 40, 30))
        draw.rectangle((x, y, x + 24, y + 24), colour, "black")
        found.append(np.clip(image + rng.normal(0, 1, (*SIZE[::-1], 3)), 0, 255).astype(np.uint8))
    return found


def attempt(seed, instruction=PUT, change=lambda frame: frame, view="top", **how):
    return Question("", instruction, (View(view, *map(change, frames(seed, **how))),))


def record(folder, seeds, fields=None, **how):
    """Episodes with no label, unless `fields` has one."""
    writer = EpisodeWriter(folder)
    for seed in seeds:
        writer.append(f"e{seed}", attempt(seed, **how), **(fields or {}))
    return folder
