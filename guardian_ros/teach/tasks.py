"""The tasks of a judge that keeps its examples, while they are being changed."""

import collections
import hashlib
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Final

from guardian_ros.core.errors import InputError
from guardian_ros.core.notices import progress
from guardian_ros.episodes import Episode, Skipped
from guardian_ros.episodes.kept import MOST_FILMED, stored
from guardian_ros.episodes.sample import verdict_in
from guardian_ros.judges.instructions import Instructions, wording
from guardian_ros.judges.manifest import TASKS, Manifest
from guardian_ros.judges.steps import Step, suggested
from guardian_ros.teach import examples
from guardian_ros.teach.reading import Teachable, check_same_cameras, is_kept_apart
from guardian_ros.teach.steps import Coverage
from guardian_ros.verifier.ledger import RETRY_OF

MOST_TASKS: Final = 100


class Tasks:
    """They begin as a copy of those of `base`, in the new judge's `folder`.

    Attributes:
        instructions: Each task's, by its key.
        patterns: Those of the instructions that have parameters.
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
        self.patterns = [*base.details["steps"]] if base and base.has_steps else []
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

    def known(self) -> Instructions:
        """As they are now. Its steps have no taught values yet."""
        return Instructions(self.instructions, self.aliases, {p: {} for p in self.patterns})

    def add_step(self, pattern: str) -> None:
        """The tasks that are of this form become one."""
        step = Step(pattern)
        if same := [own for own in self.known().steps.values() if own.words == step.words]:
            if same[0].parameters != step.parameters:
                raise InputError(f"The step '{pattern}' is '{same[0].pattern}' under other names.")
            return
        key = hashlib.sha256(step.words.encode()).hexdigest()[:12]
        for old, instruction in list(self.instructions.items()):
            words = self.known().resolved(wording(instruction))
            if instruction not in self.patterns and step.values(words):
                examples.move(self.home(old), self.home(key))
                del self.instructions[old]
                self.changed.discard(old)
        self.instructions[key] = pattern
        self.patterns.append(pattern)
        self.changed.add(key)

    def check_steps_are_shown(self, but: Collection[str] = ()) -> None:
        for key, step in self.known().steps.items():
            if key not in but and not stored(self.home(key)):
                plain = {k: t for k, t in self.instructions.items() if t not in self.patterns}
                nearest = Instructions(plain, {}).nearest(step.pattern) if plain else ""
                raise InputError(
                    f"No episode's instruction has the form '{step.pattern}'."
                    + f" The nearest is '{nearest}'." * bool(nearest)
                )

    def coverage(self) -> dict[str, Coverage]:
        """Of each task that has parameters, by its key."""
        known = self.known()
        return {
            key: Coverage(step, stored(self.home(key)).values(), known)
            for key, step in known.steps.items()
        }

    def suggestions(self) -> list[str]:
        """Patterns that would make one step of several tasks."""
        return suggested(text for text in self.instructions.values() if text not in self.patterns)

    def forget(self, instruction: str) -> None:
        """Drop a task, and the aliases that only it gave a meaning."""
        key = self._key(instruction)
        shutil.rmtree(self.home(key))
        forgotten = self.instructions.pop(key)
        self.patterns = [pattern for pattern in self.patterns if pattern != forgotten]
        self.changed.discard(key)
        if not self.instructions:
            raise InputError(f"'{instruction}' is the judge's only task.")
        for alias, meaning in list(self.aliases.items()):
            try:
                steps = self._base.details["steps"] if self._base and self.patterns else {}
                kept = {pattern: steps.get(pattern, {}) for pattern in self.patterns}
                Instructions(self.instructions, {alias: meaning}, kept).check_aliases()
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
        episodes = [
            replace(e, views=e.views if cameras else (), signals=e.signals if signals else ())
            for e in corpus.labelled()
            if not e.synthetic
        ]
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
            whole = [e for e in own if e.success and _is_one_clip(e)]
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
        known = self.known()
        named = [key for key, step in known.steps.items() if step.pattern == instruction.strip()]
        key, values = (named[0], {}) if named else known.match(instruction)
        if key and values:
            raise InputError(
                f"'{instruction}' is of the step '{self.instructions[key]}'. Name that."
            )
        if key:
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
        instructions = self.known()
        for episode in episodes:
            words = instructions.resolved(wording(episode.instruction))
            if len(forms := [s for s in instructions.steps.values() if s.values(words)]) > 1:
                raise InputError(
                    f"'{episode.instruction}' has the form of both '{forms[0].pattern}' and "
                    f"'{forms[1].pattern}'. Give each step a word that the other lacks."
                )
            if not (key := instructions.match(episode.instruction)[0]):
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
                f"{MOST_TASKS}. For so many, use --method head.{self._hint()}"
            )
        self.check_steps_are_shown(but=by_task)  # A mistyped one is why the rest have too few.
        for key, own in by_task.items():
            if key not in known or len(own) > examples.MOST_EXAMPLES:
                successes = [episode for episode in own if episode.success]
                examples.check_count(self.instructions[key], successes, len(own), self._hint())
        return by_task

    def _hint(self) -> str:
        return "".join(f" {suggestion(pattern)}" for pattern in self.suggestions()[:1])


def suggestion(pattern: str) -> str:
    return (
        "Some instructions differ in only a word or two. If they put parts in fixed places, teach "
        f'them as one step, with --step "{pattern}". Then every pairing is judged.'
    )


def _is_one_clip(episode: Episode) -> bool:
    """A recording thins out routine attempts, and begins a retry with its first try's start."""
    retried = RETRY_OF in (verdict_in(episode.extra).get("details") or ())
    return "detail" not in episode.extra and not retried
