import numpy as np
import pytest
import table
import torch
from fakes import picture
from transformers import Dinov2Config, Dinov2Model

from guardian_ros import Settings
from guardian_ros.core.cache import cache_root
from guardian_ros.core.errors import SetupError
from guardian_ros.core.stop import Stop
from guardian_ros.runtimes import patch_encoder
from guardian_ros.runtimes.patch_encoder import QUICK, PatchEncoder, squared
from guardian_ros.runtimes.source import Source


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


def test_eight_bits_give_the_features_that_other_machines_do(monkeypatch):
    source, cache = Source.named("facebook/dinov2-small"), cache_root(Settings())
    encoders = []
    for has_dot_products in (True, False):
        monkeypatch.setattr(patch_encoder, "cpu_has", lambda _, has=has_dot_products: has)
        encoders.append(PatchEncoder(source, "cpu", cache, 1, QUICK))
    rounded, exact = (encoder.encode(table.frames(0)[0], Stop()) for encoder in encoders)
    assert [encoder.precision for encoder in encoders] == ["int8", "fp32"]
    assert encoders[0].digest == encoders[1].digest
    assert np.linalg.norm(rounded - exact) < 0.07 * np.linalg.norm(exact - exact.mean(axis=0))
