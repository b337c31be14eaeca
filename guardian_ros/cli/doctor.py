"""`guardian doctor`: check the machine, the model and the cameras, with a cure for each fault."""

import argparse
import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path

from guardian_ros import __version__
from guardian_ros.bench.checkup import Finding, check_machine, check_model
from guardian_ros.bench.gpu_report import write_gpu_report
from guardian_ros.cli.options import MODEL, add_settings, settings_from, whole_number
from guardian_ros.cli.output import DONE, FAILED, print_json
from guardian_ros.core.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seconds",
        type=whole_number(1, 600),
        default=3,
        help="How long to listen to the cameras and signals of --config (default 3).",
    )
    parser.add_argument(
        "--gpu-report",
        nargs="?",
        const=Path("guardian-gpu-report.json"),
        type=Path,
        metavar="FILE",
        help="Check the results and the speed on CUDA and TensorRT, of --judge or else of small "
        "models, in place of the usual checks, and write a file to send us (default %(const)s).",
    )
    add_settings(parser, MODEL | {"judge", "allow_guess", "max_frame_age_s"}, node=True)


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    findings = []
    checks: Iterator[Finding] = itertools.chain(
        check_machine(__version__),
        _cameras(settings, args.seconds),
        _signals(settings, args.seconds),
        check_model(settings),
    )
    if args.gpu_report:
        checks = write_gpu_report(args.gpu_report.expanduser(), settings, __version__)
    for finding in checks:
        findings.append(finding)
        if not args.json:
            print(f"{finding.status:<8} {finding.topic}: {finding.message}", flush=True)
    healthy = all(finding.status != "problem" for finding in findings)
    if args.json:
        print_json({"ok": healthy, "findings": [dataclasses.asdict(f) for f in findings]})
    return DONE if healthy else FAILED


def _signals(settings: Settings, seconds: float) -> Iterator[Finding]:
    if not settings.signals:
        return
    try:
        from guardian_ros.ros.tools.signal_check import check_signals
    except ImportError as error:
        yield Finding("signals", "note", f"Not checked ({error}). Source ROS 2, or use ./run.")
    else:
        yield from check_signals(settings, seconds)


def _cameras(settings: Settings, seconds: float) -> Iterator[Finding]:
    if not settings.cameras:
        if not settings.signals:
            yield Finding("cameras", "note", "Not checked. Give the node's file with --config.")
        return
    try:
        from guardian_ros.ros.tools.camera_check import check_cameras
    except ImportError as error:
        yield Finding("cameras", "note", f"Not checked ({error}). Source ROS 2, or use ./run.")
        return
    for report in check_cameras(settings, seconds):
        topic = f"camera {report.name}"
        if report.rate_hz:
            facts = [f"{report.topic}: {report.rate_hz:.1f} Hz", report.qos]
            facts += [] if report.loss is None else [f"{report.loss:.0%} lost"]
            facts += [] if report.age_s is None else [f"{report.age_s * 1000:.0f} ms old"]
            yield Finding(topic, "ok", ", ".join(facts))
        for problem, cure in report.problems:
            yield Finding(topic, "problem", f"{problem} {cure}")
