import numpy as np
import onnx
import pytest
import torch

from guardian_ros.core.stop import Stop
from guardian_ros.judges.head.patch_features import CHANNELS
from guardian_ros.judges.head.vocabulary import PHRASES, Vocabulary
from guardian_ros.judges.manifest import Manifest
from guardian_ros.runtimes.session import Session
from guardian_ros.teach.methods.head.graph import write_graph
from guardian_ros.teach.methods.head.network import Network


@pytest.mark.parametrize(
    ("moving", "words"), [((False, False, True), ("red", "cube", "ball")), ((True,), ())]
)
def test_the_graph_computes_what_was_trained(tmp_path, moving, words):
    torch.manual_seed(0)
    network = Network(
        moving, Vocabulary(dict(zip(words, (0, 1, 1), strict=False)), "abcdefg")
    ).eval()
    start, end = torch.randn(2, len(moving), 1, 256, CHANNELS)
    cues = torch.rand(1, 1, 1 + PHRASES, 7)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
        outcome, scores, *_ = network(start, end, cues)
    write_graph(network, tmp_path / "head.onnx")
    inputs = {"start": start[:, 0], "end": end[:, 0], "cues": cues[0, 0]}
    ours = Session(tmp_path / "head.onnx").run({k: v.numpy() for k, v in inputs.items()}, Stop())
    np.testing.assert_allclose(ours["outcome"], outcome[:, 0, 0], atol=1e-3)
    np.testing.assert_allclose(ours["words"], scores[:, 0, 0], atol=1e-3)
    # TensorRT takes standard operators only, and builds once if no shape varies.
    model, shipped = (onnx.load(f / "head.onnx") for f in (tmp_path, Manifest.named("cell").folder))
    graph, reshaping = model.graph, {"Expand", "Gather", "Split", "Unsqueeze"}
    assert (model.ir_version, model.opset_import) == (shipped.ir_version, shipped.opset_import)
    assert {n.op_type for n in graph.node} <= {n.op_type for n in shipped.graph.node} | reshaping
    assert b"network.py" not in (tmp_path / "head.onnx").read_bytes()
    assert (tmp_path / "head.weights").stat().st_mode == (tmp_path / "head.onnx").stat().st_mode
    assert {node.domain for node in graph.node} == {""}
    assert all(axis.dim_value for x in graph.input for axis in x.type.tensor_type.shape.dim)
