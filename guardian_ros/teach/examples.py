"""The examples that a judge keeps, so that more can be added without the first recordings.

Each task's folder is an episode folder, with the part of each episode that a judge is shown.
Some successes also keep frames from in between, from which watching is learned.
"""

import collections
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Final

import numpy as np
from PIL import Image

from guardian_ros.core.errors import InputError
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.question import Question
from guardian_ros.core.timeline import Frame, View
from guardian_ros.episodes import Episode, Skipped, read_folder
from guardian_ros.episodes.writer import EpisodeWriter
from guardian_ros.teach.lesson import (
    ENOUGH_DEMONSTRATIONS,
    LEAST_DEMONSTRATIONS,
    Lesson,
)
from guardian_ros.teach.synthesis.subtasks import group_of

MOST_EXAMPLES: Final = 200
"""Of one task. Teaching takes time with the square of their number."""
MOST_SIGNAL_EXAMPLES: Final = 5000
"""Of one task that has no camera."""

MOST_FILMED: Final = 12
"""Of one task: how many demonstrations, the newest, watching is learned from."""

_LONGEST_SIDE, _LONGEST_SIDE_BETWEEN = 1280, 640
_LEAST_FRAMES, _MOST_FRAMES = 5, 40
_LEAST_GAP_S = 0.2


def is_filmed(episode: Episode) -> bool:
    """Whether it has enough frames to show how it ran."""
    return bool(episode.views) and all(len(v.frames) >= _LEAST_FRAMES for v in episode.views)


def keep(folder: Path, episode: Episode, *, confirmed: bool, film: bool) -> None:
    """Add `episode`, which has a label, to a task's examples; with `film`, its course too."""
    question = episode.question()
    views = tuple(
        View(v.name, _small(v.start), _small(v.frames[-1].read()), v.moving) for v in question.views
    )
    if film and is_filmed(episode):
        times = _even_times(episode.views[0])
        views = tuple(_filmed(*pair, times) for pair in zip(views, episode.views, strict=True))
    signals = tuple(signal for signal in question.signals if signal.read().channels)
    EpisodeWriter(folder, "jpg").append(
        episode.id,
        replace(question, views=views, signals=signals),
        success=episode.success,
        source=episode.source,
        category=episode.category,
        confirmed=confirmed,
        group=group_of(episode),
    )


def lesson_in(
    folder: Path, instruction: str, cut_short: Mapping[tuple[str, str], Question]
) -> Lesson:
    """The examples in a task's folder. Of two with the same content, the later one holds.

    Args:
        cut_short: By source and id.

    Raises:
        InputError: They are too few or too many.
    """
    latest = {}
    for row in read_folder(folder):
        if isinstance(row, Skipped):
            raise InputError(f"The judge's examples are damaged: {row}")
        latest[row.timeline.judged().digest()] = row
    uses: collections.Counter[str] = collections.Counter()
    examples, cuts = [], {}
    for episode in latest.values():
        uses[episode.id] += 1
        name = episode.id if uses[episode.id] == 1 else f"{episode.id} ({uses[episode.id]})"
        examples.append(replace(episode, id=name))
        if name == episode.id and (cut := cut_short.get((episode.source, episode.id))):
            cuts[name] = cut
    demonstrations = [episode for episode in examples if episode.success]
    check_count(instruction, demonstrations, len(examples))
    return Lesson(
        instruction=instruction,
        folder=folder,
        demonstrations=demonstrations,
        failures=[episode for episode in examples if not episode.success],
        confirmed={episode.id for episode in examples if episode.extra["confirmed"]},
        cut_short=cuts,
    )


def check_count(instruction: str, demonstrations: list[Episode], examples: int) -> None:
    if len(demonstrations) < LEAST_DEMONSTRATIONS:
        ids = ", ".join(episode.id for episode in demonstrations) or "none"
        raise InputError(
            f"'{instruction}' has too few different demonstrations ({ids}). Record at least "
            f"{ENOUGH_DEMONSTRATIONS}, or better ten. If it is another wording of a task that has "
            "them, add --alias, or give every episode the same --instruction."
        )
    most = MOST_EXAMPLES if demonstrations[0].views else MOST_SIGNAL_EXAMPLES
    if examples > most:
        raise InputError(
            f"'{instruction}' has {examples} examples; the limit is {most}. Add --sample."
        )


def _even_times(view: View) -> list[float]:
    first_s, last_s = view.frames[0].time_s, view.frames[-1].time_s
    count = np.clip(1 + round((last_s - first_s) / _LEAST_GAP_S), _LEAST_FRAMES, _MOST_FRAMES)
    return np.linspace(first_s, last_s, min(count, len(view.frames))).tolist()


def _filmed(judged: View, whole: View, times: list[float]) -> View:
    """`judged`, with the frames of `whole` that are nearest to the times in between."""
    late_s = (times[-1] - times[0]) / (len(whole.frames) - 1) / 2
    middle = whole.sampled([time_s + late_s for time_s in times[1:-1]]).frames
    between = (_small(frame.read(), _LONGEST_SIDE_BETWEEN) for frame in middle)
    pictures = (judged.start, *between, judged.frames[-1].read())
    return replace(judged, frames=[Frame.of(*pair) for pair in zip(times, pictures, strict=True)])


def _small(frame: Pixels, longest_side: int = _LONGEST_SIDE) -> Pixels:
    image = Image.fromarray(frame)
    image.thumbnail((longest_side, longest_side))
    return np.asarray(image)
