"""`guardian replay`: play recorded episodes through a live node."""

import argparse
import contextlib
import logging
from collections.abc import Sequence
from typing import Any

from guardian_ros.cli.episode_options import add_selection, corpus_from
from guardian_ros.cli.options import JUDGING, WATCHING, add_settings, needing_ros, parameters_from
from guardian_ros.cli.output import report, summary
from guardian_ros.core.errors import InputError
from guardian_ros.core.progress import Progress
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Verdict
from guardian_ros.episodes import Episode, Skipped

_log = logging.getLogger(__name__)
_LABELS = {True: "  [labelled success]", False: "  [labelled failure]", None: ""}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    add_settings(parser, JUDGING | WATCHING | {"judge_ahead", "record_dir"}, node=True)


def run(args: argparse.Namespace) -> int:
    parameters = parameters_from(args)
    settings = Settings.from_parameters(parameters)  # A bad one is refused before anything starts.
    corpus = corpus_from(args, settings, plans=None)
    episodes = list(corpus.chosen(""))
    with needing_ros("replay"):
        from guardian_ros.ros.tools.replay import replay
    verdicts: dict[int, Verdict] = {}
    watched: dict[int, dict[str, Any]] = {}

    def note(episode: Episode, said: Sequence[Progress]) -> None:
        watched[id(episode)] = _firsts(episode, said)

    _log.info("Starting a node, to play %d episodes.", len(episodes))
    with contextlib.closing(replay(episodes, parameters, watched=note)) as results:
        for number, (episode, result) in enumerate(results, start=1):
            if isinstance(result, Skipped):
                corpus.skips.add(result)
                continue
            verdicts[id(episode)] = result
            if args.json:
                _log.info("Played %d of %d.", number, len(episodes))
            else:
                _print(episode, result, watched[id(episode)])
    corpus.skips.sum_up()
    if not verdicts:
        raise InputError("There is no episode that can be played.")
    played, skipped = [id(e) for e in episodes if id(e) in verdicts], corpus.skips.rows
    figures = {
        "verdicts": [verdicts[key].to_dict() for key in played],
        "progress": [watched[key] for key in played],
        "skipped": [*map(str, skipped)],
    }
    return report(args, figures, f"{len(played)} episodes played, {len(skipped)} skipped.")


def _firsts(episode: Episode, said: Sequence[Progress]) -> dict[str, Any]:
    done = next((progress for progress in said if progress.done), None)
    warned = next((progress for progress in said if progress.warning), None)
    return {
        "id": episode.id,
        "done_s": round(done.elapsed_s, 2) if done else None,
        "warning_s": round(warned.elapsed_s, 2) if warned else None,
        "warning": warned.warning if warned else "",
    }


def _print(episode: Episode, verdict: Verdict, firsts: dict[str, Any]) -> None:
    print(f"{episode.id}: {episode.instruction}{_LABELS[episode.success]}")
    marks = {"Looked done": firsts["done_s"], f"Warned ({firsts['warning']})": firsts["warning_s"]}
    for time_s, what in sorted((t, what) for what, t in marks.items() if t is not None):
        print(f"  {what} at {time_s:.1f} s.")
    print(f"  {summary(verdict)}", *verdict.reasoning.splitlines(), sep="\n  ", flush=True)
