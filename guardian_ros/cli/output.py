"""What commands print, and their exit statuses. Progress goes to standard error by `logging`."""

import argparse
import json
import re
from collections.abc import Mapping
from typing import Any, Final

from guardian_ros.core.verdict import Outcome, Verdict

DONE: Final = 0
FAILED: Final = 1
BAD_INPUT: Final = 2
UNDECIDED: Final = 3
INTERRUPTED: Final = 130

_STATUS = {Outcome.PASS: DONE, Outcome.FAIL: FAILED, Outcome.UNKNOWN: UNDECIDED}
# A list or an object of numbers alone. JSON text holds no line break, so none is ever matched.
_NUMBERS = re.compile(r'[\[{]\n( *("\w+": )?([-+\d.e]+|null),?\n)+ *[\]}]')


def print_json(value: Mapping[str, Any]) -> None:
    """Print strict JSON, with a line for each interval or point. An absent number is None."""
    text = json.dumps(value, indent=2, allow_nan=False)
    print(_NUMBERS.sub(lambda numbers: json.dumps(json.loads(numbers[0])), text))


def report(args: argparse.Namespace, figures: Mapping[str, Any], *paragraphs: object) -> int:
    """Print a finished command's result, for a script or for a person."""
    if args.json:
        print_json(figures)
    else:
        print(*paragraphs, sep="\n\n")
    return DONE


def without(figures: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    """For a command whose report holds these `keys`."""
    return {key: value for key, value in figures.items() if key not in keys}


def summary(verdict: Verdict) -> str:
    """One line, such as `FAIL (no_progress), P(success) 0.12: retry`."""
    cause = verdict.category or verdict.fault
    line = verdict.outcome.name + (f" ({cause})" if cause else "")
    if verdict.p_success is not None:
        line += f", P(success) {verdict.p_success:.2f}"
    return f"{line}: {verdict.advice.replace('_', ' ')}"


def report_verdict(args: argparse.Namespace, verdict: Verdict) -> int:
    """Print one verdict, and return its exit status."""
    judged = f"Judged by {verdict.judge} in {verdict.latency_s:.2f} s."
    lines = filter(None, [summary(verdict), verdict.reasoning, judged])
    report(args, verdict.to_dict(), "\n".join(lines))
    return _STATUS[verdict.outcome]
