"""Reads what there is to teach from, and says what to record if it will not do."""

import collections
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Final

from guardian_ros.core.cache import cache_root
from guardian_ros.core.errors import InputError
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.core.timeline import Timeline
from guardian_ros.episodes import Episode
from guardian_ros.evaluate.corpus import Corpus, Selection
from guardian_ros.judges.words import renamed
from guardian_ros.plans.reader import as_phrase
from guardian_ros.teach.split import Recorded
from guardian_ros.teach.synthesis.subtasks import is_synthetic

LEAST_EPISODES: Final = 20
LEAST_SUCCESSES: Final = 6
MOST_EPISODES: Final = 20_000

_log = logging.getLogger(__name__)


class WithPlans(Selection):
    """Takes subtasks and plans alike."""

    def takes(self, episode: Episode) -> bool:
        return True


def read_dataset(
    selection: Selection, settings: Settings, aliases: Mapping[str, str]
) -> list[Recorded]:
    """The labelled subtasks that can be read, with the same views in the same order, and plans.

    Raises:
        InputError: They are too few or too many, or were recorded by different cameras.
    """
    corpus = Corpus(WithPlans(**vars(selection)), settings, cache_root(settings))
    listed = [e for e in corpus.episodes() if not is_synthetic(e)]
    if min(len(listed), selection.sample or len(listed)) > MOST_EPISODES:
        raise InputError(
            f"There are {len(listed)} episodes; the limit is {MOST_EPISODES}. Add --sample."
        )
    subtasks, plans, unlabelled = [], [], 0
    for episode, question in corpus.questions():
        if episode.success is None:
            unlabelled += 1
        elif not episode.views and not episode.plan:
            raise InputError(f"{episode.where} has no camera. Use --method signals.")
        elif episode.plan:
            plans.append(Recorded(episode))
        else:
            start, end = _moment(question.timeline), _moment(question.timeline.reversed())
            subtasks.append(Recorded(as_shown(episode, question), start, end))
    if unlabelled:
        _log.warning("Left out %d episodes that have no `success` label.", unlabelled)
    _check_enough([item.episode for item in subtasks], unlabelled)
    return _aligned(subtasks, aliases) + plans


def as_shown(episode: Episode, question: Question) -> Episode:
    """`episode` as a judge gets it: with the views of `question`, and a call as a phrase."""
    footage = {view.name: view for view in episode.views}
    views = tuple(replace(footage[view.name], moving=view.moving) for view in question.views)
    return replace(episode, instruction=as_phrase(episode.instruction), views=views)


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


def _moment(timeline: Timeline) -> str:
    """A digest of its first samples, in whatever order the streams are."""
    return repr(sorted(hash(b"".join(stream.content())) for stream in timeline.at_start().streams))


def _check_enough(episodes: Sequence[Episode], unlabelled: int) -> None:
    recorded = [e for e in episodes if not is_synthetic(e)]
    successes = sum(bool(e.success) for e in recorded)
    if len(recorded) < LEAST_EPISODES or successes < LEAST_SUCCESSES:
        message = (
            f"There are {len(recorded)} labelled episodes, of which {successes} are successes. "
            f"Record at least {LEAST_EPISODES}, with {LEAST_SUCCESSES} successes; a judge worth "
            "deploying takes a few hundred, with failures of each kind."
        )
        if unlabelled:
            message += f" Label the other {unlabelled}, under `success` or by --labels."
            message += " If they are all successes, add --demos."
        raise InputError(message)


def _aligned(subtasks: Sequence[Recorded], aliases: Mapping[str, str]) -> list[Recorded]:
    """With the first episode's order of views, and one name for each thing."""
    check_same_cameras([item.episode for item in subtasks])
    order = [view.name for view in subtasks[0].episode.views]
    aligned = []
    for item in subtasks:
        views = tuple(sorted(item.episode.views, key=lambda view: order.index(view.name)))
        text = renamed(item.episode.instruction, aliases)
        aligned.append(replace(item, episode=replace(item.episode, views=views, instruction=text)))
    return aligned
