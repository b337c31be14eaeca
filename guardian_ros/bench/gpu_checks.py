"""The checks of the GPU report. Each runs in a process of its own, which it may well crash.

Each gives its figures, or raises `GuardianError` with the cause.
"""

import contextlib
import json
import logging
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Final

from guardian_ros.bench.scenes import Scenes
from guardian_ros.core.errors import GuardianError
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop
from guardian_ros.core.verdict import Kind
from guardian_ros.judges.load import load_taught
from guardian_ros.judges.manifest import CELL, Manifest
from guardian_ros.judges.vlm.prompt import jinja_prompt
from guardian_ros.runtimes.load import load_runtime

_VIEWS = (1, 3, 8)  # The last prompt takes the decoder several runs.


def provider(settings: Settings) -> dict[str, Any]:
    """ONNX Runtime has the provider, and the driver and the libraries are there."""
    import onnxruntime as ort

    from guardian_ros.runtimes.onnx_runtime import check_device

    check_device(settings.runtime, "fp32")
    return {"providers": ort.get_available_providers()}


def model(settings: Settings) -> dict[str, Any]:
    """The model loads, matches its export's reference, and reads short and long prompts."""
    began = time.perf_counter()
    with contextlib.closing(load_runtime(settings)) as runtime:
        found = {"engine": runtime.engine, "checked": runtime.checked, "start_s": _since(began)}
        seconds = {}
        for views in _VIEWS[:1] if settings.runtime == "cpu" else _VIEWS:
            chat, _ = jinja_prompt("default", Kind.SUBTASK).chat(Scenes(views).question(views))
            began = time.perf_counter()
            list(runtime.generate(chat, 2, Stop()))
            seconds[views] = _since(began)
    return found | {"seconds_by_views": seconds}


def taught_judge(settings: Settings) -> dict[str, Any]:
    """The encoder and the cell's head load, match the CPU's outputs, and run."""
    began, cell = time.perf_counter(), Manifest.named(CELL)
    with contextlib.closing(load_taught(cell, replace(settings, judge=CELL))) as judge:
        found = {"judge": judge.name, "start_s": _since(began)}
        question = Scenes(names=cell.cameras).question(len(cell.cameras))
        began = time.perf_counter()
        next(judge.judge(question, Stop()))
    return found | {"verdict_s": _since(began)}


def _since(began: float) -> float:
    return round(time.perf_counter() - began, 3)


CHECKS: Final[dict[str, Callable[[Settings], dict[str, Any]]]] = {
    check.__name__: check for check in (provider, model, taught_judge)
}

if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("guardian_ros").setLevel(logging.INFO)
    try:
        print(json.dumps(CHECKS[sys.argv[1]](Settings(**json.loads(sys.argv[2])))))
    except (GuardianError, ImportError) as failure:
        sys.exit(" ".join(str(failure).split()))
