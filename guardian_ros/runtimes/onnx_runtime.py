"""A model in ONNX Runtime: on the CPU, CUDA or TensorRT."""

import copy
from collections.abc import Generator, Sequence
from pathlib import Path

from guardian_ros.core.errors import SetupError
from guardian_ros.core.stop import Stop
from guardian_ros.runtimes.base import Runtime, Token, Turn
from guardian_ros.runtimes.budget import Weights, check_memory
from guardian_ros.runtimes.export.folder import Export
from guardian_ros.runtimes.gpu import find_gpu
from guardian_ros.runtimes.greedy import Logits, decode_greedily
from guardian_ros.runtimes.memory import give_back
from guardian_ros.runtimes.onnx_model import OnnxModel
from guardian_ros.runtimes.parity import Parity, check_parity
from guardian_ros.runtimes.session import PROVIDERS, Session, check_available
from guardian_ros.runtimes.tensorrt.builder import library_version
from guardian_ros.runtimes.tensorrt.engines import Engines


class OnnxRuntime(Runtime):
    """Runs `export` on `device`, which is `cpu`, `cuda` or `tensorrt`.

    Raises:
        SetupError: The model does not fit, would run elsewhere, or gives other outputs.
    """

    def __init__(self, export: Export, device: str, cache: Path, threads: int = 0) -> None:
        check_device(device, export.precision)
        self.model = export.model
        self.engine = f"{device} {export.precision}"
        self.fingerprint = f"{export.digest} on {device}"
        parity: Parity | None
        if device == "tensorrt":
            self.graphs, parity = Engines(export, cache).load()
        else:
            weights = Weights(export.weight_bytes, export.weight_bytes)
            check_memory(export.model, weights, device, None if device == "cpu" else find_gpu())
            self.graphs = OnnxModel(
                export, lambda p: Session(p, PROVIDERS[device], threads=threads)
            )
            parity = check_parity(self.graphs) if device == "cuda" else None
        self.checked = f"{PROVIDERS[device]} runs both graphs."
        if parity:
            self.checked += f" They match the export's reference: {parity}."
        self.spent_s = self.graphs.spent_s
        give_back()

    def prefill(self, chat: Sequence[Turn], images: int, stop: Stop) -> None:
        self.graphs.logits(self.graphs.encoder.encode(chat).before_picture(images), stop)

    def count_tokens(self, chat: Sequence[Turn], images: int) -> tuple[int, int]:
        prompt = self.graphs.encoder.encode(chat)
        return len(prompt.ids), len(prompt.before_picture(images).ids)

    def generate(
        self, chat: Sequence[Turn], max_tokens: int, stop: Stop, *, stream: bool = False
    ) -> Generator[Token, None, None]:
        graphs = self.graphs
        prompt = graphs.encoder.encode(chat)

        def step(token: int) -> Logits:
            nonlocal prompt
            prompt = prompt.then(token)
            return graphs.logits(prompt, stop)

        yield from decode_greedily(
            graphs.logits(prompt, stop),
            step,
            graphs.encoder.decode,
            graphs.export.stop_ids,
            max_tokens,
        )

    def aside(self) -> Runtime:
        other = copy.copy(self)
        other.graphs = copy.copy(self.graphs)
        other.graphs.forget()
        return other

    def close(self) -> None:
        vars(self).pop("graphs", None)


def check_device(device: str, precision: str) -> None:
    """Raise if it is plain, before any model is loaded, that `device` cannot run one."""
    if precision == ("bf16" if device == "cpu" else "int8"):
        raise SetupError(
            f"Runtime {device} cannot run {precision}. Use, or export with, precision "
            f"{'int8' if device == 'cpu' else 'fp16'}."
        )
    check_available(PROVIDERS[device])
    if device != "cpu" and find_gpu() is None:
        raise SetupError(f"Runtime {device} needs an NVIDIA GPU, and the CUDA driver found none.")
    if device == "tensorrt":
        library_version()
