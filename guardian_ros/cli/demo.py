"""`guardian demo`: task success in the simulated cell with no verifier, Guardian and an oracle."""

import argparse
import contextlib
import functools
import logging
import os
import signal
import sys
import tempfile
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from guardian_ros.cli.console import add_address, serving
from guardian_ros.cli.options import (
    JUDGING,
    RECOVERY,
    WATCHING,
    add_count,
    add_seed,
    add_settings,
    needing_ros,
    parameters_from,
)
from guardian_ros.cli.output import DONE, print_json, summary
from guardian_ros.core.checks import JobVerdict
from guardian_ros.core.errors import InputError
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Kind, Outcome, Verdict
from guardian_ros.sim.kitting import order
from guardian_ros.sim.parameters import for_demo

if TYPE_CHECKING:
    from guardian_ros.ros.demo.processes import Processes

_RECORDING, _QUOTA_MB = "guardian-demo-recording", 1000
_log = logging.getLogger(__name__)
_ARMS = {"none": "No verifier", "guardian": "Guardian", "oracle": "Oracle"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_count(parser, "--episodes", 3, 10_000, "Tasks.")
    add_seed(parser, "The first task's; the rest count up.")
    add("--kitting", action="store_true", help="Teach a judge from demonstrations, and fill kits.")
    add("--headless", action="store_true", help="Do not open RViz, even if there is a display.")
    add("--video", type=Path, default=Path("guardian-demo.mp4"), help="Default: %(default)s.")
    add("--references-only", action="store_true", help="Skip Guardian: no ROS, model or OpenGL.")
    add("--attach", metavar="NAMESPACE", help="Use the cell and verifier that are running there.")
    add("--console", action="store_true", help="Work under the web console, until Ctrl-C.")
    add_address(parser)
    add_settings(parser, JUDGING | RECOVERY | WATCHING | {"record_dir", "diagnose"}, node=True)


def run(args: argparse.Namespace) -> int:
    from guardian_ros.evaluate.statistics import rate
    from guardian_ros.sim.cell import Cell
    from guardian_ros.sim.kitting.cell import KitCell
    from guardian_ros.sim.trial import with_oracle, without_verifier

    # A robot's own file may set the model and the recovery rule, but the cameras are the cell's.
    given = {k: v for k, v in parameters_from(args).items() if not k.startswith("camera")}
    parameters = order.for_demo(given) if args.kitting else for_demo(given)
    settings = Settings.from_parameters(parameters)
    if args.console:
        return _under_console(args, parameters)
    say = functools.partial(print, file=sys.stderr if args.json else sys.stdout, flush=True)

    tasks: list[dict[str, Any]] = [{"seed": args.seed + n} for n in range(args.episodes)]
    report = {} if args.references_only else _with_guardian(args, parameters, tasks, say)
    for task in tasks:
        if args.kitting:
            task["task"], task["none"] = order.TASK, KitCell(task["seed"]).run_blindly()
            continue
        cell = Cell(task["seed"])
        task["task"], task["none"] = cell.task.text, without_verifier(cell)
        task["oracle"] = with_oracle(Cell(task["seed"]), settings)

    say(f"\nTask success under injected failures, from seed {args.seed}, with 95% intervals:")
    rates, intervals = {}, {}
    for arm in (arm for arm in _ARMS if arm in tasks[0]):
        count = sum(task[arm] for task in tasks)
        rates[arm], intervals[arm] = rate(arm, count, len(tasks)).values()
        low, high = intervals[arm]
        share = f"{rates[arm]:.2f} ({low:.2f} to {high:.2f})"
        say(f"  {_ARMS[arm]:12} {count} of {len(tasks)}: {share}")
    if report.get("video"):
        say(f"The verdicts are in {report['video']}.")
    if args.json:
        figures = {"success_rate": rates, "success_rate_interval": intervals}
        print_json(figures | {"episodes": len(tasks), "seed": args.seed, **report, "tasks": tasks})
    return DONE


def _under_console(args: argparse.Namespace, parameters: dict[str, Any]) -> int:
    if args.references_only or args.attach is not None:
        raise InputError("--console starts a cell and a verifier of its own.")
    if args.kitting:
        raise InputError("--console repeats one step, and cannot fill kits. Leave one flag out.")
    recording = Path(parameters.get("record_dir") or _RECORDING).expanduser().absolute()
    parameters = {"record_quota_mb": _QUOTA_MB, **parameters, "record_dir": str(recording)}
    with contextlib.ExitStack() as stack:
        serve = stack.enter_context(serving(args))
        processes = _start(stack, parameters, repeat_task=args.seed)
        from guardian_ros.console.console import Console
        from guardian_ros.ros.console_link import RosLink
        from guardian_ros.ros.demo.shift import Shift

        link = stack.enter_context(contextlib.closing(RosLink(f"{processes.namespace}/guardian")))
        shift = stack.enter_context(contextlib.closing(Shift(processes, args.seed)))
        _log.info("The arm's work is '%s'. It is recorded in %s.", shift.tasks[0], recording)
        serve(Console(link, recording, performer=shift))
    return DONE


def _start(stack: contextlib.ExitStack, parameters: dict[str, Any], **how: Any) -> "Processes":
    """Run the cell and the verifier until `stack` closes."""
    from guardian_ros.sim.cameras import Cameras
    from guardian_ros.sim.cell import Cell

    with needing_ros("demo"):
        from guardian_ros.ros.demo.processes import demo_processes
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the children are ended.
    Cameras(Cell(0).world).close()  # Names a missing library before any model is fetched.
    if how.get("kitting") and not parameters.get("judge"):
        parameters = parameters | {"judge": _kitting_judge(stack)}
    _log.info("Waiting for the verifier. Its first start downloads and exports a model.")
    return stack.enter_context(demo_processes(parameters, **how))


def _kitting_judge(stack: contextlib.ExitStack) -> str:
    from guardian_ros.sim.kitting import demonstrations

    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="guardian-kitting-")))
    _log.info("The arm fills five trays, to show each part and each slot.")
    demonstrations.record(folder / "demonstrations")
    demonstrations.teach(folder / "demonstrations", folder / "judge")
    return str(folder / "judge")


