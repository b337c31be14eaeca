"""The flags and the set-up that the commands which read episodes share."""

import argparse
import contextlib
import logging
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from tqdm.contrib.logging import logging_redirect_tqdm

from guardian_ros.cli.options import (
    JUDGING,
    add_count,
    add_settings,
    number,
    settings_from,
    whole_number,
)
from guardian_ros.core.cache import cache_root
from guardian_ros.core.settings import Settings
from guardian_ros.evaluate.asker import Asker
from guardian_ros.evaluate.cache import AnswerCache
from guardian_ros.evaluate.corpus import Corpus, Selection
from guardian_ros.judges.base import Judge
from guardian_ros.judges.load import load_judge

_log = logging.getLogger(__name__)


def add_selection(parser: argparse.ArgumentParser, paths: str = "+", *, one: bool = False) -> None:
    """Add the paths and the flags that choose among their episodes; with `one`, a single one."""
    searched = (
        "a folder, which is searched for episodes in every format; a bag; a CSV file that lists "
        "videos; or a LeRobot data set's id."
    )
    videos = "A video for each view of the attempt" if one else "A video"
    parser.add_argument(
        "paths", nargs=paths, type=Path, metavar="[VIEW=]PATH", help=f"{videos}; {searched}"
    )
    add = parser.add_argument_group("episodes").add_argument
    add(
        "--instruction",
        type=_text,
        metavar="TEXT",
        help="What the robot was told. It replaces what the recording says.",
    )
    add("--views", type=_names, default=(), metavar="A,B", help="Show only these, in this order.")
    add(
        "--episode",
        action="append",
        default=[],
        metavar="ID",
        help="The one to take." if one else "Take only this one. It may be repeated.",
    )
    add("--whole-episodes", action="store_true", help="Do not cut LeRobot's into subtasks.")
    if one:
        parser.set_defaults(labels=None, success_reward=None, sample=None, seed=0)
        return
    add("--labels", type=Path, metavar="CSV", help="True outcomes: the columns id and success.")
    add(
        "--success-reward",
        type=number(),
        metavar="R",
        help="A LeRobot episode whose next.reward reaches R is a success.",
    )
    add("--sample", type=whole_number(1, 10**9), metavar="N", help="Take N episodes at random.")
    add("--seed", type=int, default=0, help="The seed of random choices.")


def selection_from(args: argparse.Namespace, **more: Any) -> Selection:
    return Selection(
        paths=args.paths,
        labels=args.labels,
        views=args.views,
        sample=args.sample,
        seed=args.seed,
        instruction=args.instruction or "",
        ids=args.episode,
        whole_episodes=args.whole_episodes,
        success_reward=args.success_reward,
        **more,
    )


def corpus_from(args: argparse.Namespace, settings: Settings, **more: Any) -> Corpus:
    return Corpus(selection_from(args, **more), settings, cache_root(settings))


def loaded_judge(settings: Settings) -> contextlib.AbstractContextManager[Judge]:
    _log.info("Loading the judge.")
    judge = load_judge(settings)
    for warning in judge.warnings:
        _log.warning("%s", warning)
    return contextlib.closing(judge)


def add_episode_options(parser: argparse.ArgumentParser, shown: Collection[str] = JUDGING) -> None:
    add_selection(parser)
    add_count(parser, "--concurrency", 4, 256, "Requests in flight at once, for a server.")
    parser.add_argument("--fresh", action="store_true", help="Ask again, whatever is cached.")
    add_settings(parser, shown)


@contextlib.contextmanager
def session(args: argparse.Namespace, **chosen: bool) -> Iterator[tuple[Corpus, Asker]]:
    """The episodes, and then the judge, so that bad input is refused before a model loads."""
    settings = settings_from(args)
    corpus = corpus_from(args, settings, **chosen)
    with (
        contextlib.closing(AnswerCache(cache_root(settings))) as cache,
        loaded_judge(settings) as judge,
        logging_redirect_tqdm(),
    ):
        try:
            yield corpus, Asker(judge, cache, settings.timeout_s, args.concurrency, args.fresh)
        except KeyboardInterrupt:
            _log.warning(
                "Interrupted. The answers so far are cached, and a rerun goes on from them."
            )
            raise


def _text(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("must not be empty")
    return text.strip()


def _names(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.strip() for name in text.split(",") if name.strip()))
