"""Small graphs, such as a taught judge's, on the CPU, CUDA or TensorRT."""

import hashlib
import logging
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import onnx

from guardian_ros.core.errors import SetupError
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop
from guardian_ros.runtimes.gpu import find_gpu
from guardian_ros.runtimes.old_cuda import for_old_cuda, lacks_a_kernel
from guardian_ros.runtimes.onnx_runtime import check_device
from guardian_ros.runtimes.parity import MIN_COSINE, ParityError
from guardian_ros.runtimes.session import CUDA, PROVIDERS, Session
from guardian_ros.runtimes.tensorrt.cache import EngineCache
from guardian_ros.runtimes.tensorrt.engines import Ranges, profile

T = TypeVar("T")

_log = logging.getLogger(__name__)


def on_best_device(settings: Settings, load: Callable[[str], T]) -> tuple[T, str]:
    """`load(device)`, and words for a name if a faster device failed. A named one must work.

    The runtimes `torch` and `server` are for the vision-language model, and here mean `auto`.
    That takes CUDA but never TensorRT, whose build would hold up the first start by minutes.
    """
    if settings.runtime in PROVIDERS:
        check_device(settings.runtime, "fp32")
        return load(settings.runtime), ""
    if not find_gpu():
        return load("cpu"), ""
    try:
        check_device("cuda", "fp32")
        return load("cuda"), ""
    except SetupError as error:
        _log.warning("Runtime cuda is not usable. %s", error)
    return load("cpu"), " (fell back from cuda)"


def open_graph(
    path: Path,
    device: str,
    example: Mapping[str, Any],
    cache: Path,
    threads: int = 0,
    ranges: Ranges | None = None,
) -> Session:
    """On a GPU, the graph must give for `example` what it gives on the CPU.

    Args:
        ranges: Of its axes whose length varies.

    Raises:
        SetupError: It does not load on `device`, or gives other outputs there.
    """
    on_cpu = Session(path, threads=threads, spinning=False)
    if device == "cpu":
        return on_cpu
    session = _engine(path, cache, ranges or {}) if device == "tensorrt" else _on_cuda(path)
    ours, reference = (
        np.concatenate([value.ravel() for value in s.run(example, Stop()).values()])
        for s in (session, on_cpu)
    )
    if not (cosine := np.corrcoef(ours, reference)[0, 1]) >= MIN_COSINE:  # NaN fails too.
        raise ParityError(
            f"{path} gives other outputs on {device} than on the CPU (cosine {cosine:.4f}; the "
            f"limit is {MIN_COSINE}). Use another runtime."
        )
    return session


def _on_cuda(path: Path) -> Session:
    if not lacks_a_kernel(onnx.load(path, load_external_data=False)):
        return Session(path, CUDA)
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(for_old_cuda(onnx.load(path)), copy := Path(folder, path.name))
        return Session(copy, CUDA)


def _engine(path: Path, cache: Path, ranges: Ranges) -> Session:
    digest = hashlib.sha256(path.read_bytes() + path.with_suffix(".weights").read_bytes())
    engines = EngineCache(cache, path.stem, digest.hexdigest(), {path: profile(path, ranges)})
    return engines.load(f"The {path.stem}", lambda open_graph: open_graph(path))
