"""`guardian collect`: labelled episodes from the simulated cell."""

import argparse
import collections
import contextlib
import itertools
import os
import time
from pathlib import Path

from tqdm import tqdm

from guardian_ros.cli.options import add_count, add_out, add_seed, number, whole_number
from guardian_ros.cli.output import report
from guardian_ros.core.errors import InputError
from guardian_ros.episodes import Episode, EpisodeWriter, read_folder
from guardian_ros.episodes.readers.folder import INDEX


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_out(parser, "FOLDER", "New, or one to add to.")
    add_count(parser, "--episodes", 1000, 1_000_000, "How many to write.")
    add_seed(parser)
    add(
        "--failure-rate",
        type=number(0, 1),
        default=0.5,
        metavar="P",
        help="The chance that a step or a plan is perturbed. Default: 0.5.",
    )
    add("--plans", action="store_true", help="Write plans in place of subtasks.")
    add(
        "--workers", type=whole_number(1, 256), metavar="N", help="Default: one a core, at most 16."
    )


def run(args: argparse.Namespace) -> int:
    from guardian_ros.sim.collect import samples

    began = time.monotonic()
    present = _present(args.out, args.seed, args.failure_rate)
    writer = EpisodeWriter(args.out, "jpg")
    workers = args.workers or min(len(os.sched_getaffinity(0)), 16)
    counts: collections.Counter[str] = collections.Counter()
    stream = samples(args.seed, args.failure_rate, workers, plans=args.plans)
    with contextlib.closing(stream):
        wanted = itertools.islice(stream, args.episodes)
        for sample in tqdm(wanted, total=args.episodes, unit="episode", mininterval=1):
            counts[sample.fields["category"] or "success"] += 1
            if sample.id not in present:
                writer.append(
                    sample.id, sample.question, **sample.fields, failure_rate=args.failure_rate
                )
    seconds = time.monotonic() - began
    figures = {"episodes": args.episodes, "folder": str(args.out), "seconds": round(seconds, 1)}
    labels = ", ".join(f"{count} {label}" for label, count in counts.most_common())
    said = f"{args.episodes} episodes in {args.out}, in {seconds:.0f} s: {labels}."
    return report(args, figures | {"labels": dict(counts.most_common())}, said)


def _present(folder: Path, seed: int, failure_rate: float) -> set[str]:
    """The ids that an earlier run with this seed wrote, which are not written again."""
    if not (folder / INDEX).is_file() or not (folder / INDEX).stat().st_size:
        return set()
    rows = (row for row in read_folder(folder) if isinstance(row, Episode))
    ours = [row for row in rows if row.id.startswith(f"cell-{seed}-")]
    if any(row.extra.get("failure_rate") != failure_rate for row in ours):
        raise InputError(
            f"{folder} has episodes of seed {seed} at another --failure-rate. "
            "Use another --seed or another --out."
        )
    return {row.id for row in ours}
