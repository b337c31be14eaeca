"""Qwen3-VL: images keep their shape, and positions have a row and a column."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from guardian_ros.core.pixels import Pixels
from guardian_ros.runtimes.export.checkpoint import Checkpoint, Floats
from guardian_ros.runtimes.export.decoder import DecoderShape
from guardian_ros.runtimes.export.graph import Graph, rotary
from guardian_ros.runtimes.families.base import TEXT_RENAMES, Family, Grid, frequencies
from guardian_ros.runtimes.families.vit import Vit

MAX_AREA = 640 * 480
"""Larger frames are scaled down. The checkpoint allows 16 megapixels, or 16,384 tokens a frame."""

_PLACES = "patch_places.npy"
_VISION_THETA = 10000.0


class Qwen3Vl(Family):
    renames = (
        *TEXT_RENAMES,
        (r"^visual\.patch_embed\.proj", "vision.patch"),
        (r"^visual\.blocks\.(\d+\.)(attn\.|mlp\.linear_)?", r"vision.layers.\1"),
    )
    placeholder = image_token = "<|image_pad|>"

    def __init__(self, config: Mapping[str, Any], processor: Mapping[str, Any]) -> None:
        super().__init__(config, {"resample": Image.Resampling.BICUBIC, **processor})
        vision, text = config["vision_config"], config["text_config"]
        self._deep_layers = vision["deepstack_visual_indexes"]
        self.decoder = DecoderShape.from_config(
            text,
            tied=config.get("tie_word_embeddings") or text.get("tie_word_embeddings", False),
            extras=len(self._deep_layers),
        )
        self.patch, self.merge = vision["patch_size"], vision["spatial_merge_size"]
        self._vit = Vit(
            vision["depth"],
            vision["hidden_size"],
            vision["num_heads"],
            vision["hidden_act"],
            rotary=True,
        )
        size = processor.get("size") or {}  # Despite their names, these edges are areas.
        self._max_area = min(MAX_AREA, processor.get("max_pixels") or size["longest_edge"])
        self._min_area = min(self._max_area, processor.get("min_pixels") or size["shortest_edge"])

    def grid(self, height: int, width: int) -> Grid:
        side = self.patch * self.merge
        most = self._max_area // side**2
        rows, columns = round(height / side), round(width / side)
        if rows * columns > most:
            scale = math.sqrt(height * width / self._max_area)
            rows, columns = (max(1, math.floor(n / scale / side)) for n in (height, width))
        elif rows * columns * side**2 < self._min_area:
            scale = math.sqrt(self._min_area / (height * width))
            rows, columns = (math.ceil(n * scale / side) for n in (height, width))
        rows = min(rows, most)  # A sliver of an image must still fit the engine's shapes.
        return Grid(rows, min(columns, most // rows))

    def patch_range(self) -> tuple[int, int]:
        return self.merge**2, self._max_area // self.patch**2

    def expand(self, grid: Grid) -> str:
        return self.image_token * grid.tokens

    def build_vision(self, g: Graph, weights: Checkpoint) -> None:
        vit = self._vit
        wide = vit.hidden * self.merge**2

        def merger(x: str, at: str, *, norm_whole_token: bool) -> str:
            x = g.reshape(x, -1, wide) if norm_whole_token else x
            x = g.layer_norm(x, weights.linear(f"{at}.norm", bias=True), vit.epsilon)
            x = g.linear(g.reshape(x, -1, wide), weights.linear(f"{at}.linear_fc1", bias=True))
            return g.linear(g.gelu(x, "gelu"), weights.linear(f"{at}.linear_fc2", bias=True))

        for name in ("cos", "sin"):
            g.input(name, ("patches", 1, vit.hidden // vit.heads))
        places = g.input("places", ("patches", vit.hidden))
        x = g.op("Add", vit.embed(g, weights, "patches", self.patch), places)
        deep: list[str] = []
        for n in range(vit.layers):
            x = vit.layer(g, weights, x, n)
            if n in self._deep_layers:
                at = f"visual.deepstack_merger_list.{len(deep)}"
                deep.append(merger(x, at, norm_whole_token=True))
        x = g.op("Concat", merger(x, "visual.merger", norm_whole_token=False), *deep, axis=1)
        g.output("features", x, ("tokens", (1 + len(deep)) * self.decoder.hidden))

    def save_tables(self, weights: Checkpoint, folder: Path) -> None:
        np.save(folder / _PLACES, weights["visual.pos_embed.weight"])

    def vision_inputs(self, image: Pixels, folder: Path) -> dict[str, Floats]:
        grid = self.grid(image.shape[0], image.shape[1])
        rows, columns = grid.rows * self.merge, grid.columns * self.merge
        table = np.load(folder / _PLACES, mmap_mode="r")
        side = math.isqrt(len(table))
        places = (_stretch(side, rows) @ table.reshape(side, -1)).reshape(rows, side, -1)
        places = (_stretch(side, columns) @ places).reshape(rows * columns, -1)
        cells = np.indices((rows, columns)).reshape(2, -1).T
        rates = frequencies(_VISION_THETA, self._vit.hidden // self._vit.heads // 2)
        angles = (cells[:, :, None] * rates).reshape(len(cells), -1)
        return {
            **super().vision_inputs(image, folder),
            **rotary(self.by_token(angles, grid)),
            "places": self.by_token(places, grid),
        }

    def angles(self, length: int, images: Sequence[tuple[int, Grid]]) -> NDArray[np.float64]:
        """An image's tokens share one time, and it takes up only its longer side in positions."""
        positions = np.tile(np.arange(length)[:, None], 3)  # Time, row and column.
        for first, grid in images:
            after = first + grid.tokens
            offsets = np.indices((1, grid.rows, grid.columns)).reshape(3, -1).T
            positions[first:after] = positions[first, 0] + offsets
            positions[after:] -= grid.tokens - max(grid.rows, grid.columns)
        rope = self.decoder.rope
        rates = frequencies(rope["rope_theta"], self.decoder.head_dim)
        axes = np.zeros(len(rates), int)
        for axis in (1, 2):
            axes[axis : 3 * rope["mrope_section"][axis] : 3] = axis
        return positions[:, axes] * rates


def _stretch(have: int, want: int) -> Floats:
    """The (want, have) matrix that interpolates linearly, keeping both ends."""
    distance = np.abs(np.linspace(0, have - 1, want)[:, None] - np.arange(have))
    return np.clip(1 - distance, 0, None).astype(np.float32)
