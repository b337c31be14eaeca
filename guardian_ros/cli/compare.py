"""`guardian compare`: what one judge fixed and broke against another."""

import argparse
from pathlib import Path

from guardian_ros.cli.output import report
from guardian_ros.evaluate.comparison import compare, comparison_table
from guardian_ros.evaluate.success_rate import compare_policies, policy_table
from guardian_ros.evaluate.verdicts import read_verdicts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "base", type=Path, help="The --out folder of the current judge's evaluation."
    )
    parser.add_argument("new", type=Path, help="The same, for the judge that would replace it.")
    parser.add_argument(
        "--policies",
        action="store_true",
        help="The folders are evaluations of two policies. Compare their success rates.",
    )


def run(args: argparse.Namespace) -> int:
    if args.policies:
        figures = compare_policies(read_verdicts(args.base), read_verdicts(args.new))
        return report(args, figures, policy_table(figures), figures["conclusion"])
    figures = compare(args.base, args.new)
    judges = f"Base: {figures['base_judge']}\nNew:  {figures['new_judge']}"
    return report(args, figures, judges, comparison_table(figures), figures["conclusion"])
