"""Writes DINOv2's graph, in two forms that give the same features: floats, and 8 bits for a CPU."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, Final

import numpy as np
from scipy import linalg

from guardian_ros.runtimes.export.checkpoint import Checkpoint, Floats
from guardian_ros.runtimes.export.graph import Graph
from guardian_ros.runtimes.families.vit import Vit

_RENAMES = (
    (r"^embeddings\.patch_embeddings\.projection", "vision.patch"),
    (r"^encoder\.layer", "vision.layers"),
    (r"attention\.attention\.([qkv])(uery|ey|alue)", r"\1"),
    (r"attention\.output\.dense", "proj"),
    (r"layer_scale([12])\.lambda1", r"ls\1"),
    (r"mlp\.fc", "fc"),
)
_CONTRIB: Final = "com.microsoft"
_DEVIATIONS = 4.0  # A normalised token's channels are clipped here.
_BLOCK = 16  # Channels that are mixed after the activation.


class Dinov2:
    """The checkpoint in `folder`, for square pictures of `grid` patches a side.

    Args:
        taps: The layers after which features are taken, from 1. They stand side by side.
    """

    def __init__(self, folder: Path, vit: Vit, taps: Sequence[int], grid: int) -> None:
        self._weights, self._vit, self._taps = Checkpoint(folder, _RENAMES), vit, taps
        places = self._weights["embeddings.position_embeddings"][0]
        self._first = self._weights["embeddings.cls_token"][0] + places[:1]
        self._places = _resized(places[1:], grid)

    def in_floats(self, file: BinaryIO, precision: str) -> Graph:
        """It takes the `patches` of any number of frames, one frame's rows after another's."""
        weights, vit, count = self._weights, self._vit, len(self._places)
        g = Graph(file, precision, token_axes=(-1, count + 1))
        x = vit.embed(g, weights, "rows", weights["vision.patch.weight"].shape[-1])
        x = g.op("Add", g.reshape(x, -1, count, vit.hidden), g.constant(self._places))
        blank = g.op("Mul", g.slice(x, 1, 0, 1), g.constant(0))
        x = g.op("Concat", g.op("Add", blank, g.constant(self._first)), x, axis=1)
        norm, taken = weights.linear("layernorm", bias=True), []
        for n in range(vit.layers):
            x = vit.layer(g, weights, x, n)
            if n + 1 in self._taps:
                taken.append(g.layer_norm(g.slice(x, 1, 1), norm, vit.epsilon))
        width = len(taken) * vit.hidden
        features = g.reshape(g.op("Concat", *taken, axis=2), -1, width)
        g.output("features", features, ("rows", width))
        return g

    def in_integers(self, file: BinaryIO, levels: int) -> Iterator[Graph]:
        """A graph for each stretch between two layers' attention. See `runtimes.layered`.

        A few channels hold huge values, which would round the others to nothing. So the whole
        stream is turned, once, in the weights. Every normalised channel is then about normally
        distributed, and one fixed scale rounds them all.

        Args:
            levels: The largest magnitude of a rounded weight.
        """
        weights, vit = self._weights, self._vit
        g, turn, width = _Rounded(file, levels), _turning(vit.hidden), vit.hidden // vit.heads
        some, every = ("tokens", vit.hidden), (len(self._places) + 1, vit.hidden)
        by_head = np.kron(np.eye(vit.heads), linalg.hadamard(width) / width**0.5)
        by_block = linalg.hadamard(_BLOCK) / _BLOCK**0.5

        def normalised(x: str) -> str:
            plain = (np.ones(vit.hidden, np.float32), np.zeros(vit.hidden, np.float32))
            return g.rounded(g.layer_norm(x, plain, vit.epsilon), _DEVIATIONS)

        def read(x: str, norm: str, weight: Floats, bias: Floats) -> str:
            gained = weight * weights[f"{norm}.weight"]
            gained = (gained - gained.mean(axis=1, keepdims=True)) @ turn
            return g.product(x, _DEVIATIONS, gained, bias + weight @ weights[f"{norm}.bias"])

        def add(x: str, y: str, name: str, scale: str, mixing: Floats) -> str:
            weight, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
            weight = (weight.reshape(-1, len(mixing)) @ mixing).reshape(weight.shape)
            back = turn.T * weights[scale]
            peaks = g.op("ReduceMax", g.op("Abs", y), g.constant([-1], np.int64))
            y = g.product(g.rounded(g.op("Div", y, peaks), 1), 1, back @ weight)
            return g.op("Add", x, g.op("Add", g.op("Mul", y, peaks), g.constant(back @ bias)))

        kernel = weights["vision.patch.weight"].reshape(vit.hidden, -1)
        x = g.linear(g.input("patches", ("tokens", kernel.shape[1])), (turn.T @ kernel, None))
        places = np.vstack([self._first, self._places + weights["vision.patch.bias"]]) @ turn
        tokens, same = (
            g.input("tokens", ("tokens",), np.int64),
            np.eye(vit.hidden, dtype=np.float32),
        )
        x = g.op("Add", x, g.op("Gather", g.constant(places), tokens))
        for n in range(vit.layers):
            at, y = f"vision.layers.{n}.", normalised(x)
            for name, mixing in zip("qkv", (same, same, by_head), strict=True):
                layer = (mixing @ weights[f"{at}{name}.{part}"] for part in ("weight", "bias"))
                g.output(name, read(y, f"{at}norm1", *layer), some)
            g.output("x", x, some)
            yield g
            g = _Rounded(file, levels)
            q, k, v = g.input("last_q", some), g.input("ks", every), g.input("vs", every)
            y = g.attention(q, k, v, vit.heads, width)
            x = add(g.input("last_x", some), y, f"{at}proj", f"{at}ls1", by_head)
            wide = weights[f"{at}fc1.weight"]
            y = read(normalised(x), f"{at}norm2", wide, weights[f"{at}fc1.bias"])
            y = g.reshape(g.gelu(y, vit.activation), -1, _BLOCK)
            y = g.reshape(g.op("MatMul", y, g.constant(by_block)), -1, len(wide))
            x = add(x, y, f"{at}fc2", f"{at}ls2", by_block)
            if n + 1 in self._taps:
                g.output("features", read(normalised(x), "layernorm", same, 0 * same[0]), some)
        yield g


class _Rounded(Graph):
    domains = (_CONTRIB,)

    def __init__(self, weights: BinaryIO, levels: int) -> None:
        super().__init__(weights, "fp32")
        self._levels, self._zero = levels, self.constant(128, np.uint8)

    def rounded(self, x: str, peak: float) -> str:
        return self.op("QuantizeLinear", x, self.constant(peak / 127), self._zero)

    def product(self, x: str, peak: float, weight: Floats, bias: Floats | None = None) -> str:
        """`x` is `rounded` with the same `peak`."""
        steps = np.abs(weight).max(axis=1) / self._levels + 1e-20
        whole = self.constant(np.rint(weight / steps[:, None]).T, np.int8)
        scales = self.constant(peak / 127), self.constant(steps)
        added = () if bias is None else ("", self.constant(bias))
        inputs = (x, whole, *scales, self._zero, *added)
        return self.op("MatMulIntegerToFloat", *inputs, domain=_CONTRIB)


def _turning(size: int) -> Floats:
    """A random rotation about the diagonal, so that it does not matter to a layer norm."""
    drawn = np.random.default_rng(0).normal(size=(size - 1, size - 1))
    axes = linalg.helmert(size, full=True)
    return axes.T @ linalg.block_diag(1, linalg.qr(drawn)[0]) @ axes


def _resized(places: Floats, grid: int) -> Floats:
    """A square of position embeddings on our grid, by the bicubic filter that DINOv2 uses."""
    side = round(len(places) ** 0.5)
    centres = (np.arange(grid) + 0.5) * side / grid - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    d = np.abs(taps - centres[:, None])
    shares = np.where(d <= 1, (1.25 * d - 2.25) * d**2 + 1, -0.75 * (d - 1) * (d - 2) ** 2)
    along = np.einsum("gt,gts->gs", shares, np.eye(side)[np.clip(taps, 0, side - 1).astype(int)])
    return (np.kron(along, along) @ places).astype(np.float32)
