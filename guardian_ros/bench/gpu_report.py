"""`guardian doctor --gpu-report`: every GPU check, in one file for a bug report."""

import dataclasses
import json
import logging
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Final

import psutil

from guardian_ros.bench.checkup import Finding, check_machine, installed
from guardian_ros.core.errors import JETSON, InputError
from guardian_ros.core.settings import Settings
from guardian_ros.runtimes.gpu import find_gpu

VERSION: Final = 1
DEVICES: Final = ("cuda", "tensorrt")

_TIMEOUT_S = 3600
_LOG_CHARS = 20_000
_PACKAGES = re.compile(r"nvidia|cuda|tensorrt|onnx|torch|numpy|protobuf|ml.dtypes", re.I)
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.I)
_SHORTEST_SECRET = 8

_log = logging.getLogger(__name__)


def write_gpu_report(path: Path, settings: Settings, version: str) -> Iterator[Finding]:
    """Run the checks. The file is saved after each, so it outlives a machine that hangs.

    Of `settings`, only `cache_dir`, `threads`, `judge` and a local `model` are used. Given a
    `judge`, the vision-language model is left out unless it is named too.
    """
    machine = list(check_machine(version))
    report: dict[str, Any] = {"version": VERSION, "machine": _machine(), "checks": []}
    report["findings"] = [dataclasses.asdict(finding) for finding in machine]
    _save(report, path)
    yield from machine
    named = settings.model.strip().lower() != "auto" and not settings.server_url
    given = {"model": settings.model if named else "smolvlm", "cache_dir": settings.cache_dir}
    for device in DEVICES:
        for title, check, precision in _plan(device, model=named or not settings.judge):
            _log.info("Checking %s: %s.", device, title)
            options = {"runtime": device, "precision": precision, "threads": settings.threads}
            options |= {"judge": settings.judge} if check == "taught_judge" else {}
            result = {"device": device, "check": title, **_run(check, given | options)}
            report["checks"].append(result)
            _save(report, path)
            status: Any = "ok" if result["ok"] else "problem"
            yield Finding(f"{device}, {title}", status, result["summary"])
            if check == "provider" and not result["ok"]:
                break
    yield Finding("report", "note", f"Attach {path} to a bug report. It holds no frame and no key.")


def _plan(device: str, *, model: bool) -> Iterator[tuple[str, str, str]]:
    yield "provider", "provider", "auto"
    yield "encoder", "encoder", "auto"
    yield "taught judge", "taught_judge", "auto"
    if not model:
        return
    yield "model", "model", "auto"
    if device == "tensorrt":
        yield "model from its cached engines", "model", "auto"
    if (gpu := find_gpu()) and gpu.capability >= (8, 0):  # Older GPUs have no BF16.
        yield "model in bf16", "model", "bf16"


def _run(check: str, options: Mapping[str, Any]) -> dict[str, Any]:
    began = time.perf_counter()
    command = [sys.executable, "-Xfaulthandler", "-m", f"{__package__}.gpu_checks"]
    try:
        child = subprocess.run(
            [*command, check, json.dumps(options)],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            timeout=_TIMEOUT_S,
            check=False,
        )
        status, out, err = child.returncode, child.stdout, child.stderr
    except subprocess.TimeoutExpired as error:
        status, out, err = 1, b"", (error.stderr or b"") + b"\nIt did not end in time."
    printed, log = (_private(text.decode(errors="replace")).strip() for text in (out, err))
    summary = (log if status else printed).rpartition("\n")[2]
    return {
        "ok": status == 0,
        "summary": f"It was ended by signal {-status}." if status < 0 else summary,
        "seconds": round(time.perf_counter() - began, 1),
        "log": log[-_LOG_CHARS:],
    }


def _machine() -> dict[str, Any]:
    gpu, versions = find_gpu(), installed()
    return {
        "platform": platform.platform(),
        "jetpack": JETSON.read_text().partition("\n")[0] if JETSON.exists() else None,
        "gpu": gpu and dataclasses.asdict(gpu),
        "memory": psutil.virtual_memory().total,
        "memory_available": psutil.virtual_memory().available,
        "swap": psutil.swap_memory().total,
        "packages": {name: versions[name] for name in sorted(versions) if _PACKAGES.search(name)},
    }


def _private(text: str) -> str:
    """`text` without the environment's secrets or the user's name."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value.strip()) >= _SHORTEST_SECRET:
            text = text.replace(value.strip(), "[hidden]")
    return text.replace(f"{Path.home()}/", "~/")


def _save(report: Mapping[str, Any], path: Path) -> None:
    try:
        path.write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write the report {path}: {error.strerror}.") from error
