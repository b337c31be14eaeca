"""The verifier as a Python object, with no ROS."""

from guardian_ros.api.guardian import Guardian
from guardian_ros.api.inputs import Frame, Frames, Series, views_of
from guardian_ros.api.watching import Watching

__all__ = ["Frame", "Frames", "Guardian", "Series", "Watching", "views_of"]
