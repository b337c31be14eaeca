"""How much room a model takes, on the host, the GPU and the disk, to build and to run.

The copies are counted from ONNX Runtime's source. TensorRT's own working memory comes on top.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Final

import psutil

from guardian_ros.core.errors import SetupError
from guardian_ros.runtimes.gpu import Gpu

BUILD: Final = "build"
"""The stage in which TensorRT makes an engine. The other stages are the runtimes' names."""


@dataclass(frozen=True)
class Memory:
    """Bytes. For a GPU that shares the host's memory, all of them count as the host's."""

    host: float
    device: float = 0

    def holds(self, need: "Memory") -> bool:
        return need.host <= self.host and need.device <= self.device

    def __str__(self) -> str:
        host, device = (f"{size / 1e9:.1f} GB" for size in (self.host, self.device))
        if not self.device:
            return f"{host} of memory"
        return (f"{host} on the host and " if self.host else "") + f"{device} on the GPU"


@dataclass(frozen=True)
class Weights:
    """Bytes in all of a model's graphs, and in the largest. Graphs are built and read in turn."""

    total: float
    largest: float

    def need(self, stage: str, gpu: Gpu | None, spare: float = 0) -> Memory:
        """The least that `stage` takes, and the share `spare` of the weights for its work."""
        host, device = {
            # The parser's copy and the serialised engine, while the engine is loaded from that.
            BUILD: (2 * self.largest, self.largest),
            # An engine's file is read whole, and freed once the engine is on the GPU.
            "tensorrt": (self.largest, self.total),
            "cuda": (0, self.total),
            "cpu": (0, self.total),
        }[stage]
        device += spare * self.total
        return Memory(host + device) if gpu is None or gpu.integrated else Memory(host, device)


def check_memory(model: str, weights: Weights, stage: str, gpu: Gpu | None) -> None:
    """Raise `SetupError` if `stage` cannot fit in what is free now."""
    # A build may swap its copies on the host, but never what the GPU works on.
    swap = min(psutil.swap_memory().free, 2 * weights.largest) if stage == BUILD else 0
    own = gpu.memory if gpu and not gpu.integrated else 0
    need, have = weights.need(stage, gpu), Memory(psutil.virtual_memory().available + swap, own)
    if not have.holds(need):
        cure = "Choose a smaller model, or serve an INT4 one and set server_url."
        if stage in (BUILD, "tensorrt") and have.holds(weights.need("cuda", gpu)):
            cure = f"{'Add swap' if stage == BUILD else 'Free memory'}, or use runtime cuda."
        doing = "build its TensorRT engines" if stage == BUILD else f"run on {stage}"
        raise SetupError(
            f"{model} needs over {need} to {doing}, and this machine has {have}. {cure}"
        )


def check_disk(what: str, need: float, folder: Path) -> None:
    """Raise `SetupError` if `need` bytes do not fit in `folder`."""
    if need > (free := shutil.disk_usage(folder).free):
        raise SetupError(
            f"{what} needs {need / 1e9:.1f} GB in {folder.parent}, which has "
            f"{free / 1e9:.1f} GB free. Free some space, or set cache_dir to a larger disk."
        )
