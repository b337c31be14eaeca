"""A drawn robot for teaching tests: one of three blocks is carried to a tray, or beside it."""

import numpy as np
from PIL import Image, ImageDraw

from guardian_ros.core.question import Question
from guardian_ros.core.timeline import View
from guardian_ros.episodes import Episode, EpisodeWriter

COLOURS = ("red", "green", "blue")


def attempt(seed, category=""):
    """A question whose frames show a success, or the failure `category`."""
    rng = np.random.default_rng(seed)
    asked, other, _ = order = list(rng.permutation(COLOURS))
    columns = rng.permutation(3) * 38 + rng.integers(4, 14, 3)
    start = {colour: (x, rng.integers(4, 24)) for colour, x in zip(order, columns, strict=True)}
    moved = other if category == "wrong_object" else asked
    goal = (96, 92) if category == "wrong_state_or_placement" else (24, 88)
    end = start | {moved: tuple(goal + rng.integers(-5, 6, 2))}
    table = tuple(rng.integers(150, 170) + rng.integers(0, 8, 3))
    frames = []
    for places in (start, end):
        image = Image.new("RGB", (128, 128), table)
        draw = ImageDraw.Draw(image)
        draw.rectangle((10, 74, 60, 122), "white", "black", 2)
        for colour, (x, y) in places.items():
            draw.rectangle((x, y, x + 20, y + 20), colour)
        frames.append(np.asarray(image))
    return Question("", f"put the {asked} block in the tray", (View("top", *frames),))


def category_of(seed):
    return ("", "wrong_object", "", "wrong_state_or_placement")[seed % 4]


def record(folder, seeds, category=category_of):
    writer = EpisodeWriter(folder)
    for seed in seeds:
        found = category(seed)
        writer.append(f"e{seed}", attempt(seed, found), success=not found, category=found)
    return folder


def episode(name, instruction="put the red block in the tray", success=True, **fields):
    """An episode whose frames are 1 and 2, for rules that never look at a pixel."""
    fields = {"views": (View("top", 1, 2),), "source": "robot", **fields}
    return Episode(id=str(name), instruction=instruction, success=success, **fields)
