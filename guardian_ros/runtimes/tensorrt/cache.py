"""A folder of engines that are built once, and then loaded without the graphs or their weights."""

import contextlib
import hashlib
import json
import logging
import os
import shutil
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Final, TypeVar

import onnxruntime as ort

from guardian_ros.core.errors import SetupError
from guardian_ros.runtimes.budget import BUILD, Weights, check_disk, check_memory
from guardian_ros.runtimes.gpu import find_gpu
from guardian_ros.runtimes.locks import locked
from guardian_ros.runtimes.parity import ParityError
from guardian_ros.runtimes.session import TENSORRT, Session
from guardian_ros.runtimes.tensorrt.builder import BuildError, build, library_version

_VERSION: Final = 1
_BUILT: Final = "built.json"  # Written last, with each file's size.
_REFUSED: Final = "refused.txt"
_UNUSED_S: Final = 30 * 24 * 3600

T = TypeVar("T")

_log = logging.getLogger(__name__)


class EngineCache:
    """The engines of some graphs, for this GPU and these libraries.

    Args:
        name: Begins the folder's name.
        identity: Differs whenever the graphs or their weights do.
        shapes: For each graph, the provider's options that give its shape profile.
    """

    def __init__(
        self, cache: Path, name: str, identity: str, shapes: Mapping[Path, Mapping[str, str]]
    ) -> None:
        self._shapes = shapes
        # ONNX Runtime's own key holds neither the weights' values nor the GPU's model.
        # The GPU's memory is left out: a Jetson's differs a little from boot to boot.
        gpu = find_gpu()
        what = _digest(identity, [*shapes.values()], gpu and (gpu.name, gpu.capability))
        versions = _digest(gpu and gpu.driver, library_version(), ort.__version__)
        self._stem = f"{name}-{what}"
        self.folder = cache.resolve() / "engines" / f"{self._stem}-{versions}"

    def load(self, model: str, checked: Callable[[Callable[[Path], Session]], T]) -> T:
        """Build what is missing or cut short, then give `checked(a function that opens a graph)`.

        A build that fails, or whose engines make `checked` raise `ParityError`, is not tried again.
        """
        refusal, again = self.folder / _REFUSED, f"To build again, delete {self.folder}."
        sizes = [path.with_suffix(".weights").stat().st_size for path in self._shapes]
        weights = Weights(sum(sizes), max(sizes))
        with locked(self.folder):
            if refusal.exists():
                raise SetupError(f"An earlier build failed. {refusal.read_text('utf-8')} {again}")
            check_memory(model, weights, "tensorrt", find_gpu())
            try:
                if not self._is_whole():
                    self._build(model, weights)
                with contextlib.suppress(PermissionError):  # Another user built them.
                    os.utime(self.folder)
                return checked(self._open)
            except (BuildError, ParityError) as error:
                self._empty()
                refusal.write_text(str(error), "utf-8")
                raise type(error)(f"{error} {again}") from error

    def options(self, path: Path) -> dict[str, Any]:
        """For the build. The engine goes beside a small graph whose one node names it."""
        return {
            "trt_engine_cache_enable": True,
            "trt_engine_cache_prefix": path.stem,
            "trt_dump_ep_context_model": True,
            "trt_ep_context_file_path": str(self._stub(path)),
            "trt_ep_context_embed_mode": 0,  # Inside that graph, an engine could not pass 2 GB.
            "trt_timing_cache_enable": True,
            "trt_timing_cache_path": str(self.folder),
            **self._shapes[path],
        }

    def _build(self, model: str, weights: Weights) -> None:
        self._empty()
        self._prune()
        check_memory(model, weights, BUILD, find_gpu())
        # ONNX Runtime would leave a cut engine on a full disk, and say nothing.
        check_disk("TensorRT", weights.total, self.folder)
        for path in self._shapes:
            _log.info("Building the TensorRT engine for the %s. This takes minutes.", path.stem)
            build(path, self.options(path))
            # The provider is listed even when it took no node. One engine means it took one piece.
            engines = len(list(self.folder.glob(f"{path.stem}_*.engine")))
            if engines != 1 or not self._stub(path).exists():
                raise BuildError(
                    f"TensorRT made {engines} engines of {path}, where 1 precompiled engine is "
                    "needed. Use runtime cuda."
                )
        (self.folder / _BUILT).write_text(self._inventory(), "utf-8")

    def _prune(self) -> None:
        """Delete these graphs' engines for other library versions, and any that are long unused."""
        for other in self.folder.parent.glob("[!.]*"):
            with contextlib.suppress(OSError):  # Another process may have deleted it, or own it.
                unused = time.time() - other.stat().st_mtime > _UNUSED_S
                if other != self.folder and (unused or other.name.startswith(self._stem)):
                    shutil.rmtree(other)

    def _open(self, path: Path) -> Session:
        try:
            return Session(self._stub(path), TENSORRT)
        except SetupError as error:  # The engines are kept: the GPU may only be full just now.
            raise SetupError(f"{error} To build again, delete {self.folder}.") from error

    def _is_whole(self) -> bool:
        built = self.folder / _BUILT
        return built.exists() and built.read_bytes() == self._inventory().encode()

    def _inventory(self) -> str:
        files = sorted([*self.folder.glob("*.engine"), *self.folder.glob("*.onnx")])
        return json.dumps({"version": _VERSION, "sizes": {f.name: f.stat().st_size for f in files}})

    def _stub(self, path: Path) -> Path:
        return self.folder / f"{path.stem}_ctx.onnx"

    def _empty(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
