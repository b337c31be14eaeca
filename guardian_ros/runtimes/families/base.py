"""What differs between model families: tensor names, the vision tower, and images in a prompt."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from guardian_ros.core.pixels import Pixels
from guardian_ros.runtimes.export.checkpoint import Checkpoint, Floats, Renames
from guardian_ros.runtimes.export.decoder import DecoderShape
from guardian_ros.runtimes.export.graph import Graph

TEXT_RENAMES: Renames = (
    (r"^model\.", ""),
    (r"^(language_model\.)?lm_head\.", "text.lm_head."),
    (r"^(language_model|text_model)\.(model\.)?", "text."),
)


@dataclass(frozen=True)
class Grid:
    """The tokens that one image becomes."""

    rows: int
    columns: int

    @property
    def tokens(self) -> int:
        return self.rows * self.columns


class Family(ABC):
    """One architecture, as a checkpoint's `config` and image `processor` settings describe it.

    The vision graph takes `patches` (patches, 3 * patch * patch) and gives `features`
    (tokens, (1 + decoder.extras) * decoder.hidden). Each image is one tile, never split.

    Attributes:
        placeholder: What the chat template writes for an image.
        image_token: The token whose embeddings are replaced by features.
        patch: A patch's side, in pixels.
        merge: Patches along each side of a token.
    """

    renames: ClassVar[Renames]
    placeholder: ClassVar[str]
    image_token: ClassVar[str]
    chat_template: ClassVar[str | None] = None
    """For a layout whose chat format is in its code and not in its files."""

    decoder: DecoderShape
    patch: int
    merge: int

    def __init__(self, config: Mapping[str, Any], processor: Mapping[str, Any]) -> None:
        self.config = config
        self.processor = processor

    @abstractmethod
    def build_vision(self, g: Graph, weights: Checkpoint) -> None: ...

    @abstractmethod
    def grid(self, height: int, width: int) -> Grid: ...

    @abstractmethod
    def expand(self, grid: Grid) -> str:
        """The text that the processor puts in place of `placeholder`."""

    def save_tables(self, weights: Checkpoint, folder: Path) -> None:  # noqa: B027
        """Write the weights that `vision_inputs` reads."""

    def patch_range(self) -> tuple[int, int]:
        """The fewest and the most patches that any image becomes."""
        patches = self.grid(1, 1).tokens * self.merge**2
        return patches, patches

    def vision_inputs(self, image: Pixels, folder: Path) -> dict[str, Floats]:
        """Resize and normalise, with each token's patches next to each other."""
        grid = self.grid(image.shape[0], image.shape[1])
        side = self.patch * self.merge
        resized = Image.fromarray(image).resize(
            (grid.columns * side, grid.rows * side), self.processor["resample"]
        )
        blocks = np.asarray(resized).reshape(
            grid.rows, self.merge, self.patch, grid.columns, self.merge, self.patch, 3
        )
        patches = blocks.transpose(0, 3, 1, 4, 6, 2, 5).reshape(-1, 3, self.patch**2)
        mean, std = (
            255 * np.array(self.processor[key], np.float32)[:, None]
            for key in ("image_mean", "image_std")
        )
        return {"patches": ((patches - mean) / std).reshape(len(patches), -1)}

    def by_token(self, table: NDArray[Any], grid: Grid) -> NDArray[Any]:
        """Reorder one row a patch from reading order to the order of `vision_inputs`."""
        blocks = table.reshape(grid.rows, self.merge, grid.columns, self.merge, -1)
        return blocks.transpose(0, 2, 1, 3, 4).reshape(len(table), -1)

    def angles(self, length: int, images: Sequence[tuple[int, Grid]]) -> NDArray[np.float64]:
        """Rotary angles (length, head_dim / 2), given each image's first token and grid."""
        return np.arange(length)[:, None] * frequencies(
            self.decoder.rope["rope_theta"], self.decoder.head_dim
        )


def frequencies(theta: float, channels: int) -> NDArray[np.float64]:
    return float(theta) ** -(np.arange(0, channels, 2) / channels)
