"""A verdict, or an attempt's progress, as a picture that reads from across a lab."""

import functools
import math
from dataclasses import dataclass
from typing import Any, Final

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from guardian_ros.core.pixels import Pixels
from guardian_ros.core.progress import Progress
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import Advice, Basis, Kind, Outcome, Region, Verdict
from guardian_ros.episodes.images import reference_picture

SIZE: Final = (1280, 960)
"""Width and height. They never change, so that overlays can be recorded as a video."""

COLOURS: Final = {
    Outcome.PASS: (22, 140, 70),
    Outcome.FAIL: (205, 40, 40),
    Outcome.UNKNOWN: (176, 116, 0),
}
_PAPER, _INK, _FAINT, _MARK = (22, 24, 28), (255, 255, 255), (160, 166, 176), (255, 220, 0)
_GUESS: Final = (96, 100, 110)
_RUNNING, _BAR = (38, 62, 104), (62, 118, 208)
_MARGIN: Final = 24
_BANNER_BOTTOM, _FRAMES_TOP, _FRAMES_BOTTOM = 160, 240, 800
_GAP: Final = 8
_LINE: Final = 4


@dataclass(frozen=True)
class _Tile:
    label: str
    pixels: Pixels
    marks: list[Region]


def outcome_text(verdict: Verdict) -> str:
    return f"{verdict.outcome.name}?" if verdict.basis == Basis.GUESS else verdict.outcome.name


def colour_of(verdict: Verdict) -> tuple[int, int, int]:
    return _GUESS if verdict.basis == Basis.GUESS else COLOURS[verdict.outcome]


def advice_text(verdict: Verdict, max_retries: int) -> str:
    """Such as `RETRY 2 of 3`."""
    text = verdict.advice.name.replace("_", " ")
    if verdict.advice is Advice.RETRY and max_retries > 0:
        return f"{text} {verdict.retries_used} of {max_retries}"
    return text


def render(verdict: Verdict, views: tuple[View, ...], max_retries: int) -> Pixels:
    """The overlay, shape (960, 1280, 3)."""
    title = f"Plan: {verdict.task}" if verdict.kind is Kind.PLAN else verdict.subtask
    counts = f"retries {verdict.retries_used}  |  replans {verdict.replans_used}"
    footer = f"{counts} | {verdict.latency_s:.2f} s | {verdict.judge}".strip(" |")
    canvas = _page(title or verdict.attempt_id, _tiles(verdict, views), verdict.reasoning, footer)
    draw, right = ImageDraw.Draw(canvas), SIZE[0] - _MARGIN
    draw.rectangle((0, 0, SIZE[0], _BANNER_BOTTOM), colour_of(verdict))
    draw.text((_MARGIN, 80), outcome_text(verdict), _INK, _font(124), "lm", stroke_width=3)
    draw.text((right, 56), advice_text(verdict, max_retries), _INK, _font(68), "rm", stroke_width=1)
    facts = [(verdict.category or verdict.fault).replace("_", " ")]
    if verdict.basis == Basis.GUESS:
        facts.append("A GUESS, not evidence")
    elif verdict.p_success is not None:
        facts.append(f"P(success) {verdict.p_success:.2f}")
    draw.text((right, 124), "  |  ".join(filter(None, facts)), _INK, _font(38), "rm")
    return np.asarray(canvas)


def render_progress(progress: Progress, views: tuple[View, ...]) -> Pixels:
    """The same size, and never green or red: it is no verdict. Each view's last frame is shown."""
    tiles = [_Tile(view.name, view.frames[-1].read(), []) for view in views]
    footer = f"{progress.elapsed_s:.1f} s | watched at {progress.rate_hz:.1f} Hz"
    canvas = _page(progress.subtask, tiles, progress.reasoning, footer)
    draw, width, share = ImageDraw.Draw(canvas), SIZE[0], progress.share or 0.0
    trouble = progress.warning or progress.fault
    draw.rectangle((0, 0, width, _BANNER_BOTTOM), COLOURS[Outcome.UNKNOWN] if trouble else _RUNNING)
    draw.rectangle((0, _BANNER_BOTTOM - 24, share * width, _BANNER_BOTTOM), _BAR)
    state = "LOOKS DONE" if progress.done else trouble.replace("_", " ").upper() or "RUNNING"
    draw.text((_MARGIN, 70), state, _INK, _font(84), "lm", stroke_width=2)
    if progress.share is not None:
        draw.text((width - _MARGIN, 70), f"{share:.0%}", _INK, _font(84), "rm")
    return np.asarray(canvas)


