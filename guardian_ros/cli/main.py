"""Find the subcommand, run it, and turn errors into messages and an exit status."""

import argparse
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from guardian_ros import __version__
from guardian_ros.cli.output import BAD_INPUT, INTERRUPTED, print_json
from guardian_ros.core.errors import GuardianError
from guardian_ros.core.notices import warn_once

_PURPOSES = {
    "Record": {
        "init": "Find the live cameras, grippers and force sensors, and write a config.",
        "console": "Record demonstrations in a browser. It also teaches, deploys and corrects.",
    },
    "Teach": {"teach": "Teach a judge from this robot's episodes, and test it."},
    "Deploy": {
        "doctor": "Check this machine, the judge and the cameras.",
        "pack": "Write a judge as one file, to move it to another cell.",
    },
    "Verify": {
        "verify": "Judge one subtask, from videos, a recording, or two images.",
        "verify-plan": "Check a plan by exact rules, and then by the model.",
        "watch": "Follow recorded attempts: progress, when each was done, and warnings.",
        "replay": "Play recorded episodes through a live node.",
    },
    "Correct (label wrong verdicts in the console, then teach --add)": {
        "evaluate": "Measure a judge on labelled episodes, and show what it gets wrong.",
        "compare": "Compare two judges on the same episodes, or two policies.",
    },
    "Try it in the simulated cell": {
        "demo": "Run the cell, the verifier and the executor together.",
        "collect": "Write labelled episodes.",
        "collect-clips": "Write videos with timed failures.",
    },
    "Run a language model": {
        "export": "Export a model to ONNX, for this machine or for a robot.",
        "bench": "Measure how long the robot waits for it, against transformers.",
    },
    "Research": {
        "synthesize": "Make failures from successful episodes and plans.",
        "audit": "Test a judge with reversed frames, swapped instructions and false logs.",
        "diagnose": "Say what failed in a video, when, and how badly.",
        "evaluate-clips": "Score diagnoses against timed reference events.",
    },
}
COMMANDS = {name: summary for group in _PURPOSES.values() for name, summary in group.items()}


def _overview() -> str:
    lines = ["Tell a robot whether each step worked."]
    for purpose, group in _PURPOSES.items():
        lines += ["", f"{purpose}:", *(f"  {name:16}{summary}" for name, summary in group.items())]
    return "\n".join(lines)


def _path(text: str) -> Path:
    """A shell leaves the ~ of `--out=~/a` as it is. `Path.expanduser` would raise for `~$a.csv`."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="guardian",
        description=_overview(),
        epilog="Exit status: 0 done or PASS, 1 FAIL or a judge that failed its test,\n"
        "2 bad usage or input, 3 UNKNOWN.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"guardian_ros {__version__}")
    commands = parser.add_subparsers(
        required=True, metavar="COMMAND", help="One of the above. Each has its own --help."
    )
    for name, summary in COMMANDS.items():
        # Abbreviated flags are off: a later release's new flag would change what they mean.
        command = commands.add_parser(name, description=summary, allow_abbrev=False)
        if words[:1] == [name]:  # Only the chosen command pays for its imports.
            module = importlib.import_module(f"guardian_ros.cli.{name.replace('-', '_')}")
            command.set_defaults(run=module.run, all_help="--help-all" in words)
            command.register("type", Path, _path)
            module.add_arguments(command)
            command.add_argument("--json", action="store_true", help="Print one JSON object.")
    args = parser.parse_args(words)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A robot's locale is often plain ASCII.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("guardian_ros").setLevel(logging.INFO)
    warn_once.cache_clear()
    try:
        return int(args.run(args))
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:  # Python's own status for a crash is 1, which would read as FAIL.
        message = str(error)
        if not isinstance(error, (GuardianError, OSError)):
            logging.getLogger(__name__).exception("guardian: unexpected error")
            message = repr(error)
        print(f"guardian: {message}", file=sys.stderr)
        if args.json:
            print_json({"error": message})
        return BAD_INPUT
