"""`guardian replay`: play recorded episodes through a live node."""

import argparse
import contextlib
import logging
from pathlib import Path

from guardian_ros.cli.options import add_settings, parameters_from
from guardian_ros.cli.output import DONE, print_json, summary
from guardian_ros.core.cache import cache_root
from guardian_ros.core.errors import InputError, SetupError
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Verdict
from guardian_ros.episodes import Episode, Skipped
from guardian_ros.episodes.search import find_data_sets
from guardian_ros.evaluate.corpus import Selection

_log = logging.getLogger(__name__)
_LABELS = {True: "  [labelled success]", False: "  [labelled failure]", None: ""}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="FOLDER", help="Episodes, in any format that evaluate reads."
    )
    parser.add_argument("--instruction", metavar="TEXT", help="Use it for every episode.")
    add_settings(parser, node=True)


def run(args: argparse.Namespace) -> int:
    parameters = parameters_from(args)
    settings = Settings.from_parameters(parameters)  # A bad one is refused before anything starts.
    selection = Selection(paths=[args.folder], instruction=args.instruction or "")
    found = find_data_sets(selection.paths)
    cache, whole = cache_root(settings), selection.whole_bags
    rows = [row for data_set in found for row in data_set.read(settings, cache, whole=whole)]
    episodes = [selection.completed(row) for row in rows if isinstance(row, Episode)]
    skipped = [row for row in rows if isinstance(row, Skipped)]
    for row in skipped:
        _log.warning("Skipped %s", row)
    try:
        from guardian_ros.ros.tools.replay import replay
    except ImportError as error:
        raise SetupError(
            f"replay needs ROS 2 and this package's interfaces ({error}). Use ./run, or source "
            "a workspace in which colcon has built guardian_ros."
        ) from error

    verdicts: dict[int, Verdict] = {}
    with contextlib.closing(replay(episodes, parameters)) as results:
        for episode, result in results:
            if isinstance(result, Skipped):
                _log.warning("Skipped %s", result)
                skipped.append(result)
                continue
            verdicts[id(episode)] = result
            if not args.json:
                print(f"{episode.id}: {episode.instruction}{_LABELS[episode.success]}")
                print(
                    f"  {summary(result)}", *result.reasoning.splitlines(), sep="\n  ", flush=True
                )
    if not verdicts:
        raise InputError(f"{args.folder} has no episode that can be played.")
    ordered = [verdicts[id(episode)] for episode in episodes if id(episode) in verdicts]
    if args.json:
        print_json(
            {"verdicts": [v.to_dict() for v in ordered], "skipped": [str(s) for s in skipped]}
        )
    else:
        print(f"{len(ordered)} episodes played, {len(skipped)} skipped.")
    return DONE