def _with_guardian(
    args: argparse.Namespace,
    parameters: dict[str, Any],
    tasks: list[dict[str, Any]],
    say: Callable[[str], None],
) -> dict[str, Any]:
    """Run each task through ROS, and add its result to it."""
    with needing_ros("demo"):
        from guardian_ros.ros.demo.processes import Processes
        from guardian_ros.ros.demo.robot import Demo
    if args.video.is_dir() or not args.video.parent.is_dir():
        raise InputError(f"--video must be a file in a folder that exists, not {args.video}.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the video is finished.
    judges: set[str] = set()
    steps = {truth: dict.fromkeys(map(str, Outcome), 0) for truth in ("worked", "failed")}

    def show(verdict: Verdict, truth: str) -> None:
        judges.add(verdict.judge)
        job = isinstance(verdict, JobVerdict)
        about = "the whole job" if job else verdict.subtask or verdict.kind
        line = f"  {about:42} {summary(verdict)}"
        if verdict.kind is Kind.SUBTASK and verdict.attempt_id and not job:  # The arm has moved.
            right = verdict.outcome is (Outcome.FAIL if truth else Outcome.PASS)
            steps["failed" if truth else "worked"][verdict.outcome] += 1
            line += "" if right else f"  [in truth: {truth or 'it worked'}]"
        say(line)
        if verdict.reasoning and not verdict.passed:
            say(textwrap.indent(textwrap.fill(verdict.reasoning, 94), " " * 6))

    with contextlib.ExitStack() as stack:
        if args.attach is None:
            rviz = not args.headless and bool(os.environ.get("DISPLAY"))
            processes = _start(stack, parameters, rviz=rviz, kitting=args.kitting)
        else:
            _log.info("Waiting for the verifier.")
            processes = Processes(args.attach)
        demo = stack.enter_context(contextlib.closing(Demo(processes, args.video)))
        demo.wait_until_ready()
        for number, task in enumerate(tasks, start=1):
            text = demo.reset(task["seed"])
            say(f"\nTask {number} of {len(tasks)}: {text}")
            result = demo.run(text, Settings.from_parameters(parameters), show)
            done = demo.done()
            task |= {"guardian": result.completed and done, "gave_up": result.reason}
            cause = result.reason.partition(". ")[0]
            ending = f"Gave up: {cause}." if cause else "Finished."
            say(f"  {ending} In truth, the task is {'done' if done else 'not done'}.")
    return {
        "steps": steps,
        "judges": sorted(judges - {""}),
        "video": str(args.video) if demo.recorder.count else None,
    }
