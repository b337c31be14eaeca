"""The frozen image encoder under a taught judge: DINOv2's features for each patch of a frame."""

import copy
import hashlib
import logging
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

import numpy as np
from PIL import Image

from guardian_ros.core.errors import SetupError
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.stop import Stop
from guardian_ros.runtimes.cpu import cpu_has
from guardian_ros.runtimes.export.checkpoint import Floats, read_json, weight_files
from guardian_ros.runtimes.families.vit import Vit
from guardian_ros.runtimes.graphs import open_graph
from guardian_ros.runtimes.layered import Layered
from guardian_ros.runtimes.locks import make_once
from guardian_ros.runtimes.parity import ParityError
from guardian_ros.runtimes.session import Session
from guardian_ros.runtimes.source import Source

GRID: Final = 16
"""Patches along each side of a frame, whatever its size and shape."""
PATCH: Final = 14

_FILES: Final = ("encoder.onnx", "encoder.weights", "digest.txt")
_LAYERS: Final = "layer_*.onnx"  # In 8 bits, these follow encoder.onnx.
_CHECKSUM: Final = "checksum.txt"
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_SPREAD = np.array([0.229, 0.224, 0.225], np.float32)
_LEVELS = {"int8": 127, "int7": 64}  # Without 8-bit dot products, larger weights would saturate.
_BATCHES = (1, 2, 8)  # The fewest, the usual and the most frames in one run on a GPU.

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    """Which features are taken. Taught judges depend on them, so a released recipe never changes.

    Attributes:
        depths: The shares of the layers after which features are taken. They stand side by side.
        rounded: Whether it runs in 8 bits on a CPU and in FP16 on a GPU, and not in FP32.
    """

    number: int
    depths: tuple[float, ...]
    rounded: bool


FULL: Final = Recipe(1, (0.75,), rounded=False)
GOAL: Final = Recipe(4, (0.5, 1.0), rounded=True)
"""The middle layer tells where an edge is, and the last what a thing is, wherever it lies."""


