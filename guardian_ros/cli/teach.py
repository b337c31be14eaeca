"""`guardian teach`: a judge for one robot, from its own episodes."""

import argparse
import contextlib
import dataclasses
import logging
from pathlib import Path

from tqdm.contrib.logging import logging_redirect_tqdm

from guardian_ros.cli.episode_options import add_selection, selection_from
from guardian_ros.cli.options import MODEL, add_settings, settings_from, whole_number
from guardian_ros.cli.output import DONE, print_json
from guardian_ros.core.errors import InputError
from guardian_ros.evaluate.comparison import comparison_table
from guardian_ros.evaluate.statistics import Figures
from guardian_ros.evaluate.tables import evaluation_tables
from guardian_ros.judges.manifest import REPORT
from guardian_ros.teach.choice import Choice, choose_method
from guardian_ros.teach.demonstrations.pipeline import (
    GOAL,
    DemonstrationOptions,
    NotValid,
    teach_from_demonstrations,
)
from guardian_ros.teach.demonstrations.validation import tested
from guardian_ros.teach.gate import SLOW_BASELINE_EPISODES
from guardian_ros.teach.methods.head.method import Head
from guardian_ros.teach.methods.signals.method import SIGNALS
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
    add("--demos", action="store_true", help="Take episodes that have no label as successes.")
    add(
        "--add",
        action="store_true",
        help="Keep what the judge at --out knows, and add these corrections, failures or tasks.",
    )
    add(
        "--alias",
        type=_alias,
        action="append",
        default=[],
        metavar="OTHER=TAUGHT",
        help="Another wording of a taught instruction, or of a word in it. It may be repeated.",
    )
    add(
        "--method",
        type=str.lower,
        choices=(GOAL, SIGNALS, *METHODS),
        help="Default: goal, signals or head, whichever suits the episodes.",
    )
    add("--no-signals", action="store_true", help="Learn from the cameras alone.")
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
    add_selection(parser, paths="*")
    for name, method in METHODS.items():
        group = parser.add_argument_group(f"--method {name}")
        for option in dataclasses.fields(method):
            flag = f"--{option.name.replace('_', '-')}"
            group.add_argument(flag, default=option.default, **option.metadata)
    add_settings(parser, MODEL | {"judge", "prompt", "crop"})


def run(args: argparse.Namespace) -> int:
    try:
        with logging_redirect_tqdm():
            figures = _teach(args)
    except KeyboardInterrupt:
        _log.warning("Interrupted. %s is as it was, and a rerun uses what is cached.", args.out)
        raise
    if args.json:
        print_json(figures)
        return DONE
    print(f"Method: {figures['method']}. {figures['method_reason']}", end="\n\n")
    if figures["method"] in (GOAL, SIGNALS):
        _print_tasks(figures)
    else:
        _print_test(figures)
    _print_advice(figures, args.out)
    return DONE


def _teach(args: argparse.Namespace) -> Figures:
    settings, aliases = settings_from(args), dict(args.alias)
    selection = selection_from(args, demonstrations=args.demos)
    if not args.paths and not (args.add and aliases):
        raise InputError("Name the episodes to teach from. Only --add with --alias needs none.")
    if args.add and args.method not in (None, GOAL, SIGNALS):
        raise InputError(f"--add works only with the methods {GOAL} and {SIGNALS}.")
    if args.add:
        choice = Choice(GOAL, "The judge that is added to has it.")
    elif args.method:
        choice = Choice(args.method, "It was asked for.")
    elif not args.demos and _has_head_options(args):
        choice = Choice(Head.name, f"Options were given that the method {GOAL} does not have.")
    else:
        choice = choose_method(selection, settings, aliases)
    if choice.method in (GOAL, SIGNALS):
        demonstrated = DemonstrationOptions(
            selection=selection,
            out=args.out,
            add=args.add,
            aliases=aliases,
            encoder=args.encoder,
            only_if_valid=choice.head_may_do,
            cameras=choice.method == GOAL,
            signals=not args.no_signals,
        )
        try:
            figures = teach_from_demonstrations(demonstrated, settings)
        except NotValid as error:
            choice = Choice(Head.name, f"The method {GOAL} was tried first. {error}")
        else:
            return figures | {"method_reason": choice.reason}
    method = METHODS[choice.method]
    options = TeachOptions(
        selection=selection,
        out=args.out,
        method=method(**{f.name: getattr(args, f.name) for f in dataclasses.fields(method)}),
        split=args.split,
        false_pass_rate=args.false_pass_rate,
        synthetic=args.synthetic,
        baseline_episodes=args.baseline_episodes,
        aliases=aliases,
    )
    return teach(options, settings) | {"method_reason": choice.reason, "suspects": []}


def _has_head_options(args: argparse.Namespace) -> bool:
    given = (args.steps, args.synthetic, args.split, args.false_pass_rate)
    return given != (None, None, TeachOptions.split, TeachOptions.false_pass_rate)


def _print_tasks(figures: Figures) -> None:
    for task in figures["tasks"]:
        print(f"'{task['instruction']}', from {task['demonstrations']} demonstrations")
        suspects = (f"Suspect {s['id']} was left out. {s['reason']}" for s in task["suspects"])
        watching = (
            f"It can watch a running attempt, by {task['watched_from']} of them."
            if task["watched_from"]
            else "It cannot watch a running attempt: that takes the camera frames in between."
        )
        for line in (*tested(task), task["promise"], watching, *suspects, *task["notes"]):
            print(f"  {line}")
        print()


def _print_test(figures: Figures) -> None:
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


def _print_advice(figures: Figures, out: Path) -> None:
    if figures["deploy"]:
        print(f"Deploy: yes. Set judge to {out}.")
    else:
        print("Deploy: no.", *figures["objections"], sep="\n  ")
    if figures["previous"]:
        print(f"The judge that was there is in {figures['previous']}.")
    print(f"Report: {out / REPORT / 'report.html'}")


def _alias(text: str) -> tuple[str, str]:
    alias, _, meaning = (part.strip() for part in text.partition("="))
    if not alias or not meaning:
        raise argparse.ArgumentTypeError("must be like 'mug=cup' or 'tidy up=put the cup away'")
    return alias, meaning


def _rate(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0.0001 <= (rate := float(text[:-1]) / 100 if text[-1:] == "%" else float(text)) <= 0.5:
            return rate
    raise argparse.ArgumentTypeError("must be from 0.0001 to 0.5, such as 0.05 or 5%")
