"""The examples that a judge keeps, so that more can be added without the first recordings.

Each task's folder is an episode folder, with the part of each episode that a judge is shown.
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
from guardian_ros.core.timeline import View
from guardian_ros.episodes import Episode, Skipped, read_folder
from guardian_ros.episodes.writer import EpisodeWriter
from guardian_ros.teach.demonstrations.lesson import (
    ENOUGH_DEMONSTRATIONS,
    LEAST_DEMONSTRATIONS,
    Lesson,
)
from guardian_ros.teach.synthesis.subtasks import group_of

MOST_EXAMPLES: Final = 200
"""Of one task. Teaching takes time with the square of their number."""
MOST_SIGNAL_EXAMPLES: Final = 5000
"""Of one task that has no camera."""

_LONGEST_SIDE = 1280


def keep(folder: Path, episode: Episode, *, confirmed: bool) -> None:
    """Add `episode`, which has a label, to a task's examples."""
    question = episode.question()
    views = tuple(
        View(v.name, _small(v.start), _small(v.frames[-1].read()), v.moving) for v in question.views
    )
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
        latest[row.timeline.digest()] = row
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
        confirmed={episode.id for episode in demonstrations if episode.extra["confirmed"]},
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


def _small(frame: Pixels) -> Pixels:
    image = Image.fromarray(frame)
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return np.asarray(image)
