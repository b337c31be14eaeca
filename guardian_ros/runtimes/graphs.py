"""Small graphs of fixed shape, such as a taught judge's, on the CPU, CUDA or TensorRT."""

import hashlib
import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import onnxruntime as ort

from guardian_ros.core.errors import SetupError
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop
from guardian_ros.runtimes import tensorrt
from guardian_ros.runtimes.gpu import find_gpu
from guardian_ros.runtimes.locks import locked
from guardian_ros.runtimes.onnx_runtime import check_device
from guardian_ros.runtimes.parity import MIN_COSINE, ParityError
from guardian_ros.runtimes.session import PROVIDERS, Session

T = TypeVar("T")

_log = logging.getLogger(__name__)


def on_best_device(settings: Settings, load: Callable[[str], T]) -> tuple[T, str]:
    """`load(device)`, and words for a name if a faster device failed. A named one must work.

    The runtimes `torch` and `server` are for the vision-language model, and here mean `auto`.
    """
    if settings.runtime in PROVIDERS:
        check_device(settings.runtime, "fp32")
        return load(settings.runtime), ""
    failed = []
    for device in ("tensorrt", "cuda") if find_gpu() else ():
        try:
            check_device(device, "fp32")
            loaded = load(device)
            break
        except SetupError as error:
            failed.append(device)
            _log.warning("Runtime %s is not usable. %s", device, error)
    else:
        loaded = load("cpu")
    return loaded, f" (fell back from {' and '.join(failed)})" if failed else ""


def open_graph(
    path: Path, device: str, example: Mapping[str, Any], cache: Path, threads: int = 0
) -> Session:
    """On a GPU, the graph must give for `example` what it gives on the CPU.

    Raises:
        SetupError: It does not load on `device`, or gives other outputs there.
    """
    on_cpu = Session(path, threads=threads)
    if device == "cpu":
        return on_cpu
    session = _engine(path, cache) if device == "tensorrt" else Session(path, PROVIDERS[device])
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


def _engine(path: Path, cache: Path) -> Session:
    key = hashlib.sha256(repr((find_gpu(), tensorrt.library_version(), ort.__version__)).encode())
    for file in (path, path.with_suffix(".weights")):
        key.update(file.read_bytes())
    folder = cache / "engines" / f"{path.stem}-{key.hexdigest()[:16]}"
    options = {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(folder)}
    with locked(folder):
        folder.mkdir(exist_ok=True)
        if not any(folder.glob("*.engine")):
            tensorrt.build(path, options)
        if (engines := len(list(folder.glob("*.engine")))) != 1:
            raise SetupError(f"TensorRT made {engines} engines of {path}, not 1. Use runtime cuda.")
        try:
            return Session(path, PROVIDERS["tensorrt"], options)
        except SetupError as error:
            raise SetupError(f"{error} To build again, delete {folder}.") from error
