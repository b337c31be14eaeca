"""`guardian pack`: a judge as one file, for another cell."""

import argparse

from guardian_ros.cli.options import add_out
from guardian_ros.cli.output import report
from guardian_ros.core.errors import InputError
from guardian_ros.judges.manifest import Manifest
from guardian_ros.judges.packed import pack


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("judge", metavar="JUDGE", help="A folder that guardian teach wrote.")
    add_out(parser, "FILE", "A new file.")


def run(args: argparse.Namespace) -> int:
    judge, out = Manifest.named(args.judge), args.out
    if out.exists() or out.resolve().is_relative_to(judge.folder.resolve()):
        raise InputError(f"--out must be a new file outside the judge's folder, and {out} is not.")
    try:
        with out.open("xb") as file:
            pack(judge.folder, file)
    except BaseException:
        out.unlink(missing_ok=True)
        raise
    figures = {"file": str(out), "cameras": judge.cameras, "signals": judge.signals}
    inputs = ", ".join([*judge.cameras, *judge.signals])
    return report(args, figures, f"Wrote {out}. It needs these inputs: {inputs}.")
