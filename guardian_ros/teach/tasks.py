"""The tasks of a judge that keeps its examples, while they are being changed."""

import collections
import hashlib
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Final

from guardian_ros.core.errors import InputError
from guardian_ros.core.notices import progress
from guardian_ros.episodes import Episode, Skipped
from guardian_ros.episodes.kept import MOST_FILMED, stored
from guardian_ros.judges.instructions import Instructions, wording
from guardian_ros.judges.manifest import TASKS, Manifest
from guardian_ros.teach import examples
from guardian_ros.teach.dataset import check_same_cameras
from guardian_ros.teach.reading import Teachable, is_kept_apart
from guardian_ros.teach.synthesis.subtasks import is_synthetic

MOST_TASKS: Final = 100


class Tasks:
    """They begin as a copy of those of `base`, in the new judge's `folder`.

    Attributes:
        instructions: Each task's, by its key.
        changed: The keys of those that have to be learned.
        cameras: The views' names, in order.
        sample: The episodes that were offered, and are only for the test.

    Raises:
        InputError: An example of `base` is damaged.
    """

    def __init__(self, folder: Path, base: Manifest | None, aliases: Mapping[str, str]) -> None:
        self._folder, self._base = folder / TASKS, base
        self.instructions = dict(base.tasks) if base else {}
        self.aliases = {**(base.details["aliases"] if base else {}), **aliases}
        self.cameras = list(base.cameras) if base else []
        self.changed: set[str] = set()
        self.sample: list[Episode] = []
        if base:
            for name in base.damaged():
                _, key, part, *_ = name.split("/")
                if part in examples.OWN_FILES:
                    raise InputError(
                        f"{base.folder / name} is missing or changed. Copy the judge again."
                    )
                self.changed.add(key)
            shutil.copytree(base.folder / TASKS, self._folder, copy_function=shutil.copyfile)

    def home(self, key: str) -> Path:
        return self._folder / key

    def forget(self, instruction: str) -> None:
        """Drop a task, and the aliases that only it gave a meaning."""
        key = self._key(instruction)
        shutil.rmtree(self.home(key))
        del self.instructions[key]
        self.changed.discard(key)
        if not self.instructions:
            raise InputError(f"'{instruction}' is the judge's only task.")
        for alias, meaning in list(self.aliases.items()):
            try:
                Instructions(self.instructions, {alias: meaning}).check_aliases()
            except InputError:
                del self.aliases[alias]

    def remove(self, ids: Sequence[str], instruction: str) -> None:
        """Drop examples: those of `instruction`'s task, if that is given."""
        among = [self._key(instruction)] if instruction else self.instructions
        kept = {task: stored(self.home(task)) for task in among}
        doomed = collections.defaultdict(set)
        for name in ids:
            found = [(t, key) for t, own in kept.items() for key, e in own.items() if e.id == name]
            if not found:
                raise InputError(f"The judge has no example '{name}' to remove.")
            if len(found) > 1:
                raise InputError(f"Several tasks have an example '{name}'. Add --instruction.")
            doomed[found[0][0]].add(found[0][1])
        for task, keys in doomed.items():
            examples.remove(self.home(task), keys)
            self.changed.add(task)

    def add(self, corpus: Teachable, *, cameras: bool, signals: bool) -> None:
        """Keep the labelled episodes, with their `cameras` and their `signals` if these are set."""
        episodes = [e for e in corpus.labelled() if not is_synthetic(e)]
        episodes = [_with_only(episode, cameras, signals) for episode in episodes]
        if episodes and not self._base:
            check_same_cameras(episodes)
            self.cameras = [view.name for view in episodes[0].views]
        learned = {
            (e.source, e.id) for key in self.instructions for e in stored(self.home(key)).values()
        }
        new = []
        for episode in map(self._with_cameras, episodes):
            if not is_kept_apart(episode) or (episode.source, episode.id) in learned:
                new.append(episode)
            elif corpus.question_of(episode):
                self.sample.append(episode)
        for key, own in self._grouped(new).items():
            keeper, problem = examples.Keeper(self.home(key)), None
            whole = [e for e in own if e.success and "detail" not in e.extra]
            filmed = whole[-MOST_FILMED:]
            for episode in progress(own, "Reading"):
                film = any(episode is other for other in filmed)
                try:
                    if keeper.keep(episode, confirmed=corpus.is_confirmed(episode), film=film):
                        self.changed.add(key)
                except InputError as error:
                    corpus.skips.add(problem := Skipped(episode.where, str(error)))
            if problem and key not in self.changed:
                raise InputError(f"No new episode of '{self.instructions[key]}' reads: {problem}")
        corpus.skips.sum_up()
        if not self.instructions:
            raise InputError("Every labelled episode is synthetic, or kept apart for the test.")

    def _key(self, instruction: str) -> str:
        known = Instructions(self.instructions, self.aliases)
        if key := known.find(instruction):
            return key
        nearest = known.nearest(instruction)
        raise InputError(f"The judge has no task '{instruction}'. The nearest is '{nearest}'.")

    def _with_cameras(self, episode: Episode) -> Episode:
        views = {view.name: view for view in episode.views}
        if len(views) == len(self.cameras) == 1:  # A lone video has no name of its own.
            return replace(episode, views=(replace(episode.views[0], name=self.cameras[0]),))
        if not {*self.cameras} <= {*views}:
            raise InputError(
                f"{episode.id} ({episode.where}) has the cameras {', '.join(views)}, and the judge "
                f"has {', '.join(self.cameras)}. Record it with those, or teach another judge."
            )
        return replace(episode, views=tuple(views[name] for name in self.cameras))

    def _grouped(self, episodes: Sequence[Episode]) -> dict[str, list[Episode]]:
        """By their task's key. New tasks join `instructions`, if they are within the limits."""
        known, by_task = dict(self.instructions), collections.defaultdict(list)
        instructions = Instructions(known, self.aliases)
        for episode in episodes:
            words = instructions.resolved(wording(episode.instruction))
            if not (key := instructions.find(episode.instruction)):
                digest = hashlib.sha256(" ".join(words).encode()).hexdigest()
                # An earlier release may have read another task's instruction as these words.
                key = digest if digest[:12] in known else digest[:12]
            if key not in known and wording(episode.instruction) == words:
                self.instructions[key] = episode.instruction
            self.instructions.setdefault(key, " ".join(words))
            by_task[key].append(episode)
        if len(self.instructions) > MOST_TASKS:
            raise InputError(
                f"There are {len(self.instructions)} different instructions; the limit is "
                f"{MOST_TASKS}. For so many, use --method head."
            )
        for key, own in by_task.items():
            if key not in known or len(own) > examples.MOST_EXAMPLES:
                successes = [episode for episode in own if episode.success]
                examples.check_count(self.instructions[key], successes, len(own))
        return by_task


def _with_only(episode: Episode, cameras: bool, signals: bool) -> Episode:
    return replace(
        episode, views=episode.views if cameras else (), signals=episode.signals if signals else ()
    )
