"""Rewrites a graph for CUDA providers from before 2026, which are all that Python 3.10 has.

They have no kernel for ReduceMax at opset 20, and taught heads hold one. This is done at load,
so that judges which are already taught run too, with their files and digests as they are.
"""

import onnx
from onnx import helper, numpy_helper


def lacks_a_kernel(model: onnx.ModelProto) -> bool:
    return any(node.op_type == "ReduceMax" for node in model.graph.node)


def for_old_cuda(model: onnx.ModelProto) -> onnx.ModelProto:
    """Change each ReduceMax to TopK of one, along each of its axes in turn."""
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    one = helper.make_tensor("top_one", onnx.TensorProto.INT64, [1], [1])
    nodes = []
    for node in graph.node:
        if node.op_type != "ReduceMax":
            nodes.append(node)
            continue
        x, axes = node.input
        for axis in numpy_helper.to_array(constants[axes]).tolist():
            outputs = [f"{node.output[0]}_{axis}_{part}" for part in ("values", "places")]
            nodes.append(helper.make_node("TopK", [x, one.name], outputs, axis=axis))
            x = outputs[0]
        squeezes = any(a.name == "keepdims" and not a.i for a in node.attribute)
        last = ("Squeeze", [x, axes]) if squeezes else ("Identity", [x])
        nodes.append(helper.make_node(*last, node.output))
    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in (*graph.initializer, one) if tensor.name in used]
    rewritten = helper.make_graph(nodes, graph.name, graph.input, graph.output, kept)
    return helper.make_model(
        rewritten, opset_imports=model.opset_import, ir_version=model.ir_version
    )
