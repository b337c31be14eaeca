"""`guardian teach`: a judge for one robot, from its own episodes."""

import argparse
import collections
import dataclasses
import logging
from typing import Final

from tqdm.contrib.logging import logging_redirect_tqdm

from guardian_ros.cli.episode_options import add_selection, selection_from
from guardian_ros.cli.options import (
    MODEL,
    add_out,
    add_settings,
    settings_from,
    wants_all_help,
    whole_number,
)
from guardian_ros.cli.output import DONE, FAILED, print_json, without
from guardian_ros.core.errors import InputError
from guardian_ros.evaluate.statistics import Figures
from guardian_ros.research.failsense.method import FailSense
from guardian_ros.research.lora.method import Lora
from guardian_ros.teach.baseline import MOST_ASKED, MOST_ASKED_OF_A_MODEL
from guardian_ros.teach.choice import USUAL, choose_method
from guardian_ros.teach.gate import tested
from guardian_ros.teach.methods.base import Method
from guardian_ros.teach.methods.from_examples import Goal, Signals
from guardian_ros.teach.methods.head.method import Head
from guardian_ros.teach.methods.trained.calibrate import Calibrate
from guardian_ros.teach.pipeline import TeachOptions, teach

METHODS: Final[dict[str, type[Method]]] = {
    method.name: method for method in (Goal, Signals, Head, FailSense, Lora, Calibrate)
}
_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_out(
        parser,
        "JUDGE",
        "The judge's folder. One that is there moves to JUDGE.previous. A judge that fails "
        "its test goes to JUDGE.rejected instead, and the exit status is 1.",
    )
    add("--force", action="store_true", help="Install the judge even if it fails its test.")
    add(
        "--demos",
        action="store_true",
        help="Take episodes that have no label as successes, unless the node failed them.",
    )
    add(
        "--add",
        action="store_true",
        help="Keep what the judge at --out knows, and add these corrections, failures or tasks. "
        "With nothing to add, learn again from the examples that it keeps.",
    )
    add(
        "--alias",
        type=_alias,
        action="append",
        default=[],
        metavar="OTHER=TAUGHT",
        help="Another wording of a taught instruction, or of a word in it. It may be repeated.",
    )
    add("--method", type=str.lower, choices=METHODS, help=f"Default: {Goal.name}, if it can.")
    add(
        "--baseline-episodes",
        type=whole_number(0, 10**9),
        metavar="N",
        help="How many episodes the judge to be replaced (at --out, or else --judge or --model) "
        f"is asked. Default: {MOST_ASKED}, or {MOST_ASKED_OF_A_MODEL} for a language model.",
    )
    add_selection(parser, paths="*")
    groups: dict[str, argparse._ArgumentGroup] = {}
    for name, owners in _options().items():
        title = "what to learn" if Goal.name in owners else f"--method {', '.join(owners)}"
        if title not in groups:
            groups[title] = parser.add_argument_group(title)
        flag = groups[title].add_argument(
            _flag(name), default=None, **next(iter(owners.values())).metadata
        )
        if Goal.name not in owners and not wants_all_help(parser):
            flag.help = argparse.SUPPRESS
    add_settings(parser, MODEL | {"judge", "prompt", "crop"})


def run(args: argparse.Namespace) -> int:
    if not args.paths and not args.add:
        raise InputError("Name the episodes to teach from. Only --add needs none.")
    selection, settings = selection_from(args, demonstrations=args.demos), settings_from(args)
    name, reason = (args.method, "It was asked for.") if args.method else USUAL
    if not (args.method or args.add):
        given = [option for option in _options() if getattr(args, option) is not None]
        name, reason = choose_method(selection, settings, dict(args.alias), given)
    options = TeachOptions(
        selection=selection,
        out=args.out,
        method=_method(name, args),
        add=args.add,
        force=args.force,
        aliases=dict(args.alias),
        baseline_episodes=args.baseline_episodes,
    )
    try:
        with logging_redirect_tqdm():
            figures = teach(options, settings)
    except KeyboardInterrupt:
        _log.warning("Interrupted. %s is as it was, and a rerun uses what is cached.", args.out)
        raise
    if args.json:
        tasks = [without(task, "objections", "requests", "uncaught") for task in figures["tasks"]]
        print_json(figures | {"tasks": tasks, "method_reason": reason})
    else:
        print(f"Method: {figures['method']}. {reason}", end="\n\n")
        _print_tasks(figures)
        _print_advice(figures)
    return DONE if figures["installed"] else FAILED


def _options() -> dict[str, dict[str, dataclasses.Field[object]]]:
    """Each option of any method, by the names of the methods that have it."""
    found: dict[str, dict[str, dataclasses.Field[object]]] = collections.defaultdict(dict)
    for name, method in METHODS.items():
        for option in dataclasses.fields(method):
            found[option.name][name] = option
    return found


def _flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def _method(name: str, args: argparse.Namespace) -> Method:
    given = {}
    for option, owners in _options().items():
        if (value := getattr(args, option)) is not None:
            if name not in owners:
                raise InputError(
                    f"The method {name} has no {_flag(option)}. Leave that out, or use --method "
                    f"{' or '.join(owners)}."
                )
            given[option] = value
    return METHODS[name](**given)


def _print_tasks(figures: Figures) -> None:
    for task in figures["tasks"]:
        print(f"'{task['instruction']}', from {task['demonstrations']} demonstrations")
        suspects = (f"Suspect {s['id']}: {s['reason']}" for s in task["suspects"])
        watching = (
            f"It can watch a running attempt, by {task['watched_from']} of them."
            if task["watched_from"]
            else "It cannot watch a running attempt."
        )
        for line in (*tested(task), task["promise"], watching, *suspects, *task["notes"]):
            print(f"  {line}")
        print()
    compared = [] if figures["baseline"]["base_judge"] is None else [figures["baseline"]]
    for line in (*figures["notes"], *(c["conclusion"] for c in compared if not c["worse"])):
        print(line, end="\n\n")


def _print_advice(figures: Figures) -> None:
    print(figures["conclusion"], *figures["objections"], sep="\n  ")
    if figures["requests"]:
        print("To settle what is in doubt:", *figures["requests"], sep="\n  ")
    if figures["installed"]:
        print(f"To use it, set judge to {figures['out']}. To add to it, teach with --add.")
    else:
        print(
            f"{figures['out']} is as it was. The new judge is in {figures['judge']}. Teach again "
            "with these episodes and the new ones, or with --force to install it as it is."
        )
    if figures["previous"]:
        print(f"The judge that was there is in {figures['previous']}.")
    print(f"Report: {figures['report']}")


def _alias(text: str) -> tuple[str, str]:
    alias, _, meaning = (part.strip() for part in text.partition("="))
    if not alias or not meaning:
        raise argparse.ArgumentTypeError("must be like 'mug=cup' or 'tidy up=put the cup away'")
    return alias, meaning
