"""`guardian diagnose`: what failed in one attempt's videos, when, and how badly."""

import argparse

from guardian_ros.cli.episode_options import add_selection, loaded_judge
from guardian_ros.cli.one_attempt import files_by_view, recorded_episode, shown_views
from guardian_ros.cli.options import (
    JUDGING,
    TAXONOMY,
    WATCHING,
    add_out,
    add_settings,
    settings_from,
)
from guardian_ros.cli.output import DONE, FAILED, UNDECIDED, report, without
from guardian_ros.core.errors import InputError
from guardian_ros.core.settings import Settings
from guardian_ros.evaluate.tables import printable
from guardian_ros.research.diagnose.clip import Clip
from guardian_ros.research.diagnose.examiner import Examiner
from guardian_ros.research.diagnose.pipeline import Case
from guardian_ros.research.diagnose.report import write_report
from guardian_ros.research.diagnose.taxonomy import Taxonomy


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser, one=True)
    add = parser.add_argument
    add(
        "--step",
        action="append",
        default=[],
        help="One of its steps; give each, in order. By default it is cut at each 'then'.",
    )
    add("--generated", action="store_true", help="A video model made it: use all six dimensions.")
    add("--pixels-only", action="store_true", help="Look only for faults of the picture.")
    add_out(parser, "HTML", "The report.", "guardian-diagnosis.html")
    add_settings(parser, JUDGING - {"explain", "reasoning"} | WATCHING | TAXONOMY)


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    if args.out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out must name an .html file, not {args.out}.")
    clip = _clip(args, settings)
    case = Case(clip, Taxonomy.load(settings.taxonomy))
    args.out.parent.mkdir(parents=True, exist_ok=True)
    if args.pixels_only:
        diagnosis = case.diagnose(None)
    else:
        with loaded_judge(settings) as judge:
            diagnosis = case.diagnose(Examiner(judge, settings))
    write_report(args.out, clip, diagnosis)
    lines = [
        f"{e.start_s:.1f} to {e.end_s:.1f} s: {e.type}, severity {e.severity}. {e.description}"
        for e in diagnosis.events
    ]
    lines += [f"Not examined: {gap}" for gap in diagnosis.not_examined]
    lines += [f"{diagnosis.conclusion} Diagnosed by {diagnosis.judge}. The report is {args.out}."]
    figures = without(diagnosis.to_dict(), "dimensions", "scene", "rejected")
    report(args, figures | {"report": str(args.out)}, "\n".join(map(printable, lines)))
    return FAILED if diagnosis.events else DONE if diagnosis.clean else UNDECIDED


def _clip(args: argparse.Namespace, settings: Settings) -> Clip:
    if episode := recorded_episode(args, settings):
        return Clip.of_episode(episode, args.step, settings, generated=args.generated)
    files = files_by_view(args.paths, args.views, settings)
    videos = {view: files[view] for view in shown_views(files, args.views, settings)}
    return Clip.of_videos(videos, args.instruction, args.step, settings, generated=args.generated)
