"""The parts of each view that the user wants judged, or never judged."""

import argparse
from collections.abc import Mapping, Sequence

import numpy as np

from guardian_ros.core.errors import InputError, suggest
from guardian_ros.core.settings import Settings
from guardian_ros.teach.lesson import Box

Boxes = dict[str, list[Box]]
"""By a view's name."""
Marked = tuple[str, Box | None]
"""A view's name and a box. None takes away those that the view had."""

_SIDE = 1000  # Pixels, of a picture that is finer than any that a judge learns from.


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
    elif not all(0 <= side <= 1 for side in box):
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
        judged = np.ones((_SIDE, _SIDE), bool)
        for hole in holes:
            judged[_pixels(hole)] = False
        for box in regions.get(view, [(0.0, 0.0, 1.0, 1.0)]):
            if not judged[_pixels(box)].any():
                raise InputError(
                    f"All of {','.join(f'{side:g}' for side in box)} in the view '{view}' is "
                    "ignored, so nothing is left to judge. --views leaves a whole view out."
                )


def _pixels(box: Box) -> tuple[slice, slice]:
    left, top, right, bottom = (round(side * _SIDE) for side in box)
    return slice(top, bottom), slice(left, right)
