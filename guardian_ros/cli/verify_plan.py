"""`guardian verify-plan`: the exact rules, and then the model."""

import argparse
import sys
import time
from pathlib import Path

from guardian_ros.cli.options import MODEL, PLANS, add_settings, settings_from
from guardian_ros.cli.output import report_verdict
from guardian_ros.core.errors import InputError
from guardian_ros.core.question import MAX_PLAN_CHARS, Question
from guardian_ros.core.recovery import Recovery
from guardian_ros.core.request import Request
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import Kind
from guardian_ros.episodes import read_image
from guardian_ros.plans.reader import read_plan
from guardian_ros.plans.rules import check_plan


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="One call or phrase a line; - for standard input."
    )
    parser.add_argument("--task", required=True, help="The whole instruction.")
    parser.add_argument("--image", type=Path, help="The scene before the first step.")
    parser.add_argument("--rules-only", action="store_true", help="Load no model.")
    add_settings(parser, MODEL | PLANS | {"judge", "allow_guess", "explain"})


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    if not args.task.strip():
        raise InputError("--task is empty; give the instruction that the plan should carry out.")
    text = _read(args.file)
    plan = read_plan(text)
    views = (View("scene", read_image(args.image)),) if args.image else ()
    question = Question(args.task, views=views, plan=(text,))

    began = time.monotonic()
    ruling = check_plan(plan, args.task)
    if ruling.passed and not args.rules_only:
        from guardian_ros.api import Guardian

        with Guardian(settings) as guardian:
            return report_verdict(args, guardian.ask(question))
    request = Request("", task=args.task, kind=Kind.PLAN)
    advised = Recovery(settings).advise(ruling, *request.subject)
    verdict = request.verdict(ruling, advised, latency_s=time.monotonic() - began)
    return report_verdict(args, verdict)


def _read(file: str) -> str:
    source = sys.stdin.fileno() if file == "-" else file
    try:
        with open(source, encoding="utf-8-sig", closefd=file != "-") as stream:
            text = stream.read(MAX_PLAN_CHARS + 1)
    except UnicodeError as error:
        raise InputError(f"{file} is not UTF-8 text: {error}") from error
    if len(text) > MAX_PLAN_CHARS:
        raise InputError(f"{file} is past a plan's limit of {MAX_PLAN_CHARS} characters.")
    return text
