"""Asks a judge about episodes that it did not learn from."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Final, TypeVar

from guardian_ros.core.cache import cache_root
from guardian_ros.core.notices import progress
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Judgement
from guardian_ros.episodes import Episode
from guardian_ros.evaluate.asker import Asker
from guardian_ros.evaluate.cache import AnswerCache
from guardian_ros.judges.base import Judge

Key = TypeVar("Key")

_LEAST_PATIENCE_S: Final = 600.0  # A busy machine must not turn answers into timeouts.
_CONCURRENCY: Final = 4


@contextlib.contextmanager
def asking(judge: Judge, settings: Settings) -> Iterator[Asker]:
    with contextlib.closing(AnswerCache(cache_root(settings))) as cache:
        yield Asker(judge, cache, max(settings.timeout_s, _LEAST_PATIENCE_S), _CONCURRENCY)


def judgements(
    judge: Judge, episodes: Mapping[Key, Episode], settings: Settings, what: str
) -> dict[Key, Judgement]:
    """One under each key of `episodes`. The progress is shown as `what`."""
    with asking(judge, settings) as asker:
        questions = (episode.question() for episode in progress(episodes.values(), what))
        found = [answer.judgement for answer in asker.each(asker.ask, questions)]
    return dict(zip(episodes, found, strict=True))
