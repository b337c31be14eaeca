"""What `guardian doctor` finds about this machine and the model."""

import contextlib
import os
import platform
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from typing import Literal

from guardian_ros.bench.measures import first_judgement
from guardian_ros.bench.scenes import Scenes
from guardian_ros.core.errors import GuardianError, SetupError
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import deadline
from guardian_ros.judges.base import Judge
from guardian_ros.judges.load import load_judge
from guardian_ros.runtimes.auto import CANDIDATES, SPARE, room_for_a_model
from guardian_ros.runtimes.budget import BUILD
from guardian_ros.runtimes.gpu import Gpu, find_gpu

_PACKAGES = ("numpy", "onnxruntime", "onnxruntime-gpu", "torch", "transformers", "openai")
_CLASHES = {
    ("onnxruntime", "onnxruntime-gpu"): "install only onnxruntime-gpu again",
    ("nvidia-cudnn-cu12", "nvidia-cudnn-cu13"): "install the 'gpu' extra again",
}
_LAST_STRONGLY_TYPED = (1, 26)
_PATIENCE_S = 300.0


@dataclass(frozen=True)
class Finding:
    """A `problem`'s message ends with its cure. A `note` is worth knowing, and stops nothing."""

    topic: str
    status: Literal["ok", "note", "problem"]
    message: str


def installed() -> dict[str, str]:
    """Each package's version."""
    return {(d.name or "").lower().replace("_", "-"): d.version for d in metadata.distributions()}


def check_machine(version: str) -> Iterator[Finding]:
    found = installed()
    versions = [f"guardian_ros {version}", f"Python {platform.python_version()}"]
    versions += [f"{name} {found[name]}" for name in _PACKAGES if name in found]
    versions += [f"ROS {distro}"] if (distro := os.environ.get("ROS_DISTRO")) else []
    yield Finding("versions", "ok", ", ".join(versions))
    for pair, cure in _CLASHES.items():
        if found.keys() >= set(pair):
            clash = f"{' and '.join(pair)} overwrite each other's files."
            yield Finding("versions", "problem", f"{clash} Uninstall both, and {cure}.")
    gpu = find_gpu()
    if gpu is None:
        yield Finding("gpu", "note", "The CUDA driver found no GPU.")
        return
    major, minor = gpu.capability
    cuda = f"CUDA {gpu.driver // 1000}.{gpu.driver % 1000 // 10}"
    yield Finding(
        "gpu", "ok", f"{gpu.name}, {gpu.memory / 2**30:.0f} GiB, sm_{major}{minor}, {cuda}"
    )
    if ort_version := found.get("onnxruntime-gpu"):
        yield _tensorrt(ort_version)
    yield from _budgets(gpu)


def check_model(settings: Settings) -> Iterator[Finding]:
    """Load the judge as the node would, and time one verdict."""
    try:
        judge = load_judge(settings)
    except GuardianError as error:
        yield Finding("model", "problem", str(error))
        return
    with contextlib.closing(judge):
        runtime = judge.runtime
        yield Finding("model", "ok", f"{judge.name}. {runtime.checked if runtime else ''}".strip())
        yield from (Finding("model", "note", warning) for warning in judge.warnings)
        if runtime:
            yield from (Finding("model", "problem", why) for why in runtime.fallbacks)
            yield _latency(judge, settings)


def _budgets(gpu: Gpu) -> Iterator[Finding]:
    room = room_for_a_model(gpu)
    yield Finding("memory", "ok", f"A model may have {room}.")
    stages = {"cuda": "To run on CUDA", BUILD: "To build engines", "tensorrt": "To load them"}
    for model, weights in CANDIDATES.items():
        needs = {words: weights.need(stage, gpu, SPARE) for stage, words in stages.items()}
        lines = [f"{w}, {n}{'' if room.holds(n) else ': too much'}." for w, n in needs.items()]
        fits = all(map(room.holds, needs.values()))
        yield Finding(f"memory for {model}", "ok" if fits else "note", " ".join(lines))


def _tensorrt(ort_version: str) -> Finding:
    from guardian_ros.runtimes.tensorrt.builder import library_version

    try:
        version = library_version()
    except SetupError as error:
        return Finding("tensorrt", "note", str(error))
    found = f"TensorRT {version // 10000}.{version // 100 % 100}.{version % 100}."
    if tuple(map(int, ort_version.split(".")[:2])) <= _LAST_STRONGLY_TYPED:
        return Finding("tensorrt", "ok", found)
    return Finding(
        "tensorrt",
        "note",
        f"{found} ONNX Runtime {ort_version} may build its engines in FP32, which is slower and "
        "twice the size. If it does, install onnxruntime-gpu 1.26, or use runtime cuda.",
    )


def _latency(judge: Judge, settings: Settings) -> Finding:
    views = max(1, len(settings.cameras))
    scenes = Scenes()
    try:
        for _ in range(2):  # The first warms up.
            question = scenes.question(views)
            with deadline(_PATIENCE_S) as stop:
                judge.prepare(question.with_timeline(question.timeline.at_start()), stop)
                began = time.perf_counter()
                judgement = first_judgement(judge, question, stop)
            seconds = time.perf_counter() - began
    except GuardianError as error:
        cure = "Check that the prompt setting suits this model."
        return Finding("latency", "problem", f"{error} {cure}")
    took = f"{seconds:.2f} s from the end frames to the outcome, with {views} view(s)."
    if seconds > settings.timeout_s / 2:
        cure = "Raise timeout_s, or use fewer cameras or a smaller model."
        return Finding("latency", "problem", f"{took} That is over half of timeout_s. {cure}")
    if judgement.p_success is None:
        return Finding("latency", "note", f"{took} The server gives no probabilities.")
    return Finding("latency", "ok", took)
