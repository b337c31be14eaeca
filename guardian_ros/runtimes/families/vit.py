"""The transformer layer of every vision tower."""

from dataclasses import dataclass

import numpy as np

from guardian_ros.runtimes.export.checkpoint import Checkpoint
from guardian_ros.runtimes.export.graph import Graph, Layer


@dataclass(frozen=True)
class Vit:
    """Weights are `vision.layers.N.{norm1, qkv or q, k and v, proj, norm2, fc1, fc2}`.

    Attributes:
        rotary: Whether queries and keys are rotated by the graph's `cos` and `sin`.
        layer_scale: Whether each branch is multiplied by `ls1` or `ls2`.
    """

    layers: int
    hidden: int
    heads: int
    activation: str
    epsilon: float = 1e-6
    rotary: bool = False
    layer_scale: bool = False

    def embed(self, g: Graph, weights: Checkpoint, patches: int | str, patch: int) -> str:
        """The convolution over patches, as a matrix product."""
        kernel, bias = weights.linear("vision.patch", bias=True)
        # A video kernel sees the same still image at each of its time steps.
        kernel = kernel.reshape(self.hidden, 3, -1, patch * patch).sum(axis=2)
        x = g.input("patches", (patches, 3 * patch * patch))
        return g.linear(x, (kernel.reshape(self.hidden, -1), bias))

    def layer(self, g: Graph, weights: Checkpoint, x: str, n: int) -> str:
        at = f"vision.layers.{n}"
        head_dim = self.hidden // self.heads

        def read(name: str, scale: str = "") -> Layer:
            weight, bias = weights[f"{at}.{name}.weight"], weights[f"{at}.{name}.bias"]
            if scale and self.layer_scale:
                gain = weights[f"{at}.{scale}"]
                return weight * gain[:, None], bias * gain
            return weight, bias

        projections: list[Layer]
        if f"{at}.qkv.weight" in weights:
            fused = (np.split(weights[f"{at}.qkv.{part}"], 3) for part in ("weight", "bias"))
            projections = list(zip(*fused, strict=True))
        else:
            projections = [read(name) for name in "qkv"]
        normed = g.layer_norm(x, read("norm1"), self.epsilon)
        q, k, v = (g.linear(normed, projection) for projection in projections)
        if self.rotary:
            q, k = (g.reshape(y, -1, self.heads, head_dim) for y in (q, k))
            q, k = (g.reshape(g.rotate(y, "cos", "sin", head_dim), -1, self.hidden) for y in (q, k))
        attended = g.attention(q, k, v, self.heads, head_dim)
        x = g.op("Add", x, g.linear(attended, read("proj", "ls1")))
        wide = g.linear(g.layer_norm(x, read("norm2"), self.epsilon), read("fc1"))
        return g.op("Add", x, g.linear(g.gelu(wide, self.activation), read("fc2", "ls2")))
