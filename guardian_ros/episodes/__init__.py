"""Recorded attempts: reading them from wherever users keep them, and writing our own format."""

from guardian_ros.episodes.episode import Episode, Skipped
from guardian_ros.episodes.images import read_image
from guardian_ros.episodes.readers.folder import read_folder
from guardian_ros.episodes.video import first_and_last
from guardian_ros.episodes.writer import EpisodeWriter

__all__ = [
    "Episode",
    "EpisodeWriter",
    "Skipped",
    "first_and_last",
    "read_folder",
    "read_image",
]
