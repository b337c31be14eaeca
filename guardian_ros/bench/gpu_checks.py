"""The checks of the GPU report. Each runs in a process of its own, which it may well crash.

Each gives its figures, or raises `GuardianError` with the cause.
"""

import contextlib
import functools
import itertools
import json
import logging
import statistics
import sys
import time
import timeit
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Final

import numpy as np

from guardian_ros.bench.scenes import Scenes
from guardian_ros.core.cache import cache_root
from guardian_ros.core.errors import GuardianError, SetupError
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop
from guardian_ros.core.verdict import Kind
from guardian_ros.episodes.kept import stored
from guardian_ros.judges.load import load_taught
from guardian_ros.judges.manifest import CELL, TASKS, Manifest
from guardian_ros.judges.vlm.prompt import jinja_prompt
from guardian_ros.runtimes.load import load_runtime
from guardian_ros.runtimes.source import Source

_VIEWS = (1, 3, 8)  # The last prompt takes the decoder several runs.
_ROUNDS = 7
_MOST_ERROR = {"fp32": 0.05, "fp16": 0.05, "int8": 0.15, "int7": 0.25}
_MOST_SHIFT = 0.4  # The CPU's own rounding moves a verdict near its limit, too.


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
        for views in _views(settings):
            chat, _ = jinja_prompt("default", Kind.SUBTASK).chat(Scenes(views).question(views))
            began = time.perf_counter()
            list(runtime.generate(chat, 2, Stop()))
            seconds[views] = _since(began)
    return found | {"seconds_by_views": seconds}


def encoder(settings: Settings) -> dict[str, Any]:
    """The goal judge's encoder gives the CPU's FP32 features, alone and in batches, and how fast.

    Its `error` is a share of how much the features differ from patch to patch.
    """
    from guardian_ros.runtimes.patch_encoder import GOAL, PatchEncoder

    source, cache = Source.named(Manifest.named(CELL).encoder), cache_root(settings)
    began = time.perf_counter()
    ours = PatchEncoder(source, settings.runtime, cache, settings.threads, GOAL)
    found: dict[str, Any] = {"precision": ours.precision, "start_s": _since(began)}
    exact = PatchEncoder(source, "cpu", cache, settings.threads, replace(GOAL, rounded=False))
    frames = [view.start for view in Scenes().question(max(2, *_views(settings))).views]
    wanted, errors, seconds = np.array(exact.encode_all(frames, Stop())), [], {}
    for views in _views(settings):
        for _ in range(2):  # The second run has other frames in the same buffers.
            frames, wanted = frames[::-1], wanted[::-1]
            miss = ours.encode_all(frames[:views], Stop()) - wanted[:views]
            errors.append(float(np.sqrt(np.mean(miss**2) / wanted.var(axis=1).mean())))
        run = functools.partial(ours.encode_all, frames[:views], Stop())
        seconds[views] = round(statistics.median(timeit.repeat(run, number=1, repeat=_ROUNDS)), 4)
    if not (error := np.max(errors)) < _MOST_ERROR[ours.precision]:
        raise SetupError(f"The encoder's features are wrong by {error:.2f}. Use another runtime.")
    return found | {"error": round(error, 4), "seconds_by_views": seconds}


def taught_judge(settings: Settings) -> dict[str, Any]:
    """The user's judge, or else the cell's, gives the verdicts that it does on the CPU."""
    taught, chances = Manifest.named(settings.judge or CELL, settings.cache_dir), []
    kept = (e for key in taught.tasks for e in stored(taught.folder / TASKS / key).values())
    questions = [episode.question() for episode in itertools.islice(kept, _ROUNDS)]
    questions = questions or [Scenes(names=taught.cameras).question(len(taught.cameras))]
    found: dict[str, Any] = {"verdicts": len(questions)}
    for name, runtime in (("device", settings.runtime), ("cpu", "cpu")):
        began, stalls = time.perf_counter(), []
        with contextlib.closing(load_taught(taught, replace(settings, runtime=runtime))) as judge:
            found[name] = {"judge": judge.name, "start_s": _since(began)}
            for question in questions:
                judge.prepare(question, Stop())
                began = time.perf_counter()
                chances.append(next(judge.judge(question, Stop())).p_success or 0.0)
                stalls.append(_since(began))
        found[name]["stall_s"] = statistics.median(stalls)
    shift = float(np.ptp(np.reshape(chances, (2, -1)), axis=0).max())
    if not shift < _MOST_SHIFT:
        raise SetupError(f"P(success) differs from the CPU's by {shift:.2f}. Use another runtime.")
    return found | {"largest_shift": round(shift, 3)}


def _views(settings: Settings) -> tuple[int, ...]:
    return _VIEWS[:1] if settings.runtime == "cpu" else _VIEWS


def _since(began: float) -> float:
    return round(time.perf_counter() - began, 3)


CHECKS: Final[dict[str, Callable[[Settings], dict[str, Any]]]] = {
    check.__name__: check for check in (provider, encoder, taught_judge, model)
}

if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("guardian_ros").setLevel(logging.INFO)
    try:
        print(json.dumps(CHECKS[sys.argv[1]](Settings(**json.loads(sys.argv[2])))))
    except (GuardianError, ImportError) as failure:
        sys.exit(" ".join(str(failure).split()))
