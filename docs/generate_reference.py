"""Rewrites the tables of docs/reference from the code: ./run python docs/generate_reference.py

The code decides which rows a table has. A cell that the code has no words for is `KEPT`: edit it in
the page. In a new row it says TODO, and the test fails until you have written it.
"""

import argparse
import ast
import contextlib
import importlib
import re
import sys
from pathlib import Path

from guardian_ros.cli.episode_options import add_selection
from guardian_ros.cli.main import COMMANDS
from guardian_ros.cli.options import add_settings
from guardian_ros.console import access
from guardian_ros.core import pixels, question, request
from guardian_ros.core.settings import Camera, Settings, SignalSource, server_fields
from guardian_ros.core.settings.spec import specs
from guardian_ros.core.timeline.signal import MAX_CHANNELS, MAX_SIGNALS
from guardian_ros.core.verdict import Fault
from guardian_ros.outputs import diagnoser, recorder
from guardian_ros.sensing import buffer
from guardian_ros.sensing.signals.buffer import MAX_BUFFERED
from guardian_ros.sensing.signals.collector import MAX_KEPT
from guardian_ros.verifier import ledger, passed, registry, verifier

ROOT = Path(__file__).parents[1]
KEPT = None
TODO = "TODO"


def code(names):
    return ", ".join(f"`{name}`" for name in names)


def flags_of(add_arguments):
    parser = argparse.ArgumentParser(add_help=False)
    parser.set_defaults(all_help=True)
    add_arguments(parser)
    return [action.option_strings[0] for action in parser._actions if action.option_strings]


def commands():
    shared = {"--json", *flags_of(lambda parser: add_settings(parser, node=True))}
    selection = set(flags_of(add_selection))
    for name, summary in COMMANDS.items():
        module = importlib.import_module(f"guardian_ros.cli.{name.replace('-', '_')}")
        flags = [flag for flag in flags_of(module.add_arguments) if flag not in shared]
        if selection <= set(flags):
            yield f"`{name}` †", summary, code(flag for flag in flags if flag not in selection)
        else:
            yield f"`{name}`", summary, code(flags)


def selection_flags():
    yield (code(flags_of(add_selection)),)


def settings(block=Settings):
    for name, spec in specs(block).items():
        default = spec.default
        if isinstance(default, bool):
            default = str(default).lower()
        elif isinstance(default, tuple):
            default = f"[{', '.join(default)}]"
        yield f"`{name}`", "" if default == "" else f"`{default}`", spec.allowed, spec.description


def launch_arguments():
    """Read without importing it, since the ROS wheels have no `launch`."""
    for line in ast.parse((ROOT / "launch/verifier.launch.py").read_text()).body:
        if isinstance(line, ast.Assign) and line.targets[0].id in ("ARGUMENTS", "SWITCHES"):
            for name, value in zip(line.value.keys, line.value.values, strict=True):
                yield f"`{name.value}`", value.elts[1].value


def interfaces():
    """Those of a real node, but for the ones that ROS gives every lifecycle node."""
    from rclpy.action import ActionServer
    from ros_rig import Robot

    with contextlib.closing(Robot()) as robot:
        robot.verifier()
        node = robot.guardian
        found = [("service", one.srv_name, one.srv_type) for one in node.services]
        found += [("publishes", one.topic, one.msg_type) for one in node.publishers]
        found += [("subscribes", one.topic, one.msg_type) for one in node.subscriptions]
        actions = [one for one in node.waitables if isinstance(one, ActionServer)]
        [action_name] = {
            name.partition("/_action")[0].replace(f"{robot.namespace}/guardian", "~")
            for name, _ in node.get_service_names_and_types()
            if name.startswith(robot.namespace) and "/_action" in name
        }
        found += [("action", action_name, one.action_type) for one in actions]
    for kind, name, message in sorted(found):
        package = message.__module__.partition(".")[0]
        if name.startswith(("~", "/")) and package not in ("rcl_interfaces", "lifecycle_msgs"):
            if package == "guardian_ros":
                folder = message.__module__.split(".")[1]
                shown = f"[`{message.__name__}`](../../{folder}/{message.__name__}.{folder})"
            else:
                shown = f"`{package}/{message.__name__}`"
            yield f"`{name}`", kind, shown, KEPT


def faults():
    for fault in sorted(fault for name, fault in vars(Fault).items() if name.isupper()):
        yield f"`{fault}`", KEPT


def limits():
    from guardian_ros.ros.node import labelling

    for name, value in {
        "Cameras": question.MAX_VIEWS,
        "Signals": MAX_SIGNALS,
        "Channels in a signal": MAX_CHANNELS,
        "Pixels in a frame": pixels.MAX_PIXELS,
        "Characters in a task or step": question.MAX_TEXT_CHARS,
        "Characters in an id": request.MAX_ID_CHARS,
        "Steps in a plan": question.MAX_PLAN_STEPS,
        "Characters in a plan": question.MAX_PLAN_CHARS,
        "Steps in a job that is checked": passed.MAX_STEPS,
        "Characters in `server_fields`": server_fields.MAX_CHARS,
        "Bytes in a request to the console": access.MAX_BODY_BYTES,
        "Open attempts, and open checks": registry.MAX_OPEN,
        "Waiting requests": verifier.MAX_WAITING,
        "Labels waiting to be saved": labelling.MAX_UNSAVED_LABELS,
        "Attempts waiting to be recorded": recorder.MAX_UNSAVED,
        "Failures waiting for a diagnosis": diagnoser.MAX_UNDIAGNOSED,
        "Verdicts kept": registry.MAX_KEPT,
        "Jobs whose passed steps are kept": passed.MAX_JOBS,
        "MiB of passed steps' frames": passed.MAX_BYTES // 2**20,
        "Starts kept for retries": ledger.MAX_FAILED,
        "MiB buffered for one camera": buffer.MAX_BYTES // 2**20,
        "MiB buffered for all cameras": buffer.MAX_TOTAL_BYTES // 2**20,
        "Samples buffered for a signal": MAX_BUFFERED,
        "Samples of a signal in one attempt": MAX_KEPT,
    }.items():
        yield name, f"{value:,}", KEPT


TABLES = {
    "Command": commands,
    "† These commands also take": selection_flags,
    "Setting": settings,
    "`camera.<name>.`": lambda: settings(Camera),
    "`signal.<name>.`": lambda: settings(SignalSource),
    "Argument": launch_arguments,
    "Interface": interfaces,
    "Fault": faults,
    "Limit": limits,
}
"""What fills each table, by the title of its first column."""

_TABLE = re.compile(r"(<!-- generated -->\n\| (.+?) \|.*\n\|.*\n)((?:\|.*\n)*)")


def regenerated(text):
    return _TABLE.sub(lambda table: table[1] + _rows(TABLES[table[2]](), table[3]), text)


def _rows(rows, old):
    split = ([cell.strip() for cell in line.strip("|").split("|")] for line in old.splitlines())
    kept = {cells[0]: cells[-1] for cells in split}
    filled = ([kept.get(row[0], TODO) if cell is KEPT else cell for cell in row] for row in rows)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in filled)


if __name__ == "__main__":
    sys.path.append(str(ROOT / "test"))
    for page in (ROOT / "docs/reference").glob("*.md"):
        page.write_text(regenerated(page.read_text("utf-8")), "utf-8")
