"""`guardian doctor`: check the machine, the model and the cameras, with a cure for each fault."""

import argparse
import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path

from guardian_ros import __version__
from guardian_ros.bench.checkup import Finding, check_machine, check_model
from guardian_ros.bench.gpu_report import write_gpu_report
from guardian_ros.cli.options import MODEL, add_count, add_settings, settings_from
from guardian_ros.cli.output import DONE, FAILED, print_json
from guardian_ros.core.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_count(parser, "--seconds", 3, 600, "How long to listen to the inputs of --config.")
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
        check_machine(__version__), _inputs(settings, args.seconds), check_model(settings)
    )
    if args.gpu_report:
        checks = write_gpu_report(args.gpu_report, settings, __version__)
    for finding in checks:
        findings.append(finding)
        if not args.json:
            print(f"{finding.status:<8} {finding.topic}: {finding.message}", flush=True)
    healthy = all(finding.status != "problem" for finding in findings)
    if args.json:
        print_json({"ok": healthy, "findings": [dataclasses.asdict(f) for f in findings]})
    return DONE if healthy else FAILED


def _inputs(settings: Settings, seconds: float) -> Iterator[Finding]:
    if not settings.cameras and not settings.signals:
        yield Finding("cameras", "note", "Not checked. Give the node's file with --config.")
        return
    try:
        from guardian_ros.ros.tools.camera_check import check_cameras
        from guardian_ros.ros.tools.signal_check import check_signals
    except ImportError as error:
        topic = "cameras" if settings.cameras else "signals"
        yield Finding(topic, "note", f"Not checked ({error}). Source ROS 2, or use ./run.")
        return
    for report in check_cameras(settings, seconds) if settings.cameras else ():
        topic = f"camera {report.name}"
        if report.rate_hz:
            facts = [f"{report.topic}: {report.rate_hz:.1f} Hz", report.qos]
            facts += [] if report.loss is None else [f"{report.loss:.0%} lost"]
            facts += [] if report.age_s is None else [f"{report.age_s * 1000:.0f} ms old"]
            yield Finding(topic, "ok", ", ".join(facts))
        for problem, cure in report.problems:
            yield Finding(topic, "problem", f"{problem} {cure}")
    if settings.signals:
        yield from check_signals(settings, seconds)
