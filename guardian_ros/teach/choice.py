"""Chooses the teaching method by what the episodes are like, and says why."""

from collections.abc import Mapping
from dataclasses import dataclass

from guardian_ros.core.cache import cache_root
from guardian_ros.core.settings import Settings
from guardian_ros.evaluate.corpus import Corpus, Selection
from guardian_ros.teach.dataset import LEAST_EPISODES, WithPlans
from guardian_ros.teach.demonstrations.pipeline import GOAL, MOST_TASKS, group_by_task
from guardian_ros.teach.examples import MOST_EXAMPLES
from guardian_ros.teach.lesson import LEAST_DEMONSTRATIONS
from guardian_ros.teach.methods.head.method import Head
from guardian_ros.teach.methods.signals.method import SIGNALS
from guardian_ros.teach.synthesis.subtasks import is_synthetic

_HEAD_EPISODES = 200  # With fewer, the head is seldom worth deploying.
_HEAD_FAILURES = 5


@dataclass(frozen=True)
class Choice:
    """A method's name, and the reason for it.

    Attributes:
        head_may_do: Whether the head is worth a try if the goal method does not validate.
    """

    method: str
    reason: str
    head_may_do: bool = False


def choose_method(selection: Selection, settings: Settings, aliases: Mapping[str, str]) -> Choice:
    """It reads no frame."""
    corpus = Corpus(WithPlans(**vars(selection)), settings, cache_root(settings))
    labelled = [e for e in corpus.episodes() if e.success is not None and not is_synthetic(e)]
    subtasks = [episode for episode in labelled if not episode.plan]
    share = min(1.0, (selection.sample or len(labelled)) / max(len(labelled), 1))
    tasks = group_by_task(subtasks, {}, aliases)[1].values()
    count, failures = round(share * len(subtasks)), sum(not e.success for e in subtasks)
    scarce = sum(share * sum(bool(e.success) for e in t) < LEAST_DEMONSTRATIONS for t in tasks)
    has_failures = share * failures >= _HEAD_FAILURES
    if subtasks and not any(episode.views for episode in subtasks):
        return Choice(SIGNALS, "The episodes have signals, and no camera.")
    if count < LEAST_EPISODES:
        return Choice(GOAL, f"{count} episodes are too few to train a network on.")
    if len(subtasks) < len(labelled):
        return Choice(Head.name, "The episodes include plans.")
    if scarce * 4 > len(tasks) or (scarce and has_failures) or len(tasks) > MOST_TASKS:
        return Choice(
            Head.name,
            f"There are {len(tasks)} instructions, and {scarce} have too few successes to be "
            "learned alone. The head learns them together.",
        )
    plenty = len(tasks) > 1 or count > MOST_EXAMPLES
    if has_failures and count >= _HEAD_EPISODES and plenty:
        return Choice(Head.name, f"{count} episodes with real failures are enough to train it.")
    if has_failures:
        return Choice(GOAL, f"With {count} episodes, it usually beats the head.", head_may_do=True)
    return Choice(GOAL, "There are few failures or none, and it needs only successes.")
