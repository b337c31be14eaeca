"""The one attempt that `verify` and `diagnose` are given, in any form that the others take."""

import argparse
import itertools
from collections.abc import Collection, Sequence
from pathlib import Path

from guardian_ros.cli.episode_options import corpus_from
from guardian_ros.core.errors import InputError, suggest
from guardian_ros.core.question import MAX_VIEWS
from guardian_ros.core.settings import Settings
from guardian_ros.episodes import Episode
from guardian_ros.episodes.episode import sounds_moving
from guardian_ros.episodes.search import add_view, holds_episodes, view_and_path
from guardian_ros.judges.manifest import Manifest

_IDS_NAMED = 5


def recorded_episode(args: argparse.Namespace, settings: Settings) -> Episode | None:
    """The episode that the paths hold; None if they are the files of its views, or there are none.

    Raises:
        InputError: They hold several, or they are such files and there is no instruction.
    """
    if not any(holds_episodes(view_and_path(path)[1]) for path in args.paths):
        if not args.instruction:
            raise InputError("Say what the robot was told, with --instruction.")
        return None
    corpus = corpus_from(args, settings)
    first, *rest = itertools.islice(corpus.chosen(""), _IDS_NAMED)
    if rest:
        ids = ", ".join(episode.id for episode in (first, *rest))
        raise InputError(
            f"There are several episodes, such as {ids}. Choose one with --episode, or judge them "
            "all with `guardian evaluate`."
        )
    return first


def files_by_view(
    given: Sequence[Path], wanted: Sequence[str], settings: Settings, *, numbered: bool = False
) -> dict[str, Path]:
    """Each `[VIEW=]FILE` by its view, in the order given.

    A file with no view takes the camera or the `wanted` view that it is named after. Otherwise it
    takes the cameras' names in order, which are the settings' or else the taught judge's. With no
    such names, it keeps its own, or is `numbered`.
    """
    if len(given) > MAX_VIEWS:
        raise InputError(f"There are too many views; the limit is {MAX_VIEWS}.")
    cameras, pairs = _cameras(settings), [view_and_path(path) for path in given]
    names = {view or path.stem for view, path in pairs}
    telling = len(names) == len(pairs) and (names <= {*cameras} or bool(names & {*wanted}))
    free = iter([name for name in cameras if name not in dict(pairs)])
    files: dict[str, Path] = {}
    for number, (view, path) in enumerate(pairs, start=1):
        if not view and not telling and len(cameras) == len(pairs):
            view = next(free)
        elif not view:
            view = f"camera {number}" if numbered and not telling else path.stem
        add_view(files, view, path)
    return files


def shown_views(views: Collection[str], wanted: Sequence[str], settings: Settings) -> list[str]:
    """The `wanted` ones of `views`, or else all: in the cameras' order, if they are the cameras."""
    if missing := [name for name in wanted if name not in views]:
        raise InputError(f"There is no view '{missing[0]}'. {suggest(missing[0], views)}")
    cameras = _cameras(settings)
    return list(wanted or (cameras if {*cameras} == {*views} else views))


def is_moving(view: str, settings: Settings) -> bool:
    return {c.name: c.moving for c in settings.cameras}.get(view, sounds_moving(view))


def _cameras(settings: Settings) -> list[str]:
    if settings.judge and not settings.cameras:
        return list(Manifest.of(settings).cameras)
    return [camera.name for camera in settings.cameras]
