"""`guardian init`: a config for the cameras, grippers and force sensors that are live."""

import argparse
import logging
import shlex
import time

from guardian_ros.cli.options import add_count, add_out, needing_ros, whole_number
from guardian_ros.cli.output import report
from guardian_ros.core.errors import InputError

_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_out(parser, "YAML", "The config.", "guardian.yaml")
    add("--force", action="store_true", help="Replace that file if it exists.")
    add_count(parser, "--seconds", 3, 600, "How long to look (7 s at least), and then to listen.")
    add(
        "--watch-gripper",
        type=whole_number(1, 600),
        nargs="?",
        const=15,
        metavar="SECONDS",
        help="Learn the gripper's positions while you close it and open it (default 15 s).",
    )
    add("--gripper", default="", metavar="JOINT", help="Its joint, if the name does not say so.")


def run(args: argparse.Namespace) -> int:
    with needing_ros("init"):
        from guardian_ros.ros.first_config import first_config
        from guardian_ros.ros.survey import listening
    out = args.out
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"--out must be a file in a folder that exists, not {out}.")
    if out.exists() and not args.force:
        raise InputError(f"{out} exists. Add --force to replace it, or choose another --out.")
    _log.info("Looking for cameras, joints and force sensors.")
    with listening(args.seconds) as topics:
        if args.watch_gripper:
            _log.info(
                "Within %d s, close the gripper on nothing. Then open it fully, and leave it open.",
                args.watch_gripper,
            )
        time.sleep(max(args.seconds, args.watch_gripper or 0))
    config = first_config(topics, watched=bool(args.watch_gripper), joint=args.gripper)
    record_dir = out.absolute().with_name(f"{out.stem}_recording")
    out.write_text(config.text(record_dir), encoding="utf-8")

    found = {
        listing: {block.name: {k: v for k, (v, _) in block.values.items()} for block in blocks}
        for listing, blocks in (("cameras", config.cameras), ("signals", config.signals))
    }
    lines = []
    for listing, blocks in found.items():
        for name, values in blocks.items():
            ends = ", open at {open:.4g} and closed at {closed:.4g}" if "role" in values else ""
            kind = listing.removesuffix("s").capitalize()
            lines.append(f"{kind} {name}: {values['topic']}{ends.format(**values)}")
    path = shlex.quote(str(out))
    lines += [
        *config.notes,
        f"\nWrote {out}. Check it, and then start the node and its console:",
        f"  guardian doctor --config {path}",
        f"  ros2 launch guardian_ros verifier.launch.py config:={path} console:=true",
    ]
    return report(args, {"out": str(out), **found, "notes": config.notes}, "\n".join(lines))
