"""AnomalyDINO and PatchCore in each runtime, for `speed.py --peers`.

They need `pip install anomalib openvino`. Each goes from a frame to its score, at 224 x 224, with
anomalib's defaults. Their exports leave out the anomaly map, which spares them that work.
"""

import sys
from unittest import mock

sys.modules["openvino.tools.ovc"] = None  # Importing OpenVINO's converter sends a usage report.

import numpy as np  # noqa: E402
import onnxruntime as ort  # noqa: E402
import openvino  # noqa: E402
import torch  # noqa: E402
from anomalib.models.image.anomaly_dino import torch_model as anomaly_dino  # noqa: E402
from anomalib.models.image.patchcore.torch_model import PatchcoreModel  # noqa: E402
from PIL import Image  # noqa: E402
from transformers import AutoModel  # noqa: E402

MEAN, SPREAD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


class Dino(torch.nn.Module):
    patch_size = 14

    def __init__(self, **_):
        super().__init__()
        self.model = AutoModel.from_pretrained("facebook/dinov2-small")

    def forward(self, pixels):
        return {"blocks.11": self.model(pixels).last_hidden_state[:, 1:]}


class Score(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, pixels):
        return self.model(pixels).pred_score


def pixels_of(frame):
    small = np.asarray(Image.fromarray(frame).resize((224, 224), Image.Resampling.BILINEAR))
    return np.ascontiguousarray(((small / np.float32(255) - MEAN) / SPREAD).transpose(2, 0, 1))[
        None
    ]


@torch.no_grad()
def models(ends):
    with mock.patch.object(anomaly_dino, "TimmFeatureExtractor", Dino):
        dino = anomaly_dino.AnomalyDINOModel()
    core = PatchcoreModel(["layer2", "layer3"], "wide_resnet50_2.racm_in1k")
    for model in (dino, core):
        model.eval().training = True  # It remembers, and its backbone stays frozen.
        for frame in ends:
            model(torch.from_numpy(pixels_of(frame)))
    dino.fit()
    core.subsample_embedding(0.1)
    return {"AnomalyDINO": Score(dino).eval(), "PatchCore": Score(core).eval()}


def runtimes(model, path, example):
    """For each, a function from a frame to its score."""
    torch.onnx.export(model, (torch.from_numpy(pixels_of(example)),), path, dynamo=False)
    options = ort.SessionOptions()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # Others take turns.
    session = ort.InferenceSession(path, options)
    compiled = openvino.Core().compile_model(path, "CPU", {"PERFORMANCE_HINT": "LATENCY"})
    precision = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()

    @torch.inference_mode()
    def in_torch(frame, halves):
        with torch.autocast("cpu", enabled=halves):
            return model(torch.from_numpy(pixels_of(frame))).item()

    name = session.get_inputs()[0].name
    return {
        "PyTorch f32": lambda frame: in_torch(frame, False),
        "PyTorch bf16": lambda frame: in_torch(frame, True),
        "ONNX Runtime f32": lambda frame: session.run(None, {name: pixels_of(frame)})[0].item(),
        f"OpenVINO {precision}": lambda frame: compiled(pixels_of(frame))[0].item(),
    }
