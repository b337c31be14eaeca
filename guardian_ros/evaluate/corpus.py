"""The episodes that one run covers, streamed, with a count of those that could not be read."""

import dataclasses
import itertools
import logging
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

from guardian_ros.core.errors import InputError, suggest
from guardian_ros.core.notices import progress, warn_once
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Fault, Outcome
from guardian_ros.episodes import Episode, Skipped
from guardian_ros.episodes.episode import PART_OF_FAILURE
from guardian_ros.episodes.labels import Labels
from guardian_ros.episodes.sample import is_demonstration, verdict_in
from guardian_ros.episodes.search import find_data_sets
from guardian_ros.episodes.skips import Skips

ASSUMED: Final = "assumed"
"""The key in `extra` of an episode that has no label, and is taken as a success."""

_LISTED: Final = 100
_QUIET_S: Final = 1.0

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which episodes to take.

    Attributes:
        plans: Take plan episodes in place of subtasks; None takes both.
        only_successes: Take only episodes that are labelled as successes.
        views: The views to show, in order. Empty leaves that to the settings' cameras.
        sample: Take only this many, at random.
        demonstrations: Take an episode that has no label as a success, unless it went wrong.
        instruction: Give every subtask this instruction, in place of its own.
        ids: Take only the episodes with these ids.
        whole_episodes: Do not cut a LeRobot episode into its subtasks.
        success_reward: The reward at which a LeRobot episode is a success.
    """

    paths: Sequence[Path]
    labels: Path | None = None
    plans: bool | None = False
    only_successes: bool = False
    views: Sequence[str] = ()
    sample: int | None = None
    seed: int = 0
    demonstrations: bool = False
    instruction: str = ""
    ids: Sequence[str] = ()
    whole_episodes: bool = False
    success_reward: float | None = None

    @property
    def whole_bags(self) -> bool:
        """Whether the user has said what a bag with no events holds."""
        return self.demonstrations or bool(self.instruction)

    def completed(self, episode: Episode) -> Episode:
        """`episode` with the label and the instruction that the user gave to all."""
        if self.demonstrations and episode.success is None and not _went_wrong(episode):
            extra = {**episode.extra, ASSUMED: True}
            episode = dataclasses.replace(episode, success=True, extra=extra)
        if self.instruction and not episode.plan:
            episode = dataclasses.replace(episode, instruction=self.instruction)
        return episode

    def takes(self, episode: Episode) -> bool:
        kind = self.plans in (None, bool(episode.plan))
        return kind and bool(episode.success or not self.only_successes)


def _went_wrong(episode: Episode) -> bool:
    """Whether the node failed it, its run failed, or it was shown in the console and not kept."""
    verdict = verdict_in(episode.extra)
    faults = (Fault.ABORTED, Fault.CANCELLED, Fault.ALREADY_DONE, Fault.PLACE_TAKEN, Fault.COVERED)
    failed = verdict.get("outcome") == Outcome.FAIL or verdict.get("fault") in faults
    return failed or is_demonstration(episode.extra) or bool(episode.extra.get(PART_OF_FAILURE))


class Corpus:
    """Reads the recordings afresh on every pass, so that memory does not grow with their size.

    Attributes:
        skips: What could not be read. Add to it any episode whose frames turn out unreadable.

    Raises:
        InputError: Not one of the chosen episodes can be read.
    """

    def __init__(self, selection: Selection, settings: Settings, cache: Path) -> None:
        self.selection = selection
        self.settings, self._cache = settings, cache
        self._recordings = find_data_sets(selection.paths)
        self.labels = Labels(selection.labels) if selection.labels else None
        self.skips = Skips()
        self._total = others = 0
        absent = set(selection.ids)
        for item in progress(self._items(), "Listing episodes", after_s=_QUIET_S):
            if isinstance(item, Skipped):
                self.skips.add(item)
            else:
                absent.discard(item.id)
                self._total += selection.takes(item)
                others += bool(item.plan) and not selection.takes(item)
        self.skips.sum_up()
        if absent:
            some = itertools.islice((e.id for e in self._all() if isinstance(e, Episode)), 20)
            raise InputError(f"No episode has the id '{min(absent)}'. {suggest(min(absent), some)}")
        if self.labels and not selection.ids and (unmatched := self.labels.unmatched()):
            warn_once(f"{len(unmatched)} labels match no episode, such as '{unmatched[0]}'.")
        if others and not selection.plans:
            _log.info("Left out %d plan episodes; `guardian evaluate --plans` takes them.", others)
        if not self._total:
            raise self._nothing_read()

    def episodes(self) -> Iterator[Episode]:
        """The chosen episodes, before any sampling, with no frame read."""
        return (e for e in self._items() if isinstance(e, Episode) and self.selection.takes(e))

    def chosen(self, what: str = "Episode") -> Iterator[Episode]:
        """Their sample, with the chosen views and no frame read. With `what`, it shows progress."""
        size = min(self.selection.sample or self._total, self._total)
        every = range(self._total)
        rng = random.Random(self.selection.seed)
        chosen = set(rng.sample(every, size)) if size < self._total else every
        episodes: Iterator[Episode] = (e for n, e in enumerate(self.episodes()) if n in chosen)
        before = len(self.skips.rows)
        for episode in progress(episodes, what, size) if what else episodes:
            try:
                yield self._with_views(episode)
            except InputError as error:
                self.skips.add(Skipped(episode.where, str(error)))
        self.skips.sum_up()
        if len(self.skips.rows) - before >= size:
            raise self._nothing_read()

    def questions(self) -> Iterator[tuple[Episode, Question]]:
        """The same, with their frames."""
        for episode in self.chosen():
            if question := self.question_of(episode):
                yield episode, question

    def question_of(self, episode: Episode) -> Question | None:
        """None if it cannot be read, which is then counted."""
        try:
            return episode.question()
        except (InputError, OSError) as error:
            self.skips.add(Skipped(episode.where, str(error)))
            return None

    def skipped(self) -> dict[str, Any]:
        """The count, and the first hundred with their causes."""
        rows = self.skips.rows
        return {"skipped": len(rows), "skipped_rows": [*map(dataclasses.asdict, rows[:_LISTED])]}

    def _all(self) -> Iterator[Episode | Skipped]:
        selection = self.selection
        for recording in self._recordings:
            yield from recording.read(
                self.settings,
                self._cache,
                whole=selection.whole_bags,
                # One instruction for all is the whole task's, and fits none of its steps.
                subtasks=not (selection.whole_episodes or selection.instruction),
                success_reward=selection.success_reward,
            )

    def _items(self) -> Iterator[Episode | Skipped]:
        for item in self._all():
            if isinstance(item, Skipped):
                yield item
            elif not self.selection.ids or item.id in self.selection.ids:
                yield self.selection.completed(self.labels.apply(item) if self.labels else item)

    def _with_views(self, episode: Episode) -> Episode:
        """The views as the node would show them: its cameras, in its order."""
        cameras = {camera.name: camera for camera in self.settings.cameras}
        recorded = {view.name: view for view in episode.views}
        names = [name for name in self.selection.views or cameras if name in recorded]
        if missing := [name for name in self.selection.views if name not in recorded]:
            raise InputError(f"It has no view '{missing[0]}', only: {', '.join(recorded)}.")
        unseen = [name for name in cameras if name not in recorded]
        if names and unseen and not self.selection.views and not episode.plan:
            warn_once(f"Some episodes of {episode.source} lack the camera '{unseen[0]}'.")
        views = tuple(
            dataclasses.replace(recorded[name], moving=True)
            if name in cameras and cameras[name].moving
            else recorded[name]
            for name in names or recorded
        )
        return dataclasses.replace(episode, views=views)

    def _nothing_read(self) -> InputError:
        what = "plan" if self.selection.plans else "subtask"
        labelled = " labelled as a success" if self.selection.only_successes else ""
        rows = self.skips.rows
        cause = f" {len(rows)} skipped; the first: {rows[0]}" if rows else ""
        return InputError(f"Found no readable {what} episode{labelled}.{cause}")
