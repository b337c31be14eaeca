"""`guardian collect-clips`: videos of whole tasks from the cell, with timed failures."""

import argparse
import json

from tqdm import tqdm

from guardian_ros.cli.options import add_count, add_out, add_seed
from guardian_ros.cli.output import report
from guardian_ros.core.errors import InputError
from guardian_ros.research.diagnose.references import INDEX, VERSION


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_out(parser, "FOLDER", "A new folder.")
    add_count(parser, "--clips", 60, 10_000, "How many to write.")
    add_seed(parser)


def run(args: argparse.Namespace) -> int:
    from guardian_ros.sim.clips import record_clip

    if (args.out / INDEX).exists():
        raise InputError(f"{args.out} has a {INDEX} already. Choose another --out.")
    args.out.mkdir(parents=True, exist_ok=True)
    clean = 0
    for number in tqdm(range(args.clips), unit="clip", mininterval=1):
        row = record_clip(args.seed, number, args.out)
        clean += not row["events"]
        with (args.out / INDEX).open("a", encoding="utf-8") as index:
            index.write(json.dumps({"version": VERSION, **row}) + "\n")
    figures = {"clips": args.clips, "clean": clean, "folder": str(args.out)}
    return report(args, figures, f"{args.clips} clips in {args.out}, of which {clean} are clean.")
