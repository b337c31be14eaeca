"""Find the subcommand, run it, and turn errors into messages and an exit status."""

import argparse
import importlib
import io
import logging
import sys
from collections.abc import Sequence

from guardian_ros import __version__
from guardian_ros.cli.output import BAD_INPUT, INTERRUPTED, print_json
from guardian_ros.core.errors import GuardianError
from guardian_ros.core.notices import warn_once

COMMANDS = {
    "verify": "Judge one subtask, from videos, a recording, or start and end images.",
    "verify-plan": "Check a plan by exact rules, and then by the model.",
    "replay": "Play recorded episodes through a live node.",
    "watch": "Follow recorded attempts: their progress, when each was done, and any warning.",
    "evaluate": "Measure a judge on labelled episodes, against its control.",
    "compare": "Compare two judges on the same episodes, or two policies.",
    "audit": "Test a judge with reversed frames, swapped instructions and misleading logs.",
    "diagnose": "Say what failed in a video, when, and how badly.",
    "evaluate-clips": "Score diagnoses against timed reference events, beside a single prompt.",
    "teach": "Teach a judge this robot from its episodes, and test it before it is deployed.",
    "pack": "Write a judge as one file, to move it to another cell.",
    "synthesize": "Make failures from successful episodes and plans.",
    "demo": "Run the simulated cell, the verifier and the executor together.",
    "collect": "Write labelled episodes from the simulated cell.",
    "collect-clips": "Write videos from the simulated cell, with timed failures.",
    "export": "Export a model to ONNX, for this machine or for a robot.",
    "init": "Find the live cameras, grippers and force sensors, and write a config.",
    "console": "Show, review, teach and deploy from a browser.",
    "doctor": "Check this machine, the model and the cameras.",
    "bench": "Measure the stall against transformers.",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="guardian",
        description="Tell a robot whether each step worked.",
        epilog="Exit status: 0 done or PASS, 1 FAIL or a judge that failed its test, "
        "2 bad usage or input, 3 UNKNOWN.",
    )
    parser.add_argument("--version", action="version", version=f"guardian_ros {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        # Abbreviated flags are off: a later release's new flag would change what they mean.
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if words[:1] == [name]:  # Only the chosen command pays for its imports.
            module = importlib.import_module(f"guardian_ros.cli.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.add_argument("--json", action="store_true", help="Print one JSON object.")
            command.set_defaults(run=module.run)
    args = parser.parse_args(words)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A robot's locale is often plain ASCII.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("guardian_ros").setLevel(logging.INFO)
    warn_once.cache_clear()
    try:
        return int(args.run(args))
    except (GuardianError, OSError) as error:
        print(f"guardian: {error}", file=sys.stderr)
        if args.json:
            print_json({"error": str(error)})
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception:
        # Python's own status for a crash is 1, which a script would read as FAIL.
        logging.getLogger(__name__).exception("guardian: unexpected error")
        return BAD_INPUT
