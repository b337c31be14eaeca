"""What commands print, and their exit statuses. Progress goes to standard error by `logging`."""

import argparse
import json
from collections.abc import Mapping
from typing import Any, Final

from guardian_ros.core.verdict import Outcome, Verdict

DONE: Final = 0
FAILED: Final = 1
BAD_INPUT: Final = 2
UNDECIDED: Final = 3
INTERRUPTED: Final = 130

_STATUS = {Outcome.PASS: DONE, Outcome.FAIL: FAILED, Outcome.UNKNOWN: UNDECIDED}


def print_json(value: Mapping[str, Any]) -> None:
    """Print strict JSON: an absent number must be None, never NaN."""
    print(json.dumps(value, indent=2, allow_nan=False))


def report(args: argparse.Namespace, figures: Mapping[str, Any], *paragraphs: object) -> int:
    """Print a finished command's result, for a script or for a person."""
    if args.json:
        print_json(figures)
    else:
        print(*paragraphs, sep="\n\n")
    return DONE


def summary(verdict: Verdict) -> str:
    """One line, such as `FAIL (no_progress), P(success) 0.12: retry`."""
    cause = verdict.category or verdict.fault
    line = verdict.outcome.name + (f" ({cause})" if cause else "")
    if verdict.p_success is not None:
        line += f", P(success) {verdict.p_success:.2f}"
    return f"{line}: {verdict.advice.replace('_', ' ')}"


def report_verdict(verdict: Verdict, *, as_json: bool) -> int:
    """Print one verdict, and return its exit status."""
    if as_json:
        print_json(verdict.to_dict())
    else:
        print(summary(verdict))
        if verdict.reasoning:
            print(verdict.reasoning)
        print(f"Judged by {verdict.judge} in {verdict.latency_s:.2f} s.")
    return _STATUS[verdict.outcome]
