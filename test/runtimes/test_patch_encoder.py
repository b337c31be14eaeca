from dataclasses import replace

import numpy as np
import onnx
import pytest
import table
import torch
from fakes import picture
from onnx import numpy_helper
from transformers import Dinov2Config, Dinov2Model

from guardian_ros import Settings
from guardian_ros.core.cache import cache_root
from guardian_ros.core.errors import SetupError, Undecided
from guardian_ros.core.stop import Stop
from guardian_ros.runtimes import graphs, patch_encoder
from guardian_ros.runtimes.parity import ParityError
from guardian_ros.runtimes.patch_encoder import GOAL, PatchEncoder, squared
from guardian_ros.runtimes.session import Session
from guardian_ros.runtimes.source import Source
from guardian_ros.runtimes.tensorrt.engines import profile


def test_the_features_are_those_of_transformers_even_after_damage(tmp_path):
    torch.manual_seed(0)
    config = Dinov2Config(hidden_size=32, num_hidden_layers=4, num_attention_heads=2)
    config.image_size, config.patch_size, config.initializer_range = 518, 14, 0.2
    model = Dinov2Model(config).eval()
    model.save_pretrained(tmp_path / "model")
    frame = picture(0, 90, 160)
    pixels = (squared(frame) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.no_grad():
        given = torch.tensor(pixels, dtype=torch.float32).permute(2, 0, 1)[None]
        expected = model.layernorm(model(given, output_hidden_states=True).hidden_states[3])
    encoder = PatchEncoder(Source.named(str(tmp_path / "model")), "cpu", tmp_path / "cache")
    np.testing.assert_allclose(encoder.encode(frame, Stop()), expected[0, 1:], atol=1e-3)

    [weights] = (tmp_path / "cache").rglob("encoder.weights")
    weights.write_bytes(weights.read_bytes()[:-9000] + bytes(9000))
    again = PatchEncoder(Source.named(str(tmp_path / "model")), "cpu", tmp_path / "cache")
    np.testing.assert_allclose(again.encode(frame, Stop()), expected[0, 1:], atol=1e-3)


def test_another_kind_of_model_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "siglip"}')
    with pytest.raises(SetupError, match="must be DINOv2"):
        PatchEncoder(Source.named(str(tmp_path)), "cpu", tmp_path / "cache")


def goal_encoder(device="cpu", threads=1, recipe=GOAL):
    source = Source.named("facebook/dinov2-small")
    return PatchEncoder(source, device, cache_root(Settings()), threads, recipe)


def error(found, exact):
    return np.linalg.norm(found - exact) / np.linalg.norm(exact - exact.mean(axis=0))


@pytest.fixture(scope="module")
def frames():
    return table.frames(0)


@pytest.fixture(scope="module")
def exact(frames):
    return goal_encoder(recipe=replace(GOAL, rounded=False)).encode_all(frames, Stop())


@pytest.mark.parametrize(("dot_products", "name", "most"), [(1, "int8", 0.07), (0, "int7", 0.11)])
def test_rounding_keeps_the_features_whatever_the_threads(
    monkeypatch, frames, exact, dot_products, name, most
):
    monkeypatch.setattr(patch_encoder, "cpu_has", lambda _: dot_products)
    alone, shared = goal_encoder(), goal_encoder(threads=3)
    found = [alone.encode(frame, Stop()) for frame in frames]
    assert alone.precision == name
    assert max(map(error, found, exact)) < most
    assert max(map(error, shared.encode_all(frames, Stop()), found)) < most


def test_two_of_its_weights_cannot_saturate_a_cpu_without_dot_products(monkeypatch):
    monkeypatch.setattr(patch_encoder, "cpu_has", lambda _: False)
    goal_encoder()
    paths = cache_root(Settings()).glob("encoders/dinov2-small-*-int7/*.onnx")
    stored = (numpy_helper.to_array(w) for p in paths for w in onnx.load(p).graph.initializer)
    assert 2 * 255 * max(int(np.abs(w).max()) for w in stored if w.dtype == np.int8) < 2**15


def test_a_stop_reaches_every_thread_and_the_next_run_is_whole(frames):
    encoder, stop = goal_encoder(threads=2), Stop()
    before = encoder.encode(frames[0], Stop())
    stop.set()
    with pytest.raises(Undecided, match="cancelled"):
        encoder.encode_all(frames, stop)
    assert np.array_equal(encoder.encode(frames[0], Stop()), before)


@pytest.fixture
def engines(monkeypatch):
    """The CPU stands in for TensorRT. Gives the shape profile of each engine that is asked for."""
    asked = []

    def engine(path, cache, ranges):
        asked.append(profile(path, ranges))
        return Session(path, threads=1)

    monkeypatch.setattr(graphs, "_engine", engine)
    return asked


def test_a_gpu_takes_all_views_at_once_in_fp16_and_in_the_same_buffers(engines, frames, exact):
    encoder = goal_encoder("tensorrt")
    found = encoder.encode_all(frames, Stop())
    [(binding, _)] = encoder._model._bound.values()
    kept = binding.get_outputs()[0].numpy()
    found += encoder.encode_all(frames[::-1], Stop())
    assert (encoder.precision, len(encoder._model._bound)) == ("fp16", 1)
    assert np.shares_memory(kept, binding.get_outputs()[0].numpy())
    assert max(map(error, found, exact + exact[::-1])) < 0.01
    assert [*engines[0].values()] == [f"patches:{rows}x588" for rows in (256, 512, 2048)]


@pytest.mark.parametrize("device", ["cpu", "tensorrt"])
def test_the_shallow_features_are_the_first_half_of_the_whole(engines, frames, device):
    whole = goal_encoder(device)
    shallow, wanted = whole.shallow(), np.array(whole.encode_all(frames, Stop()))
    assert np.array_equal(shallow.encode_all(frames, Stop()), wanted[..., :384])
    assert shallow.digest != whole.digest


def test_a_cpu_runs_only_half_of_the_layers_for_them(frames, monkeypatch):
    encoder, runs, run = goal_encoder(), [], Session.run
    monkeypatch.setattr(Session, "run", lambda *given: runs.append(1) or run(*given))
    encoder.shallow().encode(frames[0], Stop())
    assert len(runs) == 1 + 6


def test_fp16_that_fails_its_check_gives_way_to_fp32(engines, monkeypatch, caplog):
    def opened(path, *more):
        if path.parent.name.endswith("fp16"):
            raise ParityError("It gives other outputs.")
        return graphs.open_graph(path, *more)

    monkeypatch.setattr(patch_encoder, "open_graph", opened)
    assert goal_encoder("tensorrt").precision == "fp32"
    assert "FP16 failed its check" in caplog.text
