"""Hard failures, made up from a success by moving its pixels. Only fixed cameras are changed.

The robot reaches in from the edge of the picture, so the object is what changed apart from that
edge, and at the far end of what is joined to it.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from PIL import Image
from scipy import ndimage

from guardian_ros.core.pixels import Pixels
from guardian_ros.core.timeline import View
from guardian_ros.judges.goal.checks.change import widened
from guardian_ros.judges.goal.seeing.appearance import Mask, changed_pixels, colour_map
from guardian_ros.judges.goal.seeing.camera import Camera
from guardian_ros.judges.goal.seeing.objects import apart_from_edge, arrived

_ROBOT = 0.4  # Of the way from where it enters to the farthest change that is joined to it.
_LEAST_PIXELS = 30
_SHIFT = 0.2  # Of the picture.


def made_up(camera: Camera, view: View) -> Mapping[str, View]:
    """By their kinds; none where the robot and the object cannot be told apart."""
    start, end = view.start, view.frames[-1].read()
    if not camera.fixed or start.shape != end.shape:
        return {}
    framing = camera.framing(start)
    maps = [colour_map(frame, camera.relit(framing, frame).gain) for frame in (start, end)]
    changed = widened(changed_pixels(*maps))
    robot, ends = _robot(changed), {}
    things = changed & ~robot
    if things.sum() < _LEAST_PIXELS:
        return {}
    if robot.sum() >= _LEAST_PIXELS:
        ends["stayed"] = _pasted(start, end, widened(things))
    if (result := arrived(apart_from_edge(changed), *maps)).sum() < _LEAST_PIXELS:
        result = things
    emptied = _pasted(start, end, widened(result))
    towards = 1 if ndimage.center_of_mass(result)[1] < len(result) / 2 else -1
    moved = np.roll(end, round(towards * _SHIFT * end.shape[1]), axis=1)
    there = np.roll(result, round(towards * _SHIFT * len(result)), axis=1)
    ends["displaced"] = _pasted(moved, emptied, there)
    ends["other_object"] = _pasted(np.roll(end, 1, axis=2), end, result)
    return {
        kind: replace(view, frames=View(view.name, start, own).frames) for kind, own in ends.items()
    }


def _robot(changed: Mask) -> Mask:
    joined = changed & ~apart_from_edge(changed)
    entry = joined.copy()
    entry[1:-1, 1:-1] = False
    if not entry.any():
        return entry
    reach = ndimage.distance_transform_edt(~entry)
    return joined & (reach <= _ROBOT * reach[joined].max())


def _pasted(top: Pixels, under: Pixels, where: Mask) -> Pixels:
    soft = Image.fromarray(where.astype(np.uint8) * 255).resize(
        under.shape[1::-1], Image.Resampling.BILINEAR
    )
    return np.asarray(Image.composite(Image.fromarray(top), Image.fromarray(under), soft))
