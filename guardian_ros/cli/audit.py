"""`guardian audit`: reversed frames, swapped instructions and misleading logs."""

import argparse

from guardian_ros.cli.episode_options import add_episode_options, session
from guardian_ros.cli.output import report
from guardian_ros.research.audit.probes import audit, audit_tables


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_episode_options(parser)


def run(args: argparse.Namespace) -> int:
    with session(args, only_successes=True) as (corpus, asker):
        figures = audit(corpus, asker)
    judge = f"Judge: {figures['judge']}"
    return report(args, figures, judge, *audit_tables(figures), figures["conclusion"])
