"""Builds one engine, in a child process."""

import contextlib
import ctypes
import importlib
import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from guardian_ros.core.errors import SetupError
from guardian_ros.runtimes.session import TENSORRT, Session, check_available

_TIMEOUT_S = 4 * 3600
_PR_SET_PDEATHSIG = 1


class BuildError(SetupError):
    """The build failed of itself, so the same build would fail again."""


def library_version() -> int:
    """Load TensorRT 10, from pip or the system, and give its version: 100300 is 10.3.0."""
    with contextlib.suppress(ImportError):
        importlib.import_module("tensorrt_libs")  # Loads pip's copy, which is on no library path.
    try:
        return int(ctypes.CDLL("libnvinfer.so.10").getInferLibVersion())
    except OSError as error:
        raise SetupError(
            f"TensorRT 10, which ONNX Runtime links, is not installed ({error}). Install the 'gpu' "
            "extra. Where the system has TensorRT 11, use runtime cuda or an Edge-LLM server."
        ) from error


def build(path: Path, options: Mapping[str, Any]) -> None:
    """ONNX Runtime holds the GIL throughout, which in this process would stop signals."""
    try:
        child = subprocess.run(
            [sys.executable, "-m", __name__, str(path), json.dumps(options)],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_S,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise BuildError(
            f"TensorRT was still building after {_TIMEOUT_S // 3600} hours. Use runtime cuda."
        ) from error
    if -child.returncode in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        raise SetupError("TensorRT's build was interrupted. Start again.")
    if -child.returncode == signal.SIGKILL:
        raise BuildError(
            "Memory ran out while TensorRT was building. Add swap, or use runtime cuda."
        )
    if child.returncode:
        said = child.stderr[-1500:].strip() or f"status {child.returncode}."
        raise BuildError(f"TensorRT's build failed: {said} Runtime cuda needs no build.")


if __name__ == "__main__":
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # End when the parent does.
    with contextlib.suppress(OSError):  # If memory runs out, end this and not the robot's nodes.
        Path("/proc/self/oom_score_adj").write_text("1000")
    try:
        check_available(TENSORRT)
        library_version()
        Session(Path(sys.argv[1]), TENSORRT, json.loads(sys.argv[2]))
    except SetupError as failure:
        sys.exit(str(failure))
