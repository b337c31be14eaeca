"""The parts of each view that the user wants judged, or never judged."""

import argparse
import itertools
import math
from collections.abc import Mapping, Sequence

from guardian_ros.core.errors import InputError, suggest
from guardian_ros.core.settings import Settings
from guardian_ros.teach.lesson import Box

Boxes = dict[str, list[Box]]
"""By a view's name."""
Marked = tuple[str, Box | None]
"""A view's name and a box. None takes away those that the view had."""


def parse_marked(text: str) -> Marked:
    """An argparse type."""
    view, _, sides = (part.strip() for part in text.rpartition("="))
    if view and sides.lower() == "none":
        return view, None
    try:
        left, top, right, bottom = box = tuple(map(float, sides.strip("[]()").split(",")))
    except ValueError:
        view = ""
    if not view:
        problem = "must be a view's name and four numbers, like top=0.25,0.1,0.75,0.9"
    elif not all(math.isfinite(side) and 0 <= side <= 1 for side in box):
        problem = "must be in fractions of the picture, from 0 to 1, and not in pixels"
    elif left >= right or top >= bottom:
        problem = "must be LEFT,TOP,RIGHT,BOTTOM, with left under right and top under bottom"
    else:
        return view, (left, top, right, bottom)
    raise argparse.ArgumentTypeError(f"'{text}' {problem}")


def configured(settings: Settings, views: Sequence[str], *, required: bool) -> Boxes:
    """What `crop: region` asks of the fixed cameras. A lone camera stands for a lone view."""
    if settings.crop != "region":
        return {}
    lone = len(views) == len(settings.cameras) == 1
    found: Boxes = {}
    for camera in settings.cameras:
        if camera.region and not camera.moving and (lone or camera.name in views):
            left, top, right, bottom = camera.region
            found[views[0] if lone else camera.name] = [(left, top, right, bottom)]
    if required and not found:
        raise InputError(
            f"'crop' is region, but the config gives no 'region' to a fixed camera among "
            f"{', '.join(views)}. Give one, or use --region."
        )
    return found


def updated(
    kept: Mapping[str, Sequence[Sequence[float]]], given: Sequence[Marked], views: Sequence[str]
) -> Boxes:
    """`kept`, in which each view that is `given` has only its given boxes."""
    found: Boxes = {view: [(b[0], b[1], b[2], b[3]) for b in own] for view, own in kept.items()}
    for view in dict(given):
        if view not in views:
            hint = suggest(view, views) if views else "The judge has no camera."
            raise InputError(f"There is no view '{view}' to mark a part of. {hint}")
        found[view] = [box for name, box in given if name == view and box]
    return {view: boxes for view, boxes in found.items() if boxes}


def check_something_is_left(regions: Boxes, ignored: Boxes) -> None:
    for view, holes in ignored.items():
        for box in regions.get(view, [(0.0, 0.0, 1.0, 1.0)]):
            if all(any(_inside(x, y, hole) for hole in holes) for x, y in _cells(box, holes)):
                raise InputError(
                    f"All of {','.join(f'{side:g}' for side in box)} in the view '{view}' is "
                    "ignored, so nothing is left to judge. --views leaves a whole view out."
                )


def _cells(box: Box, holes: Sequence[Box]) -> list[tuple[float, float]]:
    """The middle of each cell into which the edges of `holes` cut `box`."""
    middles = []
    for low, high in ((0, 2), (1, 3)):
        edges = {one[side] for one in (box, *holes) for side in (low, high)}
        cuts = sorted(edge for edge in edges if box[low] <= edge <= box[high])
        middles.append([(a + b) / 2 for a, b in itertools.pairwise(cuts)])
    return [(x, y) for x in middles[0] for y in middles[1]]


def _inside(x: float, y: float, box: Box) -> bool:
    return box[0] <= x <= box[2] and box[1] <= y <= box[3]
