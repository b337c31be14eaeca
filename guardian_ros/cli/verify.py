"""`guardian verify`: one subtask, from videos, from a recording or from images."""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

from guardian_ros.api import Guardian
from guardian_ros.cli.episode_options import add_selection
from guardian_ros.cli.one_attempt import files_by_view, is_moving, recorded_episode, shown_views
from guardian_ros.cli.options import add_settings, settings_from
from guardian_ros.cli.output import report_verdict
from guardian_ros.core.errors import InputError
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.core.timeline import View
from guardian_ros.episodes import first_and_last, read_image
from guardian_ros.episodes.search import view_and_path

_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser, "*", one=True)
    for moment in ("start", "end"):
        parser.add_argument(
            f"--{moment}",
            nargs="+",
            action="extend",
            default=[],
            type=Path,
            metavar="[VIEW=]IMAGE",
            help=f"Each view at the {moment}, in place of videos.",
        )
    parser.add_argument("--task", default="", help="The whole task, if this is one step of it.")
    add_settings(parser)


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    if bool(args.paths) == bool(args.start or args.end):
        raise InputError("Give videos, or --start and --end images, but not both.")
    # Built first, so that bad input does not wait for the model.
    if episode := recorded_episode(args, settings):
        question = replace(episode, task=args.task or episode.task).question()
    else:
        question = Question(args.task, args.instruction, _views(args, settings))
    _log.info("Loading the judge.")
    with Guardian(settings) as guardian:
        return report_verdict(args, guardian.ask(question))


def _views(args: argparse.Namespace, settings: Settings) -> tuple[View, ...]:
    files = files_by_view(args.paths or args.start, args.views, settings, numbered=True)
    shown = shown_views(files, args.views, settings)
    if args.paths:
        frames = {view: first_and_last(files[view]) for view in shown}
    else:
        # An end image with no view of its own belongs to the start image in the same place.
        pairs = zip(files, map(view_and_path, args.end), strict=False)
        ends = {view or same: path for same, (view, path) in pairs}
        if len(args.end) != len(files) or ends.keys() != files.keys():
            raise InputError(
                "Each view needs a start and an end frame: one --start, and one --end."
            )
        frames = {view: (read_image(files[view]), read_image(ends[view])) for view in shown}
    return tuple(View(view, *pair, is_moving(view, settings)) for view, pair in frames.items())
