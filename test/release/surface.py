"""What a program can depend on, read from the source tree that is being tested."""

import contextlib
import dataclasses
import io
import json
import re
from pathlib import Path

import guardian_ros
from guardian_ros import Fault, Settings
from guardian_ros.cli.main import COMMANDS, main

ROOT = Path(guardian_ros.__file__).parents[1]


def interfaces():
    """The fields and constants of each message, service and action, in order."""
    found = {}
    for kind in ("msg", "srv", "action"):
        for path in sorted((ROOT / kind).iterdir()):
            lines = (line.partition("#")[0].split() for line in path.read_text().splitlines())
            found[f"{kind}/{path.name}"] = [" ".join(words) for words in lines if words]
    return found


def parameters():
    """Each parameter's default."""
    values = dataclasses.asdict(Settings.from_parameters({"cameras": ["front"]}))
    (camera,) = values.pop("cameras")
    values |= {f"camera.front.{key}": value for key, value in camera.items() if key != "name"}
    return json.loads(json.dumps(values))


def run(*words):
    """The status, the output and the errors of a command."""
    out, errors = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(errors):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
    return status, out.getvalue(), errors.getvalue()


def flags():
    usages = {command: run(command, "--help")[1].split("\n\n")[0] for command in COMMANDS}
    return {name: sorted(set(re.findall(r"--[\w-]+", text))) for name, text in usages.items()}


def faults():
    return {name: code for name, code in vars(Fault).items() if name.isupper()}
