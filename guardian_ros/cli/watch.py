"""`guardian watch`."""

import argparse
import contextlib
from pathlib import Path

from guardian_ros.cli.episode_options import add_selection, corpus_from
from guardian_ros.cli.options import WATCHING, add_out, add_settings, settings_from
from guardian_ros.cli.output import report
from guardian_ros.core.errors import InputError
from guardian_ros.core.notices import progress
from guardian_ros.core.settings import Settings
from guardian_ros.episodes import Episode, Skipped
from guardian_ros.evaluate.statistics import Figures
from guardian_ros.evaluate.watching.report import VIDEOS, filming, write_report
from guardian_ros.evaluate.watching.summary import in_words, summary_of
from guardian_ros.judges.base import Judge
from guardian_ros.judges.load import load_taught
from guardian_ros.judges.manifest import Manifest
from guardian_ros.judges.watch.playback import moments, play_back
from guardian_ros.judges.watch.watch import CANNOT_WATCH

_QUIET_S = 1.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    add_out(parser, "FOLDER", "For the report and its videos.", "guardian-watch")
    add_settings(parser, WATCHING | {"judge", "runtime", "threads", "cache_dir"})


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    if not settings.watch_hz:
        raise InputError("With watch_hz at 0, nothing is watched. Add --watch-hz 5.")
    corpus = corpus_from(args, settings)
    watched: list[Figures] = []
    with contextlib.closing(_watching_judge(settings)) as judge:
        for episode in corpus.chosen():
            video = f"{VIDEOS}/{len(watched):05}.mp4"
            try:
                summary = _watch(judge, episode, settings, args.out / video)
            except InputError as error:
                corpus.skips.add(Skipped(episode.where, str(error)))
                continue
            watched.append(summary | {"video": video})
            if not args.json:
                print(f"{episode.id}: {in_words(summary)}", flush=True)
        write_report(page := args.out / "report.html", judge.name, watched)
    figures = {"version": 1, "judge": judge.name, "report": str(page), "episodes": watched}
    return report(args, figures | corpus.skipped(), f"Report: {page}")


def _watching_judge(settings: Settings) -> Judge:
    """Only what was taught can watch, so no general model is loaded."""
    if not settings.judge:
        raise InputError("Add --judge, with a folder that `guardian teach --demos` wrote.")
    taught = Manifest.of(settings)
    if not taught.is_small or (judge := load_taught(taught, settings)).watcher is None:
        raise InputError(CANNOT_WATCH)
    return judge


def _watch(judge: Judge, episode: Episode, settings: Settings, video: Path) -> Figures:
    if not episode.views:
        raise InputError("It has no camera, and watching needs one.")
    recorded = moments(episode.timeline, settings.watch_hz)
    recorded = progress(recorded, f"Watching {episode.id}, look", after_s=_QUIET_S)
    course = filming(play_back(judge, episode.instruction, recorded, settings), video)
    return summary_of(episode, course)
