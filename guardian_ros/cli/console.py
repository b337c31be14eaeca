"""`guardian console`: show, review, teach and deploy from a browser."""

import argparse
import contextlib
import json
import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from guardian_ros.cli.options import whole_number
from guardian_ros.cli.output import DONE
from guardian_ros.core.errors import InputError, SetupError, needing

if TYPE_CHECKING:
    from guardian_ros.console.console import Console
    from guardian_ros.console.link import Link

_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("recording", nargs="?", type=Path, metavar="RECORDING", help="Default: the node's.")
    add("--node", default="/guardian", help="The verifier's full name. Default: %(default)s.")
    add("--no-node", action="store_true", help="Show the recording alone, and do not use ROS.")
    add("--judges", type=Path, metavar="FOLDER", help="For new judges. Default: RECORDING_judges.")
    add(
        "--suggestions",
        type=Path,
        metavar="FOLDER",
        help="Pre-fill the review with the verdicts that `guardian evaluate --out` wrote there.",
    )
    add_address(parser)


def add_address(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the console's address").add_argument
    add("--port", type=whole_number(0, 65535), default=8470, help="Default: 8470; 0 takes any.")
    add("--host", default="127.0.0.1", help="Default: %(default)s. Any other needs a token.")
    add("--token", help="Default: GUARDIAN_CONSOLE_TOKEN, or a new one if one is needed.")
    add(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="Another name of this machine, such as a proxy's. It may be repeated.",
    )


def run(args: argparse.Namespace) -> int:
    if args.recording and not args.recording.is_dir():
        raise InputError(f"There is no folder {args.recording}. Give the node's record_dir.")
    with serving(args) as serve:
        from guardian_ros.console.console import Console

        with contextlib.closing(_link(args)) as link:
            serve(Console(link, args.recording, judges=args.judges, suggestions=args.suggestions))
    return DONE


@contextlib.contextmanager
def serving(args: argparse.Namespace) -> Iterator[Callable[["Console"], None]]:
    """Takes the port before anything slow, and gives the function that serves a console on it."""
    with needing("console"):
        from guardian_ros.console.access import Access
        from guardian_ros.console.server import listen, serve
    token = args.token or os.environ.get("GUARDIAN_CONSOLE_TOKEN", "")
    access = Access(args.host, token, args.allow_host)

    def announce(address: str) -> None:
        said = json.dumps({"address": address}) if args.json else f"The console is at {address}"
        print(said, flush=True)

    with listen(args.host, args.port) as listener:
        yield lambda console: serve(console, listener, access, announce)


def _link(args: argparse.Namespace) -> "Link":
    from guardian_ros.console.link import Link

    if args.no_node:
        if not args.recording:
            raise InputError("With --no-node, name the recording.")
        return Link()
    try:
        from guardian_ros.ros.console_link import RosLink
    except ImportError as error:
        if not args.recording:
            raise SetupError(f"Name a recording, or source ROS 2 ({error}).") from error
        _log.info("There is no ROS 2 here (%s), so the console shows the recording alone.", error)
        return Link()
    return RosLink(args.node)
