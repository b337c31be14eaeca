"""One ONNX graph in ONNX Runtime, on the provider that was asked for and no other."""

import contextlib
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from guardian_ros.core.errors import SetupError, Undecided
from guardian_ros.core.stop import Stop
from guardian_ros.core.verdict import Fault
from guardian_ros.runtimes.cpu import cpu_has

CPU, CUDA, TENSORRT = (f"{name}ExecutionProvider" for name in ("CPU", "CUDA", "Tensorrt"))
PROVIDERS = {"cpu": CPU, "cuda": CUDA, "tensorrt": TENSORRT}

_GPU_CURE = (
    "It needs onnxruntime-gpu, with the CUDA, cuDNN and TensorRT 10 that it links: the 'gpu' "
    "extra on a workstation, NVIDIA's wheel on a Jetson. With TensorRT 11, use an Edge-LLM server."
)
_MEMORY_CURE = "Free GPU memory, choose a smaller model, or serve an INT4 one and set server_url."


class Session:
    """Outputs named `present_*` stay on the device, to be fed back; the rest come back as arrays.

    Args:
        provider_options: For `provider` itself. ONNX Runtime ignores them as session options.
        plain: Run the graph as written, holding as little in memory as possible.
        pooled: Whether it keeps memory of its own between runs.
        spinning: Whether its threads hold their cores between operators, even busy cores.

    Raises:
        SetupError: The graph does not load, or not on `provider`.
    """

    def __init__(
        self,
        path: Path,
        provider: str = CPU,
        provider_options: Mapping[str, Any] | None = None,
        *,
        threads: int = 0,
        plain: bool = False,
        pooled: bool = True,
        spinning: bool = True,
    ) -> None:
        check_available(provider)
        options = ort.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", str(int(spinning)))
        # Without this the threads spin on after a run, taking a core from the cameras.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # Small pieces of work, so that a thread which the cameras interrupt holds up no other.
        options.add_session_config_entry("session.dynamic_block_base", "4")
        # On x86 without VNNI, the usual 8-bit product saturates. The exact one is much slower.
        if not cpu_has("vnni"):
            options.add_session_config_entry("session.x64quantprecision", "1")
        options.enable_mem_pattern = False  # It would keep a plan for every prompt length.
        options.enable_cpu_mem_arena = pooled and not plain
        if plain or provider == TENSORRT:  # Fused operators are ones that TensorRT cannot parse.
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        providers: list[Any] = [(provider, dict(provider_options or {}))]
        if provider != CPU:
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
            providers += [CUDA] if provider == TENSORRT else []
        try:
            # By path and not by bytes, or the weights would count against protobuf's 2 GB.
            self._session = ort.InferenceSession(str(path), options, providers, enable_fallback=0)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            memory = any(word in str(error).lower() for word in ("memory", "alloc"))
            cure = _MEMORY_CURE if memory else _GPU_CURE if provider != CPU else "Export it again."
            raise SetupError(f"{provider} cannot load {path}: {error} {cure}") from error
        self._session.disable_fallback()
        running = self._session.get_providers()[0]
        if running != provider:
            raise SetupError(f"{provider} was asked for, but {running} would run. {_GPU_CURE}")
        self._device = "cpu" if provider == CPU else "cuda"
        self._outputs = [output.name for output in self._session.get_outputs()]
        self._bound: dict[tuple[int, ...], tuple[Any, Any]] = {}
        self._lock = threading.Lock()
        self._types = {given.name: given.type for given in self._session.get_inputs()}

    def dtype_of(self, name: str) -> type:
        """The type of a floating-point input."""
        return np.float16 if self._types[name] == "tensor(float16)" else np.float32

    def shape_of(self, name: str) -> list[int]:
        return next(given.shape for given in self._session.get_inputs() if given.name == name)

    def run(self, inputs: Mapping[str, Any], stop: Stop) -> dict[str, Any]:
        with _running(stop) as options:
            if not any(map(_stays, self._outputs)):
                found = self._session.run(self._outputs, inputs, options)
                return dict(zip(self._outputs, found, strict=True))
            binding = self._session.io_binding()
            # The binding does not own what it is given, so `arrays` outlives the run.
            arrays = {
                name: np.ascontiguousarray(value)
                for name, value in inputs.items()
                if isinstance(value, np.ndarray)
            }
            for name, value in inputs.items():
                if name in arrays:
                    binding.bind_cpu_input(name, arrays[name])
                else:
                    binding.bind_ortvalue_input(name, value)
            for name in self._outputs:
                binding.bind_output(name, self._device if _stays(name) else "cpu")
            self._session.run_with_iobinding(binding, options)
        outputs = zip(self._outputs, binding.get_outputs(), strict=True)
        return {name: value if _stays(name) else value.numpy().copy() for name, value in outputs}

    def run_in_place(self, array: NDArray[Any], stop: Stop) -> NDArray[Any]:
        """For one input and one output. Each shape's buffers on the device are bound only once."""
        with self._lock, _running(stop) as options:
            if array.shape not in self._bound:
                binding = self._session.io_binding()
                given = ort.OrtValue.ortvalue_from_numpy(array.copy(), self._device)
                binding.bind_ortvalue_input(*self._types, given)
                binding.bind_output(*self._outputs, self._device)  # The first run allocates it.
                self._bound[array.shape] = binding, given
            binding, given = self._bound[array.shape]
            given.update_inplace(np.ascontiguousarray(array))
            binding.synchronize_inputs()
            self._session.run_with_iobinding(binding, options)
            return np.array(binding.copy_outputs_to_cpu()[0])


@contextlib.contextmanager
def _running(stop: Stop) -> Iterator[ort.RunOptions]:
    options = ort.RunOptions()
    options.log_severity_level = 4  # A stopped run is no error worth printing.
    with stop.interrupting(lambda: setattr(options, "terminate", True)):
        try:
            yield options
        except Exception as error:
            raise Undecided(Fault.MODEL_ERROR, f"ONNX Runtime failed: {error}") from error


def check_available(provider: str) -> None:
    """Raise unless this ONNX Runtime was built with `provider`; load the libraries it links."""
    if provider not in ort.get_available_providers():
        raise SetupError(f"ONNX Runtime {ort.__version__} has no {provider}. {_GPU_CURE}")
    if provider != CPU and hasattr(ort, "preload_dlls"):
        ort.preload_dlls()  # Finds CUDA and cuDNN when pip installed them.


def _stays(name: str) -> bool:
    return name.startswith("present_")
