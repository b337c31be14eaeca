import numpy as np

from guardian_ros.judges.goal.reasons import _hue
from guardian_ros.judges.goal.seeing.patches import Patches


def test_the_colour_that_is_named_is_that_of_the_thing_in_the_box():
    purple, blue = (0.4, -0.5), (-0.1, -0.8)
    together, scattered = [(0.2, 0.2), (0.22, 0.2)], [(0.8, 0.1), (0.5, 0.5), (0.1, 0.9)]
    values = np.array([purple] * 2 + [blue] * 3, np.float16)
    patches = Patches(values, np.array(together + scattered), np.ones(5, bool))
    assert (_hue(patches), _hue(patches[np.arange(2, 5)])) == ("purple", "blue")