def _page(title: str, tiles: list[_Tile], reasoning: str, footer: str) -> Image.Image:
    """Everything below the banner. With no tiles, the reasoning takes their place."""
    canvas = Image.new("RGB", SIZE, _PAPER)
    draw = ImageDraw.Draw(canvas)
    for line in _wrap(title, 50, 1):
        draw.text((_MARGIN, 200), line, _INK, _font(50), "lm")
    if tiles:
        _paste_tiles(canvas, tiles)
    top, size, lines = (_FRAMES_BOTTOM + 12, 30, 3) if tiles else (_FRAMES_TOP + 40, 44, 10)
    for row, line in enumerate(_wrap(reasoning, size, lines)):
        draw.text((_MARGIN, top + row * size * 6 // 5), line, _INK, _font(size))
    for line in _wrap(footer, 20, 1):
        draw.text((_MARGIN, SIZE[1] - 10), line, _FAINT, _font(20), "ld")
    return canvas


def _paste_tiles(canvas: Image.Image, tiles: list[_Tile]) -> None:
    """In the grid that shows them largest."""
    room = (SIZE[0] - 2 * _MARGIN + _GAP, _FRAMES_BOTTOM - _FRAMES_TOP + _GAP)

    def sizes(columns: int) -> list[tuple[int, int]]:
        box = (room[0] // columns - _GAP, room[1] // math.ceil(len(tiles) / columns) - _GAP)
        return [_fitted(tile.pixels, box) for tile in tiles]

    columns = max(range(1, len(tiles) + 1), key=lambda n: sum(w * h for w, h in sizes(n)))
    pitch = [max(size[axis] for size in sizes(columns)) + _GAP for axis in (0, 1)]
    left = _MARGIN + (room[0] - columns * pitch[0]) // 2
    top = _FRAMES_TOP + (room[1] - math.ceil(len(tiles) / columns) * pitch[1]) // 2
    for index, (tile, size) in enumerate(zip(tiles, sizes(columns), strict=True)):
        row, column = divmod(index, columns)
        canvas.paste(_drawn(tile, size), (left + column * pitch[0], top + row * pitch[1]))


def _tiles(verdict: Verdict, views: tuple[View, ...]) -> list[_Tile]:
    """Each view's start and end or, with examples to compare, their views' ends beside them."""
    examples = [
        _Tile(caption, picture, [shown.region])
        for caption, shown in (verdict.examples if views else ())
        if (picture := reference_picture(shown)) is not None
    ]
    compared = {tile.marks[0].view for tile in examples}
    tiles = []
    for view in views:
        marks = [region for region in verdict.evidence if region.view == view.name]
        if examples and view.name not in compared:
            continue
        if view.end is None:
            tiles.append(_Tile(f"{view.name}: scene", view.start, marks))
            continue
        if not examples:
            tiles.append(_Tile(f"{view.name}: start", view.start, []))
        tiles.append(_Tile(f"{view.name}: end", view.end, marks))
    return tiles + examples


def _fitted(pixels: Pixels, box: tuple[int, int]) -> tuple[int, int]:
    height, width = pixels.shape[:2]
    scale = min(box[0] / width, box[1] / height)
    return max(1, round(width * scale)), max(1, round(height * scale))


def _drawn(tile: _Tile, size: tuple[int, int]) -> Image.Image:
    picture = Image.fromarray(tile.pixels).resize(size, Image.Resampling.BILINEAR, reducing_gap=2)
    draw, (w, h) = ImageDraw.Draw(picture), size
    draw.rectangle((0, 0, _font(24).getlength(tile.label) + 16, 34), _PAPER)
    draw.text((8, 17), tile.label, _INK, _font(24), "lm")
    for region in tile.marks:
        xs, ys = sorted((region.left, region.right)), sorted((region.top, region.bottom))
        # The line goes round the box, or it would hide a small thing.
        left, top = max(0, xs[0] * w - _LINE), max(0, ys[0] * h - _LINE)
        right, bottom = min(w, xs[1] * w + _LINE), min(h, ys[1] * h + _LINE)
        draw.rectangle((left, top, max(left, right), max(top, bottom)), None, _MARK, _LINE)
    return picture


def _wrap(text: str, size: int, max_lines: int) -> list[str]:
    """Lines that fit between the margins. The last ends in dots if the text goes on."""
    font, rest, width = _font(size), " ".join(text.split()), SIZE[0] - 2 * _MARGIN
    lines: list[str] = []
    while rest and len(lines) < max_lines:
        dots = "..." if len(lines) == max_lines - 1 else ""
        line = rest[: 4 * width // size]
        while len(line) > 1 and font.getlength(line if line == rest else line + dots) > width:
            line = line.rpartition(" ")[0] or line[:-1]
        rest = rest[len(line) :].lstrip()
        lines.append(line + dots if rest else line)
    return lines


@functools.cache
def _font(size: int) -> Any:
    """DejaVu covers more alphabets, and every Ubuntu desktop has it. Pillow's own always exists."""
    try:
        return ImageFont.truetype("DejaVuSans.ttf", size)
    except OSError:
        return ImageFont.load_default(size)
