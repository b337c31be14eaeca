"""`guardian teach`: a judge for one robot, from its own episodes."""

import argparse
import contextlib
import dataclasses
import logging
from pathlib import Path

from tqdm.contrib.logging import logging_redirect_tqdm

from guardian_ros.cli.episode_options import add_selection, selection_from
from guardian_ros.cli.options import add_settings, settings_from, whole_number
from guardian_ros.cli.output import DONE, print_json
from guardian_ros.evaluate.comparison import comparison_table
from guardian_ros.evaluate.statistics import Figures
from guardian_ros.evaluate.tables import evaluation_tables
from guardian_ros.judges.manifest import REPORT
from guardian_ros.teach.gate import SLOW_BASELINE_EPISODES
from guardian_ros.teach.methods.table import METHODS
from guardian_ros.teach.pipeline import TeachOptions, teach
from guardian_ros.teach.split import WAYS

_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--out",
        type=Path,
        required=True,
        metavar="JUDGE",
        help="The judge's folder. One that is there is the baseline, and moves to JUDGE.previous.",
    )
    add("--method", type=str.lower, choices=METHODS, default="head", help="Default: head.")
    add(
        "--false-pass-rate",
        type=_rate,
        default=0.05,
        metavar="P",
        help="The share of failures that may be passed (default 0.05).",
    )
    add(
        "--split",
        type=str.lower,
        choices=WAYS,
        default="auto",
        help="What the held-out episodes must not share with the rest, besides a scene.",
    )
    add(
        "--synthetic",
        type=whole_number(0, 100),
        metavar="N",
        help="The most episodes to make from one success. The default depends on the method.",
    )
    add(
        "--baseline-episodes",
        type=whole_number(0, 10**9),
        metavar="N",
        help="How many test episodes the judge to be replaced (--judge, or else --model) is "
        f"asked. Default: all for a head, {SLOW_BASELINE_EPISODES} for a model.",
    )
    add_selection(parser)
    for name, method in METHODS.items():
        group = parser.add_argument_group(f"--method {name}")
        for option in dataclasses.fields(method):
            flag = f"--{option.name.replace('_', '-')}"
            group.add_argument(flag, default=option.default, **option.metadata)
    add_settings(parser)


def run(args: argparse.Namespace) -> int:
    method = METHODS[args.method]
    options = TeachOptions(
        selection=selection_from(args),
        out=args.out,
        method=method(**{f.name: getattr(args, f.name) for f in dataclasses.fields(method)}),
        split=args.split,
        false_pass_rate=args.false_pass_rate,
        synthetic=args.synthetic,
        baseline_episodes=args.baseline_episodes,
    )
    try:
        with logging_redirect_tqdm():
            figures = teach(options, settings_from(args))
    except KeyboardInterrupt:
        _log.warning("Interrupted. %s is as it was, and a rerun uses what is cached.", args.out)
        raise
    if args.json:
        print_json(figures)
    else:
        _print(figures, args.out)
    return DONE


def _print(figures: Figures, out: Path) -> None:
    print(
        "Split by {by}: {train} episodes and {synthetic} synthetic ones to train, {calibration} to "
        "calibrate ({calibration_synthetic} of them synthetic), {test} to test ({test_synthetic} "
        "synthetic).".format(**figures["split"]),
        *evaluation_tables(figures),
        sep="\n\n",
        end="\n\n",
    )
    if "error" not in (baseline := figures["baseline"]):
        print(f"Against {baseline['base_judge']}", comparison_table(baseline), sep="\n", end="\n\n")
    print(figures["conclusion"], figures["calibration"]["statement"], sep="\n", end="\n\n")
    if wordings := figures["task_wordings"]:
        print("Plans are checked against these tasks:", *wordings, sep="\n  ", end="\n\n")
    if figures["deploy"]:
        print(f"Deploy: yes. Set judge to {out}.")
    else:
        print("Deploy: no.", *figures["objections"], sep="\n  ")
    if figures["previous"]:
        print(f"The judge that was there is in {figures['previous']}.")
    print(f"Report: {out / REPORT / 'report.html'}")


def _rate(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0.0001 <= (rate := float(text[:-1]) / 100 if text[-1:] == "%" else float(text)) <= 0.5:
            return rate
    raise argparse.ArgumentTypeError("must be from 0.0001 to 0.5, such as 0.05 or 5%")
