"""One pass over a camera's pixels: where the picture is faulty, and when the scene is still."""

from __future__ import annotations

import array
import collections
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import fft, ndimage

from guardian_ros.core.errors import InputError
from guardian_ros.core.notices import progress
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.timeline import View
from guardian_ros.research.diagnose.diagnosis import Span
from guardian_ros.sensing import quality
from guardian_ros.sensing.quality import Flaw, Quality, flaw_of, measure

QUALITY: Final = "visual_quality"
SHAKE: Final = "camera_instability"
MEASURED: Final = (
    quality.BLUR,
    quality.OCCLUSION,
    quality.CORRUPTION,
    quality.LOW_VISIBILITY,
    SHAKE,
)
"""The types that no model is asked about."""

SHAKE_RATE_HZ: Final = 4.0
"""At a lower frame rate, shaking cannot be told from panning."""

QUIET_S: Final = 1.0
"""A stage that takes longer shows its progress."""

_SIDE = 96
_TAPER = np.outer(*[np.hanning(_SIDE).astype(np.float32)] * 2)
_JOLT = 0.012  # Of the picture's side, between one frame's shift and the next's.
_BRIEFEST_S = 0.25  # A shorter fault is a passing arm, or the exposure settling.

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Stretch:
    """Frames in a row with one flaw. `shown_s` is the time of the middle one."""

    span: Span
    flaw: Flaw
    shown_s: float


@dataclass(frozen=True)
class Survey:
    """Attributes:
    times: Of each frame.
    motion: The share of each frame that differs from the one before.
    """

    times: Floats
    motion: Floats
    stretches: tuple[Stretch, ...]

    @property
    def period_s(self) -> float:
        return float(np.median(np.diff(self.times)))

    def flaw_at(self, time_s: float) -> Flaw | None:
        """Why the frame at that time cannot be judged."""
        inside = (s for s in self.stretches if s.span.start_s <= time_s < s.span.end_s)
        return next((s.flaw for s in inside if s.flaw.type != SHAKE), None)


def survey(view: View, *, checked: bool) -> Survey:
    """It keeps eleven numbers a frame, and no pixels.

    Raises:
        InputError: The view has fewer than two frames.
    """
    numbers, last = array.array("d"), None
    what = f"Surveying the frames of '{view.name}'"
    for frame in progress(iter(view.frames), what, after_s=QUIET_S):
        small = _Small(pixels := frame.read())
        moved = small.moved_from(last) if last else (0.0, 0.0, 0.0)
        numbers.extend((frame.time_s, frame.damaged, *moved, *measure(pixels)))
        last = small
    rows = np.frombuffer(numbers).reshape(-1, 5 + len(Quality._fields))
    if len(rows) < 2:
        raise InputError(f"The view '{view.name}' has fewer than two frames that can be decoded.")
    times, damaged, motion = rows[:, :3].T
    shifts, measures = rows[:, 3:5], rows[:, 5:]
    if not checked:
        return Survey(times, motion, ())
    usual = _usual(measures)
    flaws = [
        Flaw(quality.CORRUPTION, "the file's data is damaged")
        if broken
        else flaw_of(Quality(*row), usual, moving=view.moving)
        for broken, row in zip(damaged, measures, strict=True)
    ]
    period_s = float(np.median(np.diff(times)))
    stretches = list(_stretches(flaws, times, period_s))
    if not view.moving and period_s <= 1 / SHAKE_RATE_HZ:
        # A faulty frame's shift means nothing, and neither does the next one's.
        known = ~ndimage.binary_dilation([flaw is not None for flaw in flaws])
        stretches += _stretches(_shaking(shifts * known[:, None], period_s), times, period_s)
    return Survey(times, motion, tuple(stretches))


class _Small:
    def __init__(self, pixels: Pixels) -> None:
        image = Image.fromarray(pixels).convert("L").resize((_SIDE, _SIDE), Image.Resampling.BOX)
        self._grey = np.asarray(image, np.float32)
        self._spectrum = fft.rfft2((self._grey - self._grey.mean()) * _TAPER)

    def moved_from(self, other: _Small) -> tuple[float, float, float]:
        """The share that changed, and the whole picture's shift, by phase correlation."""
        changed = float(np.mean(np.abs(self._grey - other._grey) > 8))
        cross = self._spectrum * other._spectrum.conj()
        match = fft.fftshift(fft.irfft2(cross / (np.abs(cross) + 1e-3)))
        row, column = np.unravel_index(match.argmax(), match.shape)
        if match.max() < 0.15:  # Nothing matches: a cut, or a bare picture.
            return changed, 0.0, 0.0
        return changed, float(row / _SIDE - 0.5), float(column / _SIDE - 0.5)


def _usual(measures: Floats) -> Quality:
    """The camera at its best, so that a fault may fill up to four fifths of a clip."""

    def best(rows: Floats) -> Quality:
        low, high = (Quality(*np.quantile(rows, share, axis=0)) for share in (0.15, 0.85))
        return high._replace(blank=low.blank, noise=low.noise, seams=low.seams)

    # Noise and broken blocks would pass for detail, and a dark frame for one with no seams.
    frames = [Quality(*row) for row in measures[:: max(1, len(measures) // 1000)]]
    rough = best(measures)
    sound = [f for f in frames if f.noise <= rough.noise + 0.03 and not quality.broken(f, rough)]
    return best(np.array(sound or frames))


def _shaking(shifts: Floats, period_s: float) -> list[Flaw | None]:
    """A pan moves one way, and a knock moves once. Shaking keeps turning back."""
    reach = max(2, round(0.3 / period_s))
    moved = np.hypot(*shifts.T) > _JOLT / 2
    flaws: list[Flaw | None] = [None] * len(shifts)
    groups, _ = ndimage.label(
        ndimage.binary_closing(np.pad(moved, reach), np.ones(reach))[reach:-reach]
    )
    for (frames,) in ndimage.find_objects(groups):
        steps = shifts[frames][moved[frames]]
        turns = np.sum(np.sum(steps[1:] * steps[:-1], axis=1) < 0)
        size = float(np.hypot(*steps.T).mean())
        count = frames.stop - frames.start
        if turns >= max(2, count * period_s) and size > _JOLT:
            flaw = Flaw(SHAKE, f"the picture jumps to and fro by {size:.0%} of its size")
            # The last shift is the one that brings the picture back.
            flaws[frames.start : frames.stop - 1] = [flaw] * (count - 1)
    return flaws


def _stretches(flaws: Sequence[Flaw | None], times: Floats, period_s: float) -> Iterator[Stretch]:
    """A frame or two that differ from those around them do not break a stretch."""
    ends = np.append(times[1:], times[-1] + period_s)
    reach = round(_BRIEFEST_S / period_s)
    types = [flaw.type if flaw else "" for flaw in flaws]
    smooth = []
    for n, own in enumerate(types):
        before, after = types[max(0, n - reach) : n], types[n + 1 : n + 1 + reach]
        votes = collections.Counter(filter(None, (own, *before, *after)))
        smooth.append(votes.most_common(1)[0][0] if own or (any(before) and any(after)) else "")
    for name, run in itertools.groupby(range(len(types)), smooth.__getitem__):
        frames = list(run)
        own_frames = [n for n in frames if name and types[n] == name]
        span = Span(float(times[frames[0]]), float(ends[frames[-1]]))
        if own_frames and (len(own_frames) * period_s >= _BRIEFEST_S or name == quality.CORRUPTION):
            middle = own_frames[len(own_frames) // 2]
            flaw = flaws[middle]
            assert flaw is not None
            yield Stretch(span, flaw, float(times[middle]))
