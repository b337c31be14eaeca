"""A page with each attempt's curve beside its video."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Final

import numpy as np
from PIL import Image

from guardian_ros.core.progress import Progress
from guardian_ros.core.timeline import Timeline, View
from guardian_ros.episodes.video_writer import VideoWriter
from guardian_ros.evaluate.report import write_page
from guardian_ros.evaluate.statistics import Figures
from guardian_ros.evaluate.watching.summary import in_words

VIDEOS: Final = "videos"

_HEIGHT: Final = 240
_MOST_VIEWS: Final = 3


def filming(watched: Iterator[tuple[Timeline, Progress]], path: Path) -> list[Progress]:
    """Write the frames that were looked at, side by side, and return the progress at each."""
    path.parent.mkdir(parents=True, exist_ok=True)
    course, video = [], None
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(path.open("wb"))
        for moment, progress in watched:
            strip = np.hstack([_small(view) for view in moment.views[:_MOST_VIEWS]])
            if video is None:
                video = VideoWriter(file, (strip.shape[1], _HEIGHT), crf=28)
                stack.callback(video.close)
            video.add(strip, progress.elapsed_s)
            course.append(progress)
    return course


def write_report(path: Path, judge: str, episodes: Sequence[Figures]) -> None:
    template = Path(__file__).with_name("report.jinja")
    write_page(path, template, judge=judge, episodes=episodes, in_words=in_words)


def _small(view: View) -> np.ndarray:
    image = Image.fromarray(view.frames[-1].read())
    return np.asarray(image.resize((max(2, image.width * _HEIGHT // image.height), _HEIGHT)))
