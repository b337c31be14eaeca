"""The episodes that one run covers, streamed, with a count of those that could not be read."""

import dataclasses
import logging
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

from tqdm import tqdm

from guardian_ros.core.errors import InputError
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.episodes import Episode, Skipped
from guardian_ros.episodes.labels import Labels
from guardian_ros.episodes.search import find_data_sets

_LISTED: Final = 100

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which episodes to take.

    Attributes:
        plans: Take plan episodes in place of subtasks.
        only_successes: Take only episodes that are labelled as successes.
        views: The views to show, in order. Empty leaves that to the settings' cameras.
        sample: Take only this many, at random.
        demonstrations: Take an episode that has no label as a success.
        instruction: Give every subtask this instruction, in place of its own.
    """

    paths: Sequence[Path]
    labels: Path | None = None
    plans: bool = False
    only_successes: bool = False
    views: Sequence[str] = ()
    sample: int | None = None
    seed: int = 0
    demonstrations: bool = False
    instruction: str = ""

    @property
    def whole_bags(self) -> bool:
        """Whether the user has said what a bag with no events holds."""
        return self.demonstrations or bool(self.instruction)

    def completed(self, episode: Episode) -> Episode:
        """`episode` with the label and the instruction that the user gave to all."""
        if self.demonstrations and episode.success is None:
            episode = dataclasses.replace(episode, success=True)
        if self.instruction and not episode.plan:
            episode = dataclasses.replace(episode, instruction=self.instruction)
        return episode

    def takes(self, episode: Episode) -> bool:
        return bool(episode.plan) == self.plans and bool(episode.success or not self.only_successes)


class Corpus:
    """Reads the recordings afresh on every pass, so that memory does not grow with their size.

    Raises:
        InputError: Not one of the chosen episodes can be read.
    """

    def __init__(self, selection: Selection, settings: Settings, cache: Path) -> None:
        self.selection = selection
        self.settings, self._cache = settings, cache
        self._recordings = find_data_sets(selection.paths)
        self.labels = Labels(selection.labels) if selection.labels else None
        self._skipped = self._total = others = 0
        self._listed: list[Skipped] = []
        for item in self._items():
            if isinstance(item, Skipped):
                self._skip(item)
            else:
                self._total += selection.takes(item)
                others += bool(item.plan) and not selection.takes(item)
        if self.labels and (unmatched := self.labels.unmatched()):
            _log.warning("%d labels match no episode, such as '%s'.", len(unmatched), unmatched[0])
        if others and not selection.plans:
            _log.info("Left out %d plan episodes; `guardian evaluate --plans` takes them.", others)
        if not self._total:
            raise self._nothing_read()

    def episodes(self) -> Iterator[Episode]:
        """The chosen episodes, before any sampling, with no frame read."""
        return (e for e in self._items() if isinstance(e, Episode) and self.selection.takes(e))

    def questions(self) -> Iterator[tuple[Episode, Question]]:
        """The chosen episodes, or their sample, with their frames. It shows its progress."""
        size = min(self.selection.sample or self._total, self._total)
        every = range(self._total)
        rng = random.Random(self.selection.seed)
        chosen = set(rng.sample(every, size)) if size < self._total else every
        episodes = (episode for n, episode in enumerate(self.episodes()) if n in chosen)
        progress = tqdm(episodes, total=size, unit="episode", disable=None)
        read = False
        for number, episode in enumerate(progress):
            if progress.disable and number % max(size // 20, 10) == 0:  # A log has no bar.
                _log.info("Episode %d of %d", number + 1, size)
            try:
                question = self._with_views(episode).question()
            except (InputError, OSError) as error:
                self._skip(Skipped(episode.where, str(error)))
            else:
                read = True
                yield episode, question
        if not read:
            raise self._nothing_read()

    def skipped(self) -> dict[str, Any]:
        """The count, and the first hundred with their causes. All were logged."""
        return {"skipped": self._skipped, "skipped_rows": [*map(dataclasses.asdict, self._listed)]}

    def _items(self) -> Iterator[Episode | Skipped]:
        for recording in self._recordings:
            for item in recording.read(self.settings, self._cache, whole=self.selection.whole_bags):
                if isinstance(item, Skipped):
                    yield item
                else:
                    yield self.selection.completed(self.labels.apply(item) if self.labels else item)

    def _with_views(self, episode: Episode) -> Episode:
        """The views as the node would show them: its cameras, in its order."""
        cameras = {camera.name: camera for camera in self.settings.cameras}
        recorded = {view.name: view for view in episode.views}
        names = [name for name in self.selection.views or cameras if name in recorded]
        if missing := [name for name in self.selection.views if name not in recorded]:
            raise InputError(f"It has no view '{missing[0]}', only: {', '.join(recorded)}.")
        views = tuple(
            dataclasses.replace(recorded[name], moving=True)
            if name in cameras and cameras[name].moving
            else recorded[name]
            for name in names or recorded
        )
        return dataclasses.replace(episode, views=views)

    def _skip(self, skipped: Skipped) -> None:
        _log.warning("Skipped %s", skipped)
        self._skipped += 1
        if len(self._listed) < _LISTED:
            self._listed.append(skipped)

    def _nothing_read(self) -> InputError:
        what = "plan" if self.selection.plans else "subtask"
        labelled = " labelled as a success" if self.selection.only_successes else ""
        cause = f" {self._skipped} skipped; the first: {self._listed[0]}" if self._listed else ""
        return InputError(f"Found no readable {what} episode{labelled}.{cause}")
