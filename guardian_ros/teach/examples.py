"""The examples that a judge keeps, so that more can be added without the first recordings.

Each task's folder is an episode folder, with the part of each episode that a judge is shown.
Some successes also keep frames from in between, from which watching is learned.
"""

import json
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Final

import numpy as np
from PIL import Image

from guardian_ros.core.errors import InputError
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.question import Question
from guardian_ros.core.timeline import Frame, View
from guardian_ros.episodes import Episode, read_folder
from guardian_ros.episodes.kept import LEAST_FRAMES, is_filmed, key_of, stored
from guardian_ros.episodes.readers.folder import INDEX
from guardian_ros.episodes.writer import EpisodeWriter
from guardian_ros.sensing.change import changed_cells
from guardian_ros.teach.lesson import ENOUGH_DEMONSTRATIONS, LEAST_DEMONSTRATIONS

MOST_EXAMPLES: Final = 5000
"""Of one task."""
OWN_FILES: Final = (INDEX, "frames")
"""What is not learned, in a task's folder."""

_LONGEST_SIDE, _LONGEST_SIDE_BETWEEN = 1280, 640
_MOST_FRAMES = 40
_LEAST_GAP_S = 0.2
_CUT_SHORT, _CUT_SHARE = 10, 1 / 3
_PAST_COMPRESSION = 36  # Levels. Frames in between are compressed harder, which smears vivid edges.


class Keeper:
    """Adds to one task's examples."""

    def __init__(self, folder: Path) -> None:
        self._writer = EpisodeWriter(folder, "jpg")
        self._known = {e.extra.get("origin"): e for e in stored(folder).values()}

    def keep(self, episode: Episode, *, confirmed: bool, film: bool) -> bool:
        """Whether it was news. With `film`, its course is kept too.

        Raises:
            InputError: It cannot be read. Nothing is then added.
        """
        question = episode.question()
        origin = question.digest()
        if old := self._known.get(origin):
            label = (old.success, old.category, old.extra["confirmed"])
            if not confirmed or label == (episode.success, episode.category, confirmed):
                return False
            film = film or is_filmed(old)
        views = tuple(
            View(v.name, _small(v.start), _small(v.frames[-1].read()), v.moving)
            for v in question.views
        )
        if film and is_filmed(episode):
            times = _even_times(episode.views[0])
            views = tuple(_filmed(*pair, times) for pair in zip(views, episode.views, strict=True))
        signals = tuple(signal for signal in question.signals if signal.read().channels)
        self._writer.append(
            episode.id,
            replace(question, views=views, signals=signals),
            success=episode.success,
            source=episode.source,
            category=episode.category,
            confirmed=confirmed,
            group=episode.group,
            origin=origin,
        )
        return True


def remove(folder: Path, keys: Collection[str]) -> None:
    """Take these examples out, with their files."""
    lines = (folder / INDEX).read_text(encoding="utf-8").splitlines(keepends=True)
    rows = zip(lines, read_folder(folder), strict=True)
    left = [line for line, row in rows if isinstance(row, Episode) and key_of(row) not in keys]
    (folder / INDEX).write_text("".join(left), encoding="utf-8")
    used: set[str] = set()
    for fields in map(json.loads, left):
        used.update(*fields["views"].values(), fields.get("signals", {}).values())
    for file in (folder / "frames").iterdir():
        if f"frames/{file.name}" not in used:
            file.unlink()


def move(folder: Path, to: Path) -> None:
    """Give a task's examples to another as they are, so that a later label still finds its own."""
    shutil.copytree(folder / "frames", to / "frames", dirs_exist_ok=True)
    with (to / INDEX).open("ab") as index:
        index.write((folder / INDEX).read_bytes())
    shutil.rmtree(folder)


def unlearn(folder: Path) -> None:
    """Leave only the examples in a task's folder."""
    for path in folder.iterdir():
        if path.name not in OWN_FILES:
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def check_count(
    instruction: str, demonstrations: Sequence[Episode], examples: int, hint: str = ""
) -> None:
    if len(demonstrations) < LEAST_DEMONSTRATIONS:
        ids = ", ".join(episode.id for episode in demonstrations) or "none"
        raise InputError(
            f"'{instruction}' has too few different demonstrations ({ids}). Record at least "
            f"{ENOUGH_DEMONSTRATIONS}, or better ten. If it is another wording of a task that has "
            "them, add --alias, or give every episode the same --instruction. Many instructions "
            f"with few episodes each are for --method head.{hint}"
        )
    if examples > MOST_EXAMPLES:
        raise InputError(
            f"'{instruction}' has {examples} examples; the limit is {MOST_EXAMPLES}. Add --sample."
        )


def cut_short(demonstrations: Sequence[Episode]) -> Mapping[str, Question]:
    """The first part of the newest ones that have samples in between."""
    cuts = {}
    for episode in [e for e in demonstrations if is_filmed(e) or not e.views][-_CUT_SHORT:]:
        if episode.views:
            times = [frame.time_s for frame in episode.views[0].frames]
        else:
            times = episode.signals[0].read().times.tolist()
        if last := int((len(times) - 1) * _CUT_SHARE):
            cut = episode.with_timeline(episode.timeline.cut(times[0], times[last])).question()
            cut = replace(cut, views=tuple(map(_of_one_size, cut.views)))
            if not (episode.views and _is_over(cut, episode.question())):
                cuts[episode.id] = cut
    return cuts


def _of_one_size(view: View) -> View:
    end = Image.fromarray(view.frames[-1].read()).resize(view.start.shape[1::-1])
    return View(view.name, view.start, np.asarray(end), view.moving)


def _is_over(cut: Question, whole: Question) -> bool:
    """A recording that was stopped late may be over in its first part."""
    return not any(
        changed_cells(early.frames[-1].read(), late.frames[-1].read(), _PAST_COMPRESSION).any()
        for early, late in zip(cut.views, whole.views, strict=True)
    )


def _even_times(view: View) -> list[float]:
    first_s, last_s = view.frames[0].time_s, view.frames[-1].time_s
    count = np.clip(1 + round((last_s - first_s) / _LEAST_GAP_S), LEAST_FRAMES, _MOST_FRAMES)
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
