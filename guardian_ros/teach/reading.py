"""Sorts a recording's episodes into those to learn from, to test on and to leave out."""

import collections
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Final

from guardian_ros.core.cache import cache_root
from guardian_ros.core.errors import InputError
from guardian_ros.core.settings import Settings
from guardian_ros.episodes import Episode, Skipped
from guardian_ros.episodes.label_log import LABELS
from guardian_ros.episodes.rows import read_rows, text
from guardian_ros.episodes.sample import is_demonstration, sample_rank
from guardian_ros.evaluate.corpus import ASSUMED, Corpus, Selection
from guardian_ros.plans.reader import as_phrase

_SAMPLED: Final = "sampled"


class Teachable(Corpus):
    """Its `labelled` episodes are those that a method may learn from or be tested on.

    Attributes:
        notes: What `labelled` left out.
    """

    def __init__(self, selection: Selection, settings: Settings) -> None:
        super().__init__(selection, settings, cache_root(settings))
        self.notes: list[str] = []
        self._label_counts = cache(_label_counts)

    def labelled(self) -> list[Episode]:
        """No frame or signal is read. A subtask that is a call becomes a phrase.

        Raises:
            InputError: There are none.
        """
        found, left_out = [], 0
        for episode in self.chosen(""):
            if episode.success is None:
                left_out += 1
            elif episode.plan:
                found.append(episode)
            else:
                found.append(replace(episode, instruction=as_phrase(episode.instruction)))
        if self.selection.demonstrations:
            why = "that are no demonstrations: they or their runs failed, or they were removed"
            cure = "Label any that worked."
        else:
            why = "that have no label"
            cure = "If they all worked, add --demos. If not, label them, as by --labels."
        if not found:
            raise InputError(f"There are only {left_out} episodes {why}. {cure}")
        if left_out:
            self.notes.append(f"Left out {left_out} episodes {why}.")
        return found

    def is_confirmed(self, episode: Episode) -> bool:
        """Whether a person judged it. To end a demonstration in the console is not to judge it."""
        if episode.success and is_demonstration(episode.extra):
            listed = self.labels and any(row[1] == episode.id for row in self.labels.rows())
            index = Path(episode.where.rpartition(":")[0])
            return bool(listed) or self._label_counts(index.parent)[episode.id] > 1
        return not episode.extra.get(ASSUMED)

    def _all(self) -> Iterator[Episode | Skipped]:
        for item in super()._all():
            if isinstance(item, Episode) and item.success is not None and not item.plan:
                rank = sample_rank(item.id, item.extra)
                yield item if rank is None else replace(item, extra={**item.extra, _SAMPLED: rank})
            else:
                yield item


def is_kept_apart(episode: Episode) -> bool:
    """Whether it was labelled in a recording's random sample. Nothing may learn from it."""
    return _SAMPLED in episode.extra


def check_same_cameras(episodes: Sequence[Episode]) -> None:
    """Raise `InputError` unless their views have the same names."""
    sets = collections.defaultdict(list)
    for episode in episodes:
        sets[tuple(sorted(view.name for view in episode.views))].append(episode)
    if len(sets) > 1:
        found = "; ".join(
            f"{len(having)} have {', '.join(names)} (such as {having[0].id}, at {having[0].where})"
            for names, having in list(sets.items())[:4]
        )
        shared = sorted(set.intersection(*map(set, sets)))
        cure = f"Add --views {','.join(shared)}, record" if shared else "Record"
        raise InputError(
            f"The episodes have different cameras: {found}. {cure} every episode with the same "
            "cameras, or teach one judge for each set."
        )


def _label_counts(folder: Path) -> collections.Counter[object]:
    if not (folder / LABELS).is_file():
        return collections.Counter()
    return collections.Counter(read_rows(folder / LABELS, lambda row, line: text(row, "id")))
