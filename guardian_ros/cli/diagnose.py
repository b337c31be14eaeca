"""`guardian diagnose`: what failed in one attempt's videos, when, and how badly."""

import argparse
import contextlib
import logging
from pathlib import Path

from guardian_ros.cli.options import add_settings, settings_from
from guardian_ros.cli.output import DONE, FAILED, UNDECIDED, print_json
from guardian_ros.core.errors import InputError
from guardian_ros.core.settings import Settings
from guardian_ros.diagnose.clip import Clip
from guardian_ros.diagnose.examiner import Examiner
from guardian_ros.diagnose.pipeline import Case
from guardian_ros.diagnose.report import write_report
from guardian_ros.diagnose.taxonomy import Taxonomy
from guardian_ros.evaluate.tables import printable
from guardian_ros.judges.load import load_judge
from guardian_ros.judges.manifest import Manifest

_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("videos", nargs="+", metavar="[VIEW=]VIDEO", help="One a view, of the same attempt.")
    add("--instruction", required=True, help="What the robot was told.")
    add(
        "--step",
        action="append",
        default=[],
        help="One of its steps; give each, in order. By default it is cut at each 'then'.",
    )
    add("--generated", action="store_true", help="A video model made it: use all six dimensions.")
    add("--pixels-only", action="store_true", help="Look only for faults of the picture.")
    add(
        "--out",
        type=Path,
        default=Path("guardian-diagnosis.html"),
        metavar="HTML",
        help="The report. Default: %(default)s.",
    )
    add_settings(parser)


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    if args.out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out must name an .html file, not {args.out}.")
    videos = _by_view(args.videos, settings)
    clip = Clip.of_videos(videos, args.instruction, args.step, settings, generated=args.generated)
    case = Case(clip, Taxonomy.load(settings.taxonomy))
    args.out.parent.mkdir(parents=True, exist_ok=True)
    if args.pixels_only:
        diagnosis = case.diagnose(None)
    else:
        with contextlib.closing(load_judge(settings)) as judge:
            for warning in judge.warnings:
                _log.warning("%s", warning)
            diagnosis = case.diagnose(Examiner(judge, settings))
    write_report(args.out, clip, diagnosis)
    if args.json:
        print_json(diagnosis.to_dict())
    else:
        for e in diagnosis.events:
            when = f"{e.start_s:.1f} to {e.end_s:.1f} s"
            print(printable(f"{when}: {e.type}, severity {e.severity}. {e.description}"))
        for gap in diagnosis.not_examined:
            print(printable(f"Not examined: {gap}"))
        print(f"{diagnosis.conclusion} Diagnosed by {diagnosis.judge}. The report is {args.out}.")
    return FAILED if diagnosis.events else DONE if diagnosis.clean else UNDECIDED


def _by_view(given: list[str], settings: Settings) -> dict[str, Path]:
    """A video with no name of its own takes a camera's, in order, or else its file's."""
    cameras = [camera.name for camera in settings.cameras]
    if settings.judge and not cameras:
        cameras = list(Manifest.named(settings.judge).cameras)
    videos = {}
    for n, text in enumerate(given):
        name, _, path = text.partition("=")
        if not path or Path(text).exists():
            name, path = cameras[n] if len(cameras) == len(given) else Path(text).stem, text
        if name in videos:
            raise InputError(f"Two videos are the view '{name}'. Name each, as in left={path}.")
        videos[name] = Path(path).expanduser()
    return videos