class PatchEncoder:
    """The first use downloads and exports it.

    Attributes:
        digest: Of the checkpoint's weights and of what we take from them.
        precision: What it runs in here.
    """

    def __init__(
        self, source: Source, device: str, cache: Path, threads: int = 0, recipe: Recipe = FULL
    ) -> None:
        def load(precision: str) -> None:
            folder = _exported(source, cache, recipe, precision)
            self.precision, self.digest = precision, (folder / "digest.txt").read_text("utf-8")
            try:
                self._model = self._opened(folder, device, cache, threads)
            except SetupError as error:
                cure = f"To export the encoder again, delete {folder}."
                raise type(error)(f"{error} {cure}") from error

        self._depths = self._taken = len(recipe.depths)
        # Earlier releases' exports, which are all of FULL, take one frame.
        self._batch = _BATCHES[-1] if recipe.rounded else 1
        if not recipe.rounded:
            load("fp32")
        elif device == "cpu":
            load("int8" if cpu_has("vnni") or cpu_has("asimddp") else "int7")
        else:
            try:
                load("fp16")
            except ParityError as error:
                _log.warning("The encoder will run in FP32, since FP16 failed its check. %s", error)
                load("fp32")

    def shallow(self) -> "PatchEncoder":
        """The same model, giving the features of its first depth alone. A CPU stops there."""
        other = copy.copy(self)
        other._taken, other.digest = 1, f"{self.digest}-shallow"
        return other

    def encode(self, frame: Pixels, stop: Stop) -> Floats:
        """Shape (GRID * GRID, channels), row by row."""
        return self.encode_all([frame], stop)[0]

    def encode_all(self, frames: Sequence[Pixels], stop: Stop) -> list[Floats]:
        """A GPU takes them in one batch."""
        if isinstance(self._model, Layered):
            return self._model.run([*map(_patches, frames)], stop, self._taken)
        found: list[Floats] = []
        for first in range(0, len(frames), self._batch):
            batch = [*map(_patches, frames[first : first + self._batch])]
            found += np.split(self._model.run_in_place(np.vstack(batch), stop), len(batch))
        return [own[:, : own.shape[1] // self._depths * self._taken] for own in found]

    def _opened(self, folder: Path, device: str, cache: Path, threads: int) -> Layered | Session:
        graph = folder / "encoder.onnx"
        if self.precision in _LEVELS:
            return Layered([graph, *sorted(folder.glob(_LAYERS))], threads)
        rng, sides = np.random.default_rng(0), (6, GRID * PATCH)[: self._batch]
        smooth_and_noisy = (rng.integers(256, size=(n, n, 3), dtype=np.uint8) for n in sides)
        example = {"patches": np.vstack([*map(_patches, smooth_and_noisy)])}
        rows = (GRID**2 * min(frames, self._batch) for frames in _BATCHES)
        return open_graph(graph, device, example, cache, threads, {"rows": [*rows]})


def squared(frame: Pixels) -> Pixels:
    """The whole frame at the encoder's size. Nothing is cropped: the outcome may be at an edge."""
    size = (GRID * PATCH, GRID * PATCH)
    if frame.shape[:2] == size:
        return frame
    return np.asarray(Image.fromarray(frame).resize(size, Image.Resampling.BICUBIC))


def _patches(frame: Pixels) -> Floats:
    cut = squared(frame).reshape(GRID, PATCH, GRID, PATCH, 3).transpose(0, 2, 4, 1, 3)
    pixels = cut.reshape(GRID**2, 3, -1).astype(np.float32)
    scaled = (pixels / 255 - _MEAN[:, None]) / _SPREAD[:, None]
    return np.asarray(scaled, np.float32).reshape(GRID**2, -1)


def _exported(source: Source, cache: Path, recipe: Recipe, precision: str) -> Path:
    key = hashlib.sha256(repr((source.identity(), recipe.number)).encode()).hexdigest()[:12]
    folder = cache / "encoders" / f"{source.title[:80]}-{key}-{precision}".removesuffix("-fp32")

    def fill(out: Path) -> None:
        _log.info("Exporting the encoder %s, once.", source.name)
        _export(source, out, recipe, precision)
        (out / _CHECKSUM).write_bytes(_checksum(out))

    make_once(folder, fill, lambda: _is_whole(folder))
    return folder


def _is_whole(folder: Path) -> bool:
    """An export from an earlier release has no checksum, and may be all that a robot has."""
    kept = folder / _CHECKSUM
    if not all((folder / name).is_file() for name in _FILES):
        return False
    return not kept.exists() or kept.read_bytes() == _checksum(folder)


def _checksum(folder: Path) -> bytes:
    paths = [*(folder / name for name in _FILES), *sorted(folder.glob(_LAYERS))]
    return repr([zlib.crc32(path.read_bytes()) for path in paths]).encode()


def _export(source: Source, out: Path, recipe: Recipe, precision: str) -> None:
    from guardian_ros.runtimes.export.dinov2 import Dinov2  # SciPy is slow to import.

    config = read_json(source.fetch(weights=False) / "config.json")
    found = (config.get("model_type"), config.get("patch_size"), config.get("use_swiglu_ffn"))
    if found != ("dinov2", PATCH, False):
        raise SetupError(f"The encoder must be DINOv2 small, base or large, not {source.name}.")
    folder = source.fetch(weights=True)
    layers = [round(depth * config["num_hidden_layers"]) for depth in recipe.depths]
    vit = Vit(
        max(layers),
        config["hidden_size"],
        config["num_attention_heads"],
        config["hidden_act"],
        config["layer_norm_eps"],
        layer_scale=True,
    )
    model, levels = Dinov2(folder, vit, layers, GRID), _LEVELS.get(precision)
    with (out / "encoder.weights").open("wb") as file:
        graphs = model.in_integers(file, levels) if levels else [model.in_floats(file, precision)]
        for n, graph in enumerate(graphs):
            graph.save(out / (_LAYERS.replace("*", f"{n:02}") if n else "encoder.onnx"))
    digest = hashlib.sha256(str(recipe.number).encode())
    for path in weight_files(folder):
        digest.update(path.read_bytes())
    (out / "digest.txt").write_text(digest.hexdigest()[:16], encoding="utf-8")
