"""`guardian evaluate`: how often a judge is wrong on these episodes."""

import argparse
from pathlib import Path

from guardian_ros.cli.episode_options import add_episode_options, session
from guardian_ros.cli.options import JUDGING, PLANS
from guardian_ros.cli.output import DONE, print_json
from guardian_ros.core.errors import InputError
from guardian_ros.evaluate.evaluation import evaluate
from guardian_ros.evaluate.success_rate import success_table
from guardian_ros.evaluate.tables import evaluation_tables
from guardian_ros.evaluate.verdicts import CSV


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("guardian-evaluation"),
        metavar="FOLDER",
        help="Where the report and the verdicts go (default %(default)s).",
    )
    parser.add_argument("--plans", action="store_true", help="Score plans in place of subtasks.")
    add_episode_options(parser, JUDGING | PLANS)


def run(args: argparse.Namespace) -> int:
    if args.labels and args.labels.resolve() == (args.out / CSV).resolve():
        raise InputError(f"This run would replace {args.labels}. Save it under another name.")
    with session(args, plans=args.plans) as (corpus, asker):
        figures = evaluate(corpus, asker, args.out)
    if args.json:
        print_json(figures | {"out": str(args.out)})
        return DONE
    print(f"Judge: {figures['judge']}", *evaluation_tables(figures), sep="\n\n", end="\n\n")
    if figures["success_rates"]:
        print(success_table(figures), end="\n\n")
    print(figures["conclusion"], *figures["cautions"], sep="\n")
    print(f"\nReport: {args.out / 'report.html'}\nVerdicts: {args.out / CSV}")
    return DONE
