"""Exports a trained head as ONNX, for one question at a time and with every shape fixed."""

import logging
import shutil
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from guardian_ros.judges.head.patch_features import CHANNELS
from guardian_ros.judges.head.vocabulary import PHRASES
from guardian_ros.runtimes.export.graph import IR_VERSION, OPSET
from guardian_ros.runtimes.patch_encoder import GRID
from guardian_ros.teach.methods.head.network import Network


class _OneQuestion(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, start: Tensor, end: Tensor, cues: Tensor) -> tuple[Tensor, ...]:
        outcome, words, looks, finds = self.network(start[:, None], end[:, None], cues[None, None])
        return outcome[:, 0, 0], words[:, 0, 0], looks[:, 0], finds[:, 0]


def write_graph(network: Network, path: Path) -> None:
    """Its inputs and outputs are those of `Network.forward`, for one clip and one instruction."""
    start, end = (torch.zeros(len(network.place), GRID**2, CHANNELS) for _ in range(2))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # It warns that it lacks torchvision.
    model = torch.onnx.export(
        _OneQuestion(network).eval(),
        (start, end, torch.zeros(1 + PHRASES, len(network.cues))),
        output_names=["outcome", "words", "looks", "finds"],
        opset_version=OPSET,
        dynamo=True,
        verbose=False,
    ).model_proto
    model.ir_version = IR_VERSION
    for node in model.graph.node:
        node.ClearField("metadata_props")  # Stack traces, with this machine's paths.
    weights = path.with_suffix(".weights")
    onnx.save(model, path, save_as_external_data=True, location=weights.name)
    shutil.copymode(path, weights)  # ONNX lets only the owner read them.
