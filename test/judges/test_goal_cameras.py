"""How the goal judge frames a camera's pictures. No model is needed."""

import numpy as np
import pytest
from PIL import Image
from table import SIZE, background, frames

from guardian_ros.core.timeline import View
from guardian_ros.judges.goal.learning.cameras import learn_camera, zoomed
from guardian_ros.judges.goal.seeing.alignment import UNMOVED, find_transform


@pytest.mark.parametrize("box", [(20, 12, 320, 237), (0, 0, 290, 217), (30, 0, 320, 218)])
def test_a_nudge_is_found_though_an_object_has_moved(box):
    nudged = np.asarray(Image.fromarray(frames(1)[1]).resize(SIZE, box=box))
    corners = np.column_stack([np.reshape(box, (2, 2)) / SIZE, [1, 1]])
    found = corners @ find_transform(frames(0)[0], nudged).T
    assert found[:, :2] == pytest.approx(np.array([[0, 0], [1, 1]]), abs=0.01)


@pytest.mark.parametrize("frame", [frames(1)[1], background(5), Image.new("RGB", SIZE)])
def test_a_moved_object_or_another_sight_is_no_nudge(frame):
    assert find_transform(frames(0)[0], np.asarray(frame)) is UNMOVED


def test_it_zooms_in_only_on_a_task_that_fills_little_of_the_frame():
    def from_afar(frame):
        wide = background(3).resize((1280, 960))
        wide.paste(Image.fromarray(frame), (800, 100))
        return np.asarray(wide)

    near = [View("top", *frames(n)) for n in range(3)]
    assert zoomed(learn_camera(near), [near]).window is UNMOVED
    far = [View("top", *map(from_afar, frames(n))) for n in range(3)]
    camera = zoomed(learn_camera(far), [far])
    low, high = camera.in_frame(np.array([[0, 0], [1, 1]]), UNMOVED) * (1280, 960)
    assert (low <= (840, 145)).all()
    assert (high >= (1060, 307)).all()
    assert (high - low).max() < 400


def test_a_camera_that_moves_is_noticed_though_nothing_says_so():
    views = [View("a", np.asarray(background()), np.asarray(background(n))) for n in (1, 2, 3)]
    assert not learn_camera(views).fixed
