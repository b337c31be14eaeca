"""These need an NVIDIA GPU and the `gpu` or `jetson` extra, and skip without them."""

import os

import numpy as np
import pytest
from tiny_models import CHAT, FAMILIES

from guardian_ros import Settings, SetupError
from guardian_ros.bench import gpu_checks
from guardian_ros.bench.measures import first_judgement
from guardian_ros.bench.scenes import Scenes
from guardian_ros.core.stop import Stop
from guardian_ros.judges.load import load_judge
from guardian_ros.runtimes.onnx_model import OnnxModel
from guardian_ros.runtimes.onnx_runtime import OnnxRuntime, check_device
from guardian_ros.runtimes.session import Session


def require(device):
    try:
        check_device(device, "fp16")
    except SetupError:
        pytest.skip(f"runtime {device} is not available")
    return device


@pytest.fixture(params=["cuda", "tensorrt"])
def device(request):
    return require(request.param)


def engines(cache):
    return {path: path.stat().st_mtime_ns for path in cache.rglob("*.engine")}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_logits_match_the_cpu_with_the_cache_on_the_gpu(
    device, exported, tmp_path, family, precision
):
    gpu = OnnxRuntime(exported(family, precision), device, tmp_path).graphs
    cpu = OnnxModel(exported(family), Session)
    built = engines(tmp_path)
    prompt = cpu.encoder.encode(CHAT)
    for tokens in (prompt.before_picture(1), prompt, prompt.then(7)):
        assert np.corrcoef(gpu.logits(tokens, Stop()), cpu.logits(tokens, Stop()))[0, 1] > 0.995
    assert {tensor.device_name() for tensor in gpu._pasts[-1].tensors.values()} == {"cuda"}
    assert engines(tmp_path) == built


def test_an_engine_is_reused_and_a_cut_one_rebuilt(exported, tmp_path):
    device, export = require("tensorrt"), exported("smolvlm", "fp16")
    OnnxRuntime(export, device, tmp_path)
    built = engines(tmp_path)
    OnnxRuntime(export, device, tmp_path)
    assert engines(tmp_path) == built
    os.truncate(min(built), 100)
    assert "match the export's reference" in OnnxRuntime(export, device, tmp_path).checked


def test_the_real_model_gives_the_cpus_probabilities(device):
    gpu = load_judge(Settings(model="smolvlm", runtime=device))
    cpu = load_judge(Settings(model="smolvlm", runtime="cpu", precision="fp32"))
    for question in map(Scenes().question, (1, 3)):
        ours, theirs = (first_judgement(judge, question).p_success for judge in (gpu, cpu))
        assert ours == pytest.approx(theirs, abs=0.02)


def test_the_goal_judges_encoder_gives_the_cpus_features(device):
    found = gpu_checks.encoder(Settings(runtime=device))
    assert (found["precision"], found["error"] < 0.02) == ("fp16", True)
