"""Every graph for a GPU, against the oldest providers that docs/deployment.md names.

The tables hold only the operators that we use. To add one, look it up in ONNX Runtime's
docs/OperatorKernels.md for CUDA, and in onnx-tensorrt's docs/operators.md for TensorRT. They were
read at ONNX Runtime 1.21 and TensorRT 10.1, each a little older than the oldest that we name.
"""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from tiny_models import FAMILIES

import guardian_ros
from guardian_ros.core.cache import cache_root
from guardian_ros.core.settings import Settings
from guardian_ros.judges.head.vocabulary import Vocabulary
from guardian_ros.judges.manifest import Manifest
from guardian_ros.runtimes import graphs, patch_encoder
from guardian_ros.runtimes.old_cuda import for_old_cuda
from guardian_ros.runtimes.session import Session
from guardian_ros.runtimes.source import Source
from guardian_ros.teach.methods.head.graph import write_graph
from guardian_ros.teach.methods.head.network import Network

FULL = {TensorProto.FLOAT, TensorProto.FLOAT16}
FLOATS = FULL | {TensorProto.BFLOAT16}
NUMBERS = FLOATS | {TensorProto.INT32, TensorProto.INT64}

# The newest version of each operator that CUDA has a kernel for, and the types that both take.
KERNELS = {
    **dict.fromkeys(("Add", "Div", "Mul", "Sub"), (14, NUMBERS)),
    **dict.fromkeys(("Cast", "Identity", "Reshape"), (19, NUMBERS)),
    **dict.fromkeys(("Concat", "Expand", "Gather", "Slice", "Transpose"), (13, NUMBERS)),
    **dict.fromkeys(("Max", "Neg", "ReduceSum", "Squeeze", "Unsqueeze"), (13, NUMBERS)),
    **dict.fromkeys(("MatMul", "Sigmoid", "Softmax", "Sqrt"), (13, FLOATS)),
    **dict.fromkeys(("ReduceMax", "ReduceMean"), (18, FULL)),
    **dict.fromkeys(("Conv", "TopK"), (11, FULL)),
    "Abs": (13, FULL),
    "Gelu": (20, FULL),
    "LayerNormalization": (17, FLOATS),
    "Pow": (15, FULL),
    "Relu": (14, FLOATS),
    "Split": (18, NUMBERS),
}
TENSORRT_OPSETS = range(9, 21)
# The input that TensorRT needs as an initializer.
AXES = {"Slice": 3, **dict.fromkeys(("ReduceMax", "ReduceMean", "ReduceSum", "Squeeze"), 1)}
AXES["Unsqueeze"] = 1
NEWEST_IR = 10  # That ONNX Runtime 1.21 loads.

SHIPPED = [
    *Path(guardian_ros.__file__).parent.rglob("*.onnx"),
    *Path(__file__).parents[1].glob("release/*/judge/*.onnx"),
]


def faults(path, provider):
    model = onnx.shape_inference.infer_shapes(onnx.load(path, load_external_data=False))
    [opset] = (entry.version for entry in model.opset_import if not entry.domain)
    graph = model.graph
    constants = {tensor.name: tensor.data_type for tensor in graph.initializer}
    values = (*graph.input, *graph.value_info, *graph.output)
    types = {value.name: value.type.tensor_type.elem_type for value in values} | constants
    found = set()
    if model.ir_version > NEWEST_IR or (provider == "tensorrt" and opset not in TENSORRT_OPSETS):
        found.add(f"IR {model.ir_version}, opset {opset}")
    for node in graph.node:
        if node.domain or node.op_type not in KERNELS:
            found.add(f"{node.op_type} is not listed")
            continue
        newest, allowed = KERNELS[node.op_type]
        # ONNX Runtime matches a kernel by the opset in which the operator last changed.
        version = onnx.defs.get_schema(node.op_type, opset).since_version
        if provider == "cuda" and version != newest:
            found.add(f"{node.op_type}-{version}")
        if types[node.input[0]] not in allowed:
            found.add(f"{node.op_type} on {TensorProto.DataType.Name(types[node.input[0]])}")
        axes = node.input[AXES[node.op_type] :][:1] if node.op_type in AXES else ()
        if provider == "tensorrt" and any(name not in constants for name in axes):
            found.add(f"{node.op_type} with computed axes")
    return found


@pytest.fixture
def opened(monkeypatch):
    """The faults of each graph that is opened on CUDA. The CPU runs it."""
    found = []

    def session(path, provider="", **options):
        if provider == graphs.CUDA:
            found.append(faults(path, "cuda"))
        return Session(path, **options)

    monkeypatch.setattr(graphs, "Session", session)
    return found


def check_head(path, opened, tmp_path):
    inputs = onnx.load(path, load_external_data=False).graph.input
    rng = np.random.default_rng(0)
    example = {
        x.name: rng.random([axis.dim_value for axis in x.type.tensor_type.shape.dim], np.float32)
        for x in inputs
    }
    rewritten = graphs.open_graph(path, "cuda", example, tmp_path)
    assert (opened, faults(path, "tensorrt")) == ([set()], set())
    ours, theirs = (s._session.run(None, example) for s in (rewritten, Session(path)))
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("precision", ["fp16", "bf16", "fp32"])
def test_exports(exported, family, precision):
    for graph in ("vision", "decoder"):
        path = exported(family, precision).folder / f"{graph}.onnx"
        assert faults(path, "cuda") == faults(path, "tensorrt") == set()


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.parent.name)
def test_shipped_and_released_heads(path, opened, tmp_path):
    check_head(path, opened, tmp_path)


def test_a_new_head(opened, tmp_path):
    network = Network((False, True), Vocabulary({"red": 0, "cube": 1}, "abc"))
    write_graph(network, tmp_path / "head.onnx")
    check_head(tmp_path / "head.onnx", opened, tmp_path)


def test_the_encoder(opened, monkeypatch):
    monkeypatch.setattr(graphs, "_engine", lambda path, *more: engine(path))

    def engine(path):
        opened.append(faults(path, "tensorrt"))
        return Session(path)

    source = Source.named(Manifest.named("cell").encoder)
    for device in ("cuda", "tensorrt"):
        for recipe in (patch_encoder.FULL, patch_encoder.GOAL):
            patch_encoder.PatchEncoder(source, device, cache_root(Settings()), 1, recipe)
    assert len(opened) >= 4
    assert not any(opened)


def test_the_check_finds_the_kernel_that_old_cuda_lacks():
    assert faults(Manifest.named("cell").folder / "head.onnx", "cuda") == {"ReduceMax-20"}


@pytest.mark.parametrize(("axes", "keep"), [([1], 1), ([-1], 0), ([0, 2], 0)])
def test_the_rewrite_computes_the_same(tmp_path, axes, keep):
    x = np.random.default_rng(0).normal(size=(2, 3, 4)).astype(np.float32)
    graph = helper.make_graph(
        [helper.make_node("ReduceMax", ["x", "axes"], ["y"], keepdims=keep)],
        "largest",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, x.shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [helper.make_tensor("axes", TensorProto.INT64, [len(axes)], axes)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    onnx.save(for_old_cuda(model), tmp_path / "graph.onnx")
    [y] = Session(tmp_path / "graph.onnx")._session.run(None, {"x": x})
    np.testing.assert_array_equal(y, x.max(tuple(axes), keepdims=bool(keep)))
