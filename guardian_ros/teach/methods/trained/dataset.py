"""Reads what there is to teach from, and says what to record if it will not do."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Final

from guardian_ros.core.errors import InputError
from guardian_ros.core.notices import progress
from guardian_ros.core.timeline import Timeline
from guardian_ros.episodes import Episode
from guardian_ros.judges.words import renamed
from guardian_ros.teach.methods.trained.split import Recorded
from guardian_ros.teach.reading import Teachable, check_same_cameras

LEAST_EPISODES: Final = 20
LEAST_SUCCESSES: Final = 6
MOST_EPISODES: Final = 20_000


def read_dataset(corpus: Teachable, aliases: Mapping[str, str]) -> list[Recorded]:
    """The labelled subtasks that can be read, with the same views in the same order, and plans.

    Raises:
        InputError: They are too few or too many, or were recorded by different cameras.
    """
    episodes = corpus.labelled()
    if (count := sum(not e.synthetic for e in episodes)) > MOST_EPISODES:
        raise InputError(f"There are {count} episodes; the limit is {MOST_EPISODES}. Add --sample.")
    subtasks, plans = [], []
    for episode in progress(episodes, "Reading"):
        if not episode.views and not episode.plan:
            raise InputError(f"{episode.where} has no camera. Use --method signals.")
        if (question := corpus.question_of(episode)) is None:
            continue
        if episode.plan:
            plans.append(Recorded(episode))
        else:
            start, end = _moment(question.timeline), _moment(question.timeline.reversed())
            subtasks.append(Recorded(episode, start, end))
    corpus.skips.sum_up()
    _check_enough([item.episode for item in subtasks], corpus.notes)
    return _aligned(subtasks, aliases) + plans


def _moment(timeline: Timeline) -> str:
    """A digest of its first samples, in whatever order the streams are."""
    return repr(sorted(hash(b"".join(stream.content())) for stream in timeline.at_start().streams))


def _check_enough(episodes: Sequence[Episode], notes: Sequence[str]) -> None:
    recorded = [e for e in episodes if not e.synthetic]
    successes = sum(bool(e.success) for e in recorded)
    if len(recorded) < LEAST_EPISODES or successes < LEAST_SUCCESSES:
        raise InputError(
            f"There are {len(recorded)} labelled episodes, of which {successes} are successes. "
            f"Record at least {LEAST_EPISODES}, with {LEAST_SUCCESSES} successes; a judge worth "
            f"deploying takes a few hundred, with failures of each kind. {' '.join(notes)}".strip()
        )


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
