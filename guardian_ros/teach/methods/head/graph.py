"""Writes a trained head as ONNX, for one question at a time and with every shape fixed."""

from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from guardian_ros.judges.head.patch_features import CHANNELS, HUES, SHAPE_CHANNELS
from guardian_ros.judges.head.vocabulary import PHRASES
from guardian_ros.runtimes.export.graph import Graph
from guardian_ros.runtimes.patch_encoder import GRID
from guardian_ros.teach.methods.head.network import (
    COLOUR_GAIN,
    KEY_GAIN,
    LOOKS,
    WIDTH,
    ByCamera,
    Network,
)

_PATCHES = GRID**2


def write_graph(network: Network, path: Path) -> None:
    """Inputs: `start` and `end` (views, patches, CHANNELS), and `cues` from the vocabulary.

    Outputs, each with one row a view: `outcome` and `words`, whose sums over the views are the
    scores, and `looks` and `finds`, which say where they were read.
    """
    with path.with_suffix(".weights").open("wb") as file:
        g = _HeadGraph(file, "fp32")
        g.build(network)
        g.save(path)


class _HeadGraph(Graph):
    def build(self, net: Network) -> None:
        views, words = len(net.place), net.colour.shape[1] + 1
        start, end = (self.input(name, (views, _PATCHES, CHANNELS)) for name in ("start", "end"))
        hints = self._hints(start, end)
        scene = self._scene(net, start, end, hints)
        keys = self._join(scene, self._of(net.places.expand(views, -1, -1)), hints)
        keys = self.op("Mul", self.transpose(keys, 0, 2, 1), self.constant(KEY_GAIN))
        cues = self.input("cues", (1 + PHRASES, len(net.cues)))
        text = self.op("MatMul", cues, self._of(net.cues.expand(views, -1, -1)))
        pattern = self.slice(text, 1, 0, 1)
        phrases = self.op("Add", self.slice(text, 1, 1), pattern)

        queries = self.reshape(self._layer(pattern, net.look), views, LOOKS, -1)
        looks = self.op("Softmax", self.op("MatMul", queries, keys))
        looked = self.reshape(self.op("MatMul", looks, scene), views, 1, -1)
        peaks = self.op("ReduceMax", scene, self.constant([1], np.int64))
        action = self.op("Gelu", self._layer(self._join(looked, peaks, pattern), net.action))
        asked = self.op("MatMul", pattern, self._of(net.asked.weight.T))
        asked = self.op("Sigmoid", self.op("Add", asked, self._of(net.asked.bias)))
        outcome = self.op("MatMul", self.op("Mul", action, asked), self._of(net.outcome.weight.T))
        self.output("outcome", self.reshape(outcome, views, -1), (views, len(net.outcome.weight)))
        self.output("looks", looks, (views, LOOKS, _PATCHES))

        queries = self.reshape(self._layer(phrases, net.find), views, 2 * PHRASES, -1)
        finds = self.op(
            "Softmax", self.reshape(self.op("MatMul", queries, keys), views, PHRASES, -1)
        )
        thing = self.op("MatMul", finds, self.op("Concat", start, end, axis=1))
        around = self.op("MatMul", finds, self.op("Concat", scene, scene, axis=1))
        gates = self._layer(self._join(around, phrases), net.trust)
        # One matrix for shape and colour, with a column of zeros for "nothing".
        weight, bias = ((part * net.by_shape).detach().numpy() for part in net.shape.by_view())
        colour = np.broadcast_to(net.colour.detach().numpy(), (views, 2 * HUES, words - 1))
        weight = np.concatenate([weight, COLOUR_GAIN * colour], axis=1)
        weight, bias = (self.constant(np.pad(a, ((0, 0), (0, 0), (0, 1)))) for a in (weight, bias))
        scores = self.op("Add", self.op("MatMul", thing, weight), bias)
        scores = self.op("Mul", scores, self.op("Sigmoid", self.slice(gates, 2, 0, 1)))
        nothing = self.op("Mul", self.slice(gates, 2, 1), self.constant(np.eye(words)[-1]))
        self.output("words", self.op("Add", scores, nothing), (views, PHRASES, words))
        self.output("finds", finds, (views, PHRASES, 2 * _PATCHES))

    def _hints(self, start: str, end: str) -> str:
        hues = self.slice(self.op("Sub", end, start), 2, CHANNELS - 2 * HUES)
        lost, gained = (
            self.op("ReduceSum", self.op("Relu", x), self.constant([2], np.int64))
            for x in (self.op("Neg", hues), hues)
        )
        return self._join(self.slice(start, 2, 0, 1), self.slice(end, 2, 0, 1), lost, gained)

    def _scene(self, net: Network, start: str, end: str, hints: str) -> str:
        before, after = (self.slice(x, 2, 0, SHAPE_CHANNELS) for x in (start, end))
        moved = self.op("Abs", self.op("Sub", after, before))
        x = self._layer(self._join(before, after, moved, hints), net.patch)
        x = self.op("Gelu", self.op("Add", x, self._of(net.places @ net.place)))
        grid = self.reshape(self.transpose(x, 0, 2, 1), -1, WIDTH, GRID, GRID)
        for layer in net.convolutions:
            how: dict[str, Any] = {"dilations": layer.dilation, "pads": layer.padding * 2}
            mixed = self.op("Conv", grid, self._of(layer.weight), self._of(layer.bias), **how)
            grid = self.op("Add", grid, self.op("Gelu", mixed))
        scene = self.transpose(self.reshape(grid, -1, WIDTH, _PATCHES), 0, 2, 1)
        plain = (np.ones(WIDTH, np.float32), np.zeros(WIDTH, np.float32))
        return self.layer_norm(scene, plain, 1e-5)

    def _of(self, tensor: Tensor) -> str:
        return self.constant(tensor.detach().numpy())

    def _join(self, *parts: str) -> str:
        return self.op("Concat", *parts, axis=2)

    def _layer(self, x: str, layer: ByCamera) -> str:
        weight, bias = map(self._of, layer.by_view())
        return self.op("Add", self.op("MatMul", x, weight), bias)
