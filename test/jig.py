"""A drawn cell, seen obliquely: steel parts that differ only in shape go into a jig's four nests.

python test/jig.py FOLDER SEED SUCCESSES FAILURES PART:NEST...
"""

import functools
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from guardian_ros.core.question import Question
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import FAILURE_KINDS
from guardian_ros.episodes import EpisodeWriter

STEP = "load nest {nest} with a {part}"
NESTS = {"A1": (-0.3, 0.12), "A2": (0.12, 0.3), "B left": (-0.12, -0.3), "B right": (0.36, -0.14)}
PARTS = {"hex nut": (6, 0.05), "washer": (24, 0.025), "square key": (4, 0.07), "wedge": (3, 0.05)}
"""Each one's corners and height."""
SIZE, _FINE, _RADIUS = (320, 240), 2, 0.115


def at(x, y, z=0.0):
    """The pixel of a point on the bench."""
    depth = 3.0 + 0.64 * y - 0.77 * z
    return 190 + 400 * x / depth, 140 - 400 * (0.77 * y + 0.64 * z) / depth


def _ring(centre, radius, corners, z=0.0, turn=0.0, tilt=0.0):
    angles = turn + (np.arange(corners) + 0.5) * 2 * np.pi / corners
    offsets = radius * np.array([np.cos(angles), np.sin(angles)]).T
    points = [at(*(centre + own), z + tilt * (own[1] + radius)) for own in offsets]
    return [(_FINE * x, _FINE * y) for x, y in points]


@functools.cache
def _bench():
    grain = np.random.default_rng(0).integers(95, 125, (30, 12, 1)) * np.array([1.2, 0.95, 0.7])
    return Image.fromarray(grain.astype(np.uint8)).resize(np.multiply(SIZE, _FINE).tolist())


def _draw_part(draw, name, centre, turn=0.0, tilt=0.0):
    corners, height = PARTS[name]
    draw.polygon(_ring(np.add(centre, (0.012, 0)), _RADIUS, corners, 0, turn), (45, 48, 55))
    for z in np.linspace(0, height, 6):
        draw.polygon(_ring(centre, _RADIUS, corners, z, turn, tilt), (120, 122, 126))
    draw.polygon(_ring(centre, _RADIUS, corners, height, turn, tilt), (185, 187, 190))
    if corners > 4:
        hole = _ring(centre, 0.045, 16, height + tilt * 0.07, turn, tilt)
        draw.polygon(hole, (60, 60, 64))


def drawn(rng, jig, parts, tip, light):
    image = _bench().copy()
    draw = ImageDraw.Draw(image)
    draw.polygon(_ring(jig, 0.82, 4), (70, 95, 130), (30, 35, 50), 3)
    for nest in NESTS.values():
        draw.polygon(_ring(jig + nest, 0.135, 24), (50, 65, 90), (25, 30, 40), 2)
    for part in sorted(parts, key=lambda part: -part[1][1]):
        _draw_part(draw, *part)
    x, y = np.multiply(tip, _FINE)
    draw.line((120, -60, x, y), (230, 140, 40), 44)
    draw.ellipse((x - 36, y - 36, x + 36, y + 36), (40, 40, 42))
    small = image.resize(SIZE, Image.Resampling.BOX).filter(ImageFilter.GaussianBlur(0.4))
    noise = rng.normal(0, 2, (*SIZE[::-1], 3))
    return np.clip(np.asarray(small) * light + noise, 0, 255).astype(np.uint8)


def attempt(seed, part="hex nut", nest="A1", fault="", off=0.07, slide=0.0):
    """`fault` is a kind of failure, `tilted`, `stray`, `covered`, `taken` or `done`."""
    rng = np.random.default_rng([seed, [*PARTS].index(part), [*NESTS].index(nest)])
    jig, light = rng.uniform(-0.025, 0.025, 2), rng.uniform(0.75, 1.2) * rng.uniform(0.95, 1.05, 3)

    def seated(name, where):
        return name, jig + NESTS[where] + rng.uniform(-0.008, 0.008, 2), rng.uniform(-0.05, 0.05)

    def parked():
        return rng.uniform((40, 10), (260, 40))

    free, *others = rng.permutation([name for name in NESTS if name != nest])
    other = "washer" if part == "hex nut" else "hex nut"
    there = [seated(rng.choice([*PARTS][:3]), where) for where in others[: rng.integers(1, 3)]]
    there += {"taken": [seated(other, nest)], "done": [seated(part, nest)]}.get(fault, [])
    supply = (part, rng.uniform((-1.15, -0.2), (-0.9, 0.5)), rng.uniform(0, 3))
    start = drawn(rng, jig, [*there, supply], parked(), light)
    _, centre, turn = own = seated(part, nest)
    away, loose = rng.uniform(0, 7), rng.uniform((-0.85, -0.62), (-0.75, -0.55))
    ends = {
        **dict.fromkeys(("nothing_placed", "taken", "done"), (*there, supply)),
        "dropped": [*there, (part, loose, away)],
        "wrong_part": [*there, (other, centre, turn)],
        "wrong_place": [*there, seated(part, free)],
        "not_seated": [*there, (part, centre + off * np.array([np.cos(away), np.sin(away)]), turn)],
        "tilted": [*there, (*own, 0.45)],
        "disturbed": [*there[1:], own, (there[0][0], loose, away)],
        "stray": [*there, own, seated(other, free)],
    }
    parts = [(name, xy + slide, *more) for name, xy, *more in ends.get(fault, [*there, own])]
    tip = at(*centre) + rng.uniform(-8, 8, 2) if fault == "covered" else parked()
    end = drawn(rng, jig + slide, parts, tip, light)
    return Question("", STEP.format(nest=nest, part=part), (View("side", start, end),))


def record(folder, seeds, pairings, fault="", **fields):
    writer = EpisodeWriter(folder, "jpg")
    for part, nest in pairings:
        for seed in seeds:
            name = f"{part}-{nest}-{fault or 'ok'}-{seed}".replace(" ", "_")
            writer.append(name, attempt(seed, part, nest, fault), success=not fault, **fields)
    return folder


if __name__ == "__main__":
    out, (first, good, bad) = Path(sys.argv[1]), map(int, sys.argv[2:5])
    asked = [word.split(":") for word in sys.argv[5:]]
    record(out, range(first, first + good), asked)
    kinds = FAILURE_KINDS | dict.fromkeys(("tilted", "stray"), FAILURE_KINDS["disturbed"])
    for number, (kind, category) in enumerate(kinds.items(), start=1):
        own = range(first + 100 * number, first + 100 * number + bad)
        record(out, own, asked, kind, failure=kind, category=category)
