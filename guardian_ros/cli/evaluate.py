"""`guardian evaluate`: how often a judge is wrong on these episodes."""

import argparse

from guardian_ros.cli.episode_options import add_episode_options, session
from guardian_ros.cli.options import JUDGING, PLANS, add_out
from guardian_ros.cli.output import report
from guardian_ros.core.errors import InputError
from guardian_ros.evaluate.evaluation import evaluate
from guardian_ros.evaluate.success_rate import success_table
from guardian_ros.evaluate.tables import evaluation_tables
from guardian_ros.evaluate.verdicts import CSV


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_out(parser, "FOLDER", "For the report and the verdicts.", "guardian-evaluation")
    parser.add_argument("--plans", action="store_true", help="Score plans in place of subtasks.")
    add_episode_options(parser, JUDGING | PLANS)


def run(args: argparse.Namespace) -> int:
    if args.labels and args.labels.resolve() == (args.out / CSV).resolve():
        raise InputError(f"This run would replace {args.labels}. Save it under another name.")
    with session(args, plans=args.plans) as (corpus, asker):
        figures = evaluate(corpus, asker, args.out)
    return report(
        args,
        figures | {"out": str(args.out)},
        f"Judge: {figures['judge']}",
        *evaluation_tables(figures),
        *([success_table(figures)] if figures["success_rates"] else []),
        "\n".join([figures["conclusion"], *figures["cautions"]]),
        f"Report: {args.out / 'report.html'}\nVerdicts: {args.out / CSV}",
    )
