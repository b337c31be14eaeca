"""Whether a frame is fit to judge, measured from its pixels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from guardian_ros.core.pixels import Pixels

BLUR: Final = "blur"
OCCLUSION: Final = "occlusion"
CORRUPTION: Final = "frame_corruption"
LOW_VISIBILITY: Final = "low_visibility"

LEAST_SIDE: Final = 32
"""The measures mean nothing for a smaller frame."""

_SCENE_PIXELS = 96 * 96  # A smaller picture may be all one thing: a dark, soft or square one.
_SIDE = 256
_CELL = 16
_BARE = 0.97  # A picture that is blank to this share has too little in it to measure blur by.
_LEAST_SHARPNESS = 0.13
_SAME_LEVELS = 8
_RUN = 12  # A seam is at least this long, in pixels.

_Levels = NDArray[np.int16]


class Quality(NamedTuple):
    """One frame's measures. Levels are out of 255, and shares out of 1.

    Attributes:
        light: The level that a tenth of the frame is above.
        contrast: The levels between its darkest and its brightest half per cent.
        sharpness: Its strongest fine detail over its strongest coarse detail, along the more
            blurred axis: 1 for hard edges, and 0 for none.
        blank: The share that shows no detail.
        noise: The share that is coloured noise.
        seams: The share that lies on hard, exactly level or upright edges, as broken blocks do.
        surface: The usual level of the part that shows no detail.
        tint: How much more red than blue that part is.
        pixels: How many it has.
    """

    light: float
    contrast: float
    sharpness: float
    blank: float
    noise: float
    seams: float
    surface: float
    tint: float
    pixels: float


@dataclass(frozen=True)
class Flaw:
    """What is wrong with a frame: one of the four types above, and the evidence in words."""

    type: str
    evidence: str

    def within(self, frame: str) -> str:
        """As a sentence about the start or the end frame."""
        return f"In the {frame} frame, {self.evidence} ({self.type})."


def measure(pixels: Pixels) -> Quality:
    """Takes a few milliseconds."""
    image = Image.fromarray(pixels)
    scale = min(1.0, _SIDE / max(image.size))
    width, height = (max(LEAST_SIDE, round(side * scale)) for side in image.size)
    colour = image.resize((width, height), Image.Resampling.BOX)
    small = colour.convert("L")
    light = _levels(np.asarray(small, np.int16), (0.9,))[0]
    if _spread(small) < 96:  # Things may differ from their table in colour alone.
        plane = max(colour.split(), key=_spread)
        small = plane if _spread(plane) > max(2 * _spread(small), 48) else small
    grey = np.asarray(small, np.int16)
    # Averaging would hide noise and soften seams.
    picked = np.asarray(image.resize((width, height), Image.Resampling.NEAREST), np.int16)
    least, darkest, brightest, most = _levels(grey, (0.0001, 0.005, 0.995, 0.9999))
    contrast = brightest - darkest
    if most - least > max(24, 2 * contrast) and contrast < 48:  # One small object.
        contrast = most - least
    smooth = _cells(np.asarray(small.reduce(2), np.int16), _CELL // 2)
    blank = smooth.max(axis=2) - smooth.min(axis=2) < 8
    means = np.asarray(colour.reduce(_CELL))[: blank.shape[0], : blank.shape[1]][blank]
    surface = np.median(means, axis=0) if blank.any() else np.zeros(3)
    return Quality(
        light=light,
        contrast=contrast,
        sharpness=_sharpness(grey),
        blank=float(blank.mean()),
        surface=float(surface.mean()),
        tint=float(surface[0] - surface[2]),
        pixels=image.width * image.height,
        noise=_noise(picked),
        seams=_seams(picked) + _seams(picked.transpose(1, 0, 2)),
    )


def flaw_of(frame: Quality, usual: Quality | None = None, *, moving: bool = False) -> Flaw | None:
    """What is wrong with a frame, by itself or against the `usual` frame of its camera.

    A `moving` camera may rightly see a bare table or be too near to focus, and has no usual frame.
    Nor has a small crop, which its step may change all over.
    """
    usual = frame if usual is None or moving else usual
    if frame.noise > min(1.5 * usual.noise + 0.03, 0.25):
        return Flaw(CORRUPTION, f"{frame.noise:.0%} of the picture is noise")
    small = frame.pixels < _SCENE_PIXELS
    if frame.light + frame.contrast < (20 if small else 70):
        return Flaw(LOW_VISIBILITY, f"the picture is nearly black (level {frame.light:.0f} of 255)")
    if frame.light > 250 and frame.contrast < 12:
        return Flaw(LOW_VISIBILITY, "the picture is washed out")
    if moving:
        return None
    if small:  # Only a picture with bold edges can show that they are soft.
        blurred = frame.contrast >= 64 and frame.sharpness < _LEAST_SHARPNESS
        words = f"the picture is blurred (sharpness {frame.sharpness:.2f})"
        return Flaw(BLUR, words) if blurred else None
    if frame.light < 0.5 * usual.light and frame.contrast < 0.55 * usual.contrast:
        level = f"level {frame.light:.0f} of 255, against {usual.light:.0f}"
        return Flaw(LOW_VISIBILITY, f"the picture is dark ({level})")
    blank = Flaw(OCCLUSION, f"{frame.blank:.0%} of the picture shows nothing")
    nothing = frame.contrast < 12 or frame.blank == 1
    if nothing or frame.blank - usual.blank > 0.8 * (1 - usual.blank) + 0.01:
        return blank
    sparse = min(frame.blank, usual.blank) > _BARE
    if not sparse and frame.sharpness < max(0.55 * usual.sharpness, _LEAST_SHARPNESS):
        against = f", against {usual.sharpness:.2f}" if usual != frame else ""
        return Flaw(BLUR, f"the picture is blurred (sharpness {frame.sharpness:.2f}{against})")
    if frame.blank > usual.blank + 0.35:
        return blank
    if broken(frame, usual):
        return Flaw(CORRUPTION, "the picture is broken into blocks or bands")
    return None


def broken(frame: Quality, usual: Quality) -> bool:
    return frame.seams > 1.5 * usual.seams + 0.004


def flaw_alone(frame: Quality, *, moving: bool) -> Flaw | None:
    """What is wrong with one end of a step, whatever the other will show."""
    flaw = flaw_of(frame, moving=moving)
    maybe_bare = flaw and flaw.type == OCCLUSION
    return None if maybe_bare else flaw


def flaw_beside(frame: Quality, other: Quality, *, moving: bool) -> Flaw | None:
    """What is wrong with one end of a step, allowing for what a step may rightly change."""
    # It may bring straight edges into view, such as a drawer's.
    usual = other._replace(seams=max(other.seams, 0.008))
    if other.blank > _BARE:
        usual = usual._replace(sharpness=0)
    # It may clear a table, or put the first thing on one. A covered lens shows another colour.
    shifts = (frame.surface - other.surface, frame.tint - other.tint)
    if 0.3 <= other.blank < frame.blank and max(map(abs, shifts)) <= _SAME_LEVELS:
        if frame.blank > _BARE and not flaw_of(other):
            return None
        usual = usual._replace(blank=frame.blank)
    return flaw_of(frame, usual, moving=moving)


def _spread(plane: Image.Image) -> float:
    least, most = _levels(np.asarray(plane, np.int16), (0.0001, 0.9999))
    return most - least


def _levels(values: _Levels, shares: tuple[float, ...]) -> list[float]:
    """Quantiles of whole numbers from 0, without sorting them."""
    below = np.bincount(values.ravel()).cumsum()
    return np.searchsorted(below, np.array(shares) * values.size).astype(float).tolist()


def _sharpness(grey: _Levels) -> float:
    ratios = []
    for rows in (grey, grey.T):
        bends = [np.abs(rows[2 * n :] - 2 * rows[n:-n] + rows[: -2 * n]) for n in (1, 4)]
        fines, coarses = (_levels(bend, (0.997, 0.9998)) for bend in bends)
        # A small object on a bare table has too few edges to show among the strongest 0.3%.
        scarce = fines[1] > max(24, 4 * fines[0], coarses[1] / 2)
        fine, coarse = (fines[1], coarses[1]) if scarce else (fines[0], coarses[0])
        if coarse > 4:  # An axis with no edge across it says nothing, unless neither has one.
            ratios.append(min(1.0, max(fine - 2, 0) / coarse))
    return min(ratios, default=0.0)


def _cells(values: _Levels, side: int) -> _Levels:
    """Shape (rows, columns, side * side)."""
    rows, columns = values.shape[0] // side, values.shape[1] // side
    cells = values[: rows * side, : columns * side].reshape(rows, side, columns, side)
    return cells.transpose(0, 2, 1, 3).reshape(rows, columns, -1)


def _noise(rgb: _Levels) -> float:
    # Real texture changes the brightness from pixel to pixel, and hardly the hue.
    hue = rgb[..., 0] + rgb[..., 2] - 2 * rgb[..., 1]
    checked = np.abs(hue[2:, 2:] - hue[:-2, 2:] - hue[2:, :-2] + hue[:-2, :-2])
    # An edge between two colours leaves a quarter of its cell clear, and noise does not.
    quarters = (_cells(checked, _CELL // 4) > 30).sum(axis=2, dtype=np.int16)
    return float(np.mean(_cells(quarters, 2).min(axis=2) >= 8))


def _seams(rgb: _Levels) -> float:
    """The share of pixels on a run of jumps between the same two rows."""
    steps = np.abs(rgb[1:] - rgb[:-1])
    jumps = np.maximum(np.maximum(steps[..., 0], steps[..., 1]), steps[..., 2])
    hard = (jumps[1:-1] > 20) & (jumps[1:-1] > 2 * np.maximum(jumps[:-2], jumps[2:]))
    runs = hard[:, : hard.shape[1] // _RUN * _RUN].reshape(len(hard), -1, _RUN)
    return float(np.mean(runs.sum(axis=2) >= _RUN - 2))
