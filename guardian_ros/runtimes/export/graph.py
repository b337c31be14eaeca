"""Writes one ONNX graph, from operators that TensorRT's parser lists.

Matrix products run in the file's precision. Norms, softmax and the residual stream stay in FP32,
where their range needs it. Activations are (tokens, channels), unless a batch is asked for.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import ml_dtypes
import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import TensorProto, helper, numpy_helper

from guardian_ros.core.errors import SetupError
from guardian_ros.runtimes.export.checkpoint import Floats

Shape = Sequence[int | str]
Layer = tuple[Floats, Floats | None]
"""A weight of shape (outputs, inputs), and a bias."""

OPSET = 20  # The newest that TensorRT 10.3, in JetPack 6, parses.
IR_VERSION = 9
_PAGE = 4096  # ONNX Runtime maps a weight from disk only when it starts on a page.
_DTYPES: dict[str, DTypeLike] = {"fp16": np.float16, "bf16": ml_dtypes.bfloat16}


class Graph:
    """Collects nodes. Weights go straight to the open file `weights`, so none is held in memory.

    Args:
        token_axes: An activation's shape before its channels. A batch has (-1, tokens).

    Attributes:
        dtype: The type of the weights and of matrix products.
        cache_dtype: The type of the KV cache.
    """

    domains: tuple[str, ...] = ()

    def __init__(
        self, weights: BinaryIO, precision: str, token_axes: Sequence[int] = (-1,)
    ) -> None:
        self._token_axes = token_axes
        self.dtype = np.dtype(_DTYPES.get(precision, np.float32))
        # NumPy has no bfloat16 of its own to feed, and keys and values fit FP16's range.
        self.cache_dtype = np.dtype(np.float16 if precision in _DTYPES else np.float32)
        self._weights = weights
        self._graph = onnx.GraphProto(name=Path(weights.name).stem)
        self._casts: dict[tuple[str, np.dtype[Any]], str] = {}

    def input(self, name: str, shape: Shape, dtype: DTypeLike = np.float32) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, _code(dtype), shape))
        return name

    def output(self, name: str, x: str, shape: Shape, dtype: DTypeLike = np.float32) -> None:
        self._graph.node.append(helper.make_node("Identity", [x], [name], name))
        self._graph.output.append(helper.make_tensor_value_info(name, _code(dtype), shape))

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def ops(self, kind: str, outputs: int, *inputs: str, **attributes: Any) -> list[str]:
        """A node with several outputs."""
        name = f"{kind}_{len(self._graph.node)}"
        names = [name, *(f"{name}_{n}" for n in range(1, outputs))]
        self._graph.node.append(helper.make_node(kind, inputs, names, name, **attributes))
        return names

    def constant(self, value: Any, dtype: DTypeLike = np.float32) -> str:
        array: NDArray[Any] = np.asarray(value, dtype=dtype, order="C")
        name = f"constant_{len(self._graph.initializer)}"
        if array.nbytes < _PAGE:
            self._graph.initializer.append(numpy_helper.from_array(array, name))
            return name
        offset = self._weights.seek(-self._weights.tell() % _PAGE, 1)
        self._weights.write(array.view(np.uint8).data)
        tensor = self._graph.initializer.add(
            name=name, dims=array.shape, data_type=_code(dtype), data_location=TensorProto.EXTERNAL
        )
        file = Path(self._weights.name).name
        for key, entry in {"location": file, "offset": offset, "length": array.nbytes}.items():
            tensor.external_data.add(key=key, value=str(entry))
        return name

    def save(self, path: Path) -> None:
        opsets = [helper.make_opsetid("", OPSET)]
        opsets += [helper.make_opsetid(domain, 1) for domain in self.domains]
        model = helper.make_model(
            self._graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="guardian_ros"
        )
        path.write_bytes(model.SerializeToString())

    def narrow(self, x: str, dtype: DTypeLike) -> str:
        """The FP32 tensor `x` as `dtype`."""
        key = (x, np.dtype(dtype))
        if key not in self._casts:
            self._casts[key] = x if dtype == np.float32 else self.op("Cast", x, to=_code(dtype))
        return self._casts[key]

    def widen(self, x: str, dtype: DTypeLike) -> str:
        """The `dtype` tensor `x` as FP32."""
        return x if dtype == np.float32 else self.op("Cast", x, to=TensorProto.FLOAT)

    def reshape(self, x: str, *shape: int) -> str:
        return self.op("Reshape", x, self.constant(shape, np.int64))

    def transpose(self, x: str, *axes: int) -> str:
        return self.op("Transpose", x, perm=axes)

    def slice(self, x: str, axis: int, start: int, end: int = 2**31 - 1) -> str:
        return self.op("Slice", x, *(self.constant([v], np.int64) for v in (start, end, axis)))

    def linear(self, x: str, layer: Layer) -> str:
        weight, bias = layer
        if not np.abs(weight).max() <= ml_dtypes.finfo(self.dtype).max:
            raise SetupError(
                f"A weight is not finite in {self.dtype}. Use --precision bf16, or, if that fails "
                "too, download the checkpoint again."
            )
        y = self.op("MatMul", self.narrow(x, self.dtype), self.constant(weight.T, self.dtype))
        y = self.widen(y, self.dtype)
        return y if bias is None else self.op("Add", y, self.constant(bias))

    def logits(self, x: str, head: Floats) -> str:
        """The output layer, for one token. `head` is (vocabulary, hidden)."""
        return self.linear(x, (head, None))

    def layer_norm(self, x: str, layer: Layer, epsilon: float) -> str:
        gain, bias = (self.constant(part) for part in layer)
        return self.op("LayerNormalization", x, gain, bias, axis=-1, epsilon=epsilon)

    def rms_norm(self, x: str, gain: Floats, epsilon: float) -> str:
        squares = self.op("Pow", x, self.constant(2.0))
        mean = self.op("ReduceMean", squares, self.constant([-1], np.int64))
        root = self.op("Sqrt", self.op("Add", mean, self.constant(epsilon)))
        return self.op("Mul", self.op("Div", x, root), self.constant(gain))

    def gelu(self, x: str, activation: str) -> str:
        """`activation` is the name that `transformers` configs use."""
        forms = {"gelu": "none", "gelu_pytorch_tanh": "tanh"}
        if activation not in forms:
            raise SetupError(
                f"The activation '{activation}' cannot be exported. Use runtime torch."
            )
        return self.op("Gelu", x, approximate=forms[activation])

    def rotate(self, x: str, cos: str, sin: str, head_dim: int) -> str:
        """Rotary position embedding. `x` is (tokens, heads, head_dim); the rest (tokens, 1, ...).

        `sin` comes with its first half negated; see `rotary`.
        """
        half = head_dim // 2
        swapped = self.op("Concat", self.slice(x, 2, half), self.slice(x, 2, 0, half), axis=2)
        return self.op("Add", self.op("Mul", x, cos), self.op("Mul", swapped, sin))

    def attention(self, q: str, k: str, v: str, heads: int, head_dim: int) -> str:
        """Every token attends to every other. All are (tokens, heads * head_dim)."""
        q = self.op("Mul", q, self.constant(head_dim**-0.5))
        *batch, token, head, channel = range(len(self._token_axes) + 2)
        split, by_head = (*self._token_axes, heads, head_dim), (*batch, head, token, channel)
        q, k, v = (self.reshape(self.narrow(x, self.dtype), *split) for x in (q, k, v))
        q, k = self.transpose(q, *by_head), self.transpose(k, *batch, head, channel, token)
        scores = self.widen(self.op("MatMul", q, k), self.dtype)
        shares = self.narrow(self.op("Softmax", scores), self.dtype)
        mixed = self.transpose(self.op("MatMul", shares, self.transpose(v, *by_head)), *by_head)
        return self.widen(self.reshape(mixed, *self._token_axes, heads * head_dim), self.dtype)


def rotary(angles: NDArray[Any]) -> dict[str, Floats]:
    """The `cos` and `sin` inputs of `Graph.rotate`, from angles of shape (tokens, head_dim / 2)."""
    cos, sin = np.cos(angles), np.sin(angles)
    return {
        "cos": np.hstack([cos, cos]).astype(np.float32)[:, None],
        "sin": np.hstack([-sin, sin]).astype(np.float32)[:, None],
    }


def _code(dtype: DTypeLike) -> int:
    if dtype == ml_dtypes.bfloat16:
        return TensorProto.BFLOAT16
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
