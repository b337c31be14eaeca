"""Choosing and checking a provider, on a machine that need have no GPU."""

import subprocess
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import onnxruntime as ort
import pytest
from tiny_models import CHAT, FAMILIES

from guardian_ros import Settings, SetupError
from guardian_ros.core.errors import Undecided
from guardian_ros.core.stop import Stop
from guardian_ros.runtimes import load
from guardian_ros.runtimes.auto import choose_model
from guardian_ros.runtimes.base import Turn
from guardian_ros.runtimes.gpu import Gpu, find_gpu
from guardian_ros.runtimes.greedy import decode_greedily
from guardian_ros.runtimes.onnx_model import OnnxModel
from guardian_ros.runtimes.onnx_runtime import OnnxRuntime
from guardian_ros.runtimes.parity import ParityError, check_parity
from guardian_ros.runtimes.session import CPU, CUDA, Session

GIB = 2**30
RTX = Gpu("RTX 4090", int(23.6 * GIB), False, (8, 9), 12080)
no_gpu = pytest.mark.skipif(CUDA in ort.get_available_providers(), reason="needs a CPU-only build")


@pytest.mark.parametrize(
    ("gpu", "model"),
    [
        (None, "SmolVLM2"),
        (RTX, "Qwen3-VL-8B"),
        (replace(RTX, memory=16 * GIB), "Qwen3-VL-4B"),
        (replace(RTX, memory=8 * GIB), "SmolVLM2"),
        (Gpu("Orin", 61 * GIB, True, (8, 7), 12060), "Qwen3-VL-8B"),
        (Gpu("Orin", 30 * GIB, True, (8, 7), 12060), "Qwen3-VL-4B"),
        (replace(RTX, memory=int(11.6 * GIB)), "Qwen3-VL-4B"),
        (Gpu("Orin", 15 * GIB, True, (8, 7), 12060), "SmolVLM2"),
    ],
)
def test_auto_takes_the_best_model_that_fits(gpu, model):
    choice = choose_model(gpu)
    assert model in choice.model
    assert (gpu.name if gpu else "CPU") in choice.why


@pytest.mark.parametrize(("host_gib", "model"), [(64, "8B"), (31, "4B"), (15, "SmolVLM2")])
def test_with_tensorrt_named_the_host_must_hold_the_build(monkeypatch, host_gib, model):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=host_gib * GIB))
    assert model in choose_model(RTX, "tensorrt").model
    assert "8B" in choose_model(RTX, "cuda").model


def test_the_driver_is_read_through_its_c_interface(tmp_path):
    (tmp_path / "cuda.c").write_text(
        """#include <string.h>
        int cuInit(unsigned flags) { return 0; }
        int cuDeviceGet(int *device, int n) { *device = 7; return 0; }
        int cuDeviceGetName(char *name, int size, int device) { strcpy(name, "Orin"); return 0; }
        int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 1UL << 36; return 0; }
        int cuDriverGetVersion(int *version) { *version = 12060; return 0; }
        int cuDeviceGetAttribute(int *value, int code, int device) {
          *value = code == 18 ? 1 : code == 75 ? 8 : code == 76 ? device : -1; return 0; }"""
    )
    subprocess.run(["cc", "-shared", "-fPIC", "cuda.c", "-o", "cuda.so"], cwd=tmp_path, check=True)
    assert find_gpu(str(tmp_path / "cuda.so")) == Gpu("Orin", 64 * GIB, True, (8, 7), 12060)
    assert find_gpu(str(tmp_path / "absent.so")) is None


@no_gpu
@pytest.mark.parametrize("runtime", ["tensorrt", "cuda"])
def test_a_gpu_runtime_that_is_absent_fails_before_any_download(runtime):
    with pytest.raises(SetupError, match=r"has no .*ExecutionProvider.*'gpu' extra"):
        load.load_runtime(Settings(runtime=runtime, model="qwen3-vl"))


@no_gpu
def test_a_session_that_quietly_lands_on_the_cpu_is_refused(exported, monkeypatch):
    real = ort.InferenceSession
    monkeypatch.setattr(ort, "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setattr(ort, "InferenceSession", lambda path, *_, **__: real(path, providers=[CPU]))
    with pytest.raises(SetupError, match=f"{CUDA} was asked for, but {CPU} would run"):
        Session(exported("smolvlm").folder / "vision.onnx", CUDA)


@no_gpu
def test_auto_falls_back_and_says_so(checkpoint, tmp_path, monkeypatch):
    monkeypatch.setattr(load, "find_gpu", lambda: RTX)
    runtime = load.load_runtime(Settings(model=str(checkpoint("smolvlm")), cache_dir=str(tmp_path)))
    assert runtime.engine == "cpu int8 (fell back from tensorrt and cuda)"
    assert all("'gpu' extra" in reason for reason in runtime.fallbacks)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_faithful_fp16_model_passes_its_reference(exported, family):
    assert check_parity(OnnxModel(exported(family, "fp16"), Session)).cosine > 0.9999


@pytest.mark.parametrize("output", ["features", "logits"])
@pytest.mark.parametrize("damage", [lambda x: x[:, ::-1], lambda x: x * np.nan, np.zeros_like])
def test_an_unfaithful_one_is_refused(exported, output, damage):
    class Damaging(Session):
        def run(self, inputs, stop):
            outputs = super().run(inputs, stop)
            return outputs | {output: damage(outputs[output])} if output in outputs else outputs

    with pytest.raises(ParityError, match="Try precision bf16"):
        check_parity(OnnxModel(exported("smolvlm", "fp16"), Damaging))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_logits_that_are_not_finite_give_no_token(bad):
    logits = np.arange(30, dtype=np.float32)
    logits[3] = bad
    with pytest.raises(Undecided, match="not finite"):
        next(decode_greedily(logits, None, str, (), 1))


def test_a_stopped_or_overlong_prompt_leaves_the_model_usable(exported, tmp_path):
    runtime, stop = OnnxRuntime(exported("smolvlm"), "cpu", tmp_path), Stop()
    stop.set("timeout", "Too late.")
    with pytest.raises(Undecided, match="Too late"):
        next(runtime.generate(CHAT, 1, stop))
    with pytest.raises(Undecided, match="the limit is 8192"):
        next(runtime.generate([Turn("user", ("x" * 9000,))], 1, Stop()))
    assert len(list(runtime.generate(CHAT, 3, Stop()))) == 3
