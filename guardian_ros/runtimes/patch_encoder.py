"""The frozen image encoder under a taught judge: DINOv2's features for each patch of a frame."""

import hashlib
import logging
import shutil
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Final

import numpy as np
from PIL import Image

from guardian_ros.core.errors import SetupError
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.stop import Stop
from guardian_ros.runtimes.cpu import cpu_has
from guardian_ros.runtimes.export.checkpoint import Checkpoint, Floats, read_json, weight_files
from guardian_ros.runtimes.export.graph import Graph
from guardian_ros.runtimes.export.int8 import Int8Graph
from guardian_ros.runtimes.families.vit import Vit
from guardian_ros.runtimes.graphs import open_graph
from guardian_ros.runtimes.locks import locked
from guardian_ros.runtimes.source import Source

GRID: Final = 16
"""Patches along each side of a frame, whatever its size and shape."""
PATCH: Final = 14

_FILES: Final = ("encoder.onnx", "encoder.weights", "digest.txt")
_CHECKSUM: Final = "checksum.txt"
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_SPREAD = np.array([0.229, 0.224, 0.225], np.float32)
_RENAMES = (
    (r"^embeddings\.patch_embeddings\.projection", "vision.patch"),
    (r"^encoder\.layer", "vision.layers"),
    (r"attention\.attention\.([qkv])(uery|ey|alue)", r"\1"),
    (r"attention\.output\.dense", "proj"),
    (r"layer_scale([12])\.lambda1", r"ls\1"),
    (r"mlp\.fc", "fc"),
)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    """Which features are taken. Taught judges depend on them, so a released recipe never changes.

    Attributes:
        depths: The shares of the layers after which features are taken. They stand side by side.
        int8: Whether a CPU with 8-bit dot products may use them. Other devices run FP32.
    """

    number: int
    depths: tuple[float, ...]
    int8: bool


FULL: Final = Recipe(1, (0.75,), int8=False)
GOAL: Final = Recipe(3, (0.5, 1.0), int8=True)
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
        rounded = recipe.int8 and device == "cpu" and (cpu_has("vnni") or cpu_has("asimddp"))
        self.precision = "int8" if rounded else "fp32"
        folder = _exported(source, cache, recipe, rounded)
        self.digest = (folder / "digest.txt").read_text(encoding="utf-8")
        example = {"patches": np.random.default_rng(0).random((GRID**2, 3 * PATCH**2), np.float32)}
        try:
            self._session = open_graph(folder / "encoder.onnx", device, example, cache, threads)
        except SetupError as error:
            raise SetupError(f"{error} To export the encoder again, delete {folder}.") from error

    def encode(self, frame: Pixels, stop: Stop) -> Floats:
        """Shape (GRID * GRID, channels), row by row."""
        pixels = (squared(frame).astype(np.float32) / 255 - _MEAN) / _SPREAD
        patches = pixels.reshape(GRID, PATCH, GRID, PATCH, 3).transpose(0, 2, 4, 1, 3)
        return self._session.run({"patches": patches.reshape(GRID**2, -1)}, stop)["features"]


def squared(frame: Pixels) -> Pixels:
    """The whole frame at the encoder's size. Nothing is cropped: the outcome may be at an edge."""
    size = (GRID * PATCH, GRID * PATCH)
    return np.asarray(Image.fromarray(frame).resize(size, Image.Resampling.BICUBIC))


def _exported(source: Source, cache: Path, recipe: Recipe, int8: bool) -> Path:
    key = hashlib.sha256(repr((source.identity(), recipe.number)).encode()).hexdigest()[:12]
    folder = cache / "encoders" / f"{source.title[:80]}-{key}{'-int8' * int8}"
    if not _is_whole(folder):
        with locked(folder):
            if not _is_whole(folder):
                _log.info("Exporting the encoder %s, once.", source.name)
                partial = folder.with_name(f".{folder.name}.partial")
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                _export(source, partial, recipe, int8)
                (partial / _CHECKSUM).write_bytes(_checksum(partial))
                shutil.rmtree(folder, ignore_errors=True)
                partial.rename(folder)
    return folder


def _is_whole(folder: Path) -> bool:
    """An export from an earlier release has no checksum, and may be all that a robot has."""
    kept = folder / _CHECKSUM
    if not all((folder / name).is_file() for name in _FILES):
        return False
    return not kept.exists() or kept.read_bytes() == _checksum(folder)


def _checksum(folder: Path) -> bytes:
    return repr([zlib.crc32((folder / name).read_bytes()) for name in _FILES]).encode()


def _export(source: Source, out: Path, recipe: Recipe, int8: bool) -> None:
    config = read_json(source.fetch(weights=False) / "config.json")
    found = (config.get("model_type"), config.get("patch_size"), config.get("use_swiglu_ffn"))
    if found != ("dinov2", PATCH, False):
        raise SetupError(f"The encoder must be DINOv2 small, base or large, not {source.name}.")
    folder = source.fetch(weights=True)
    weights = Checkpoint(folder, _RENAMES)
    layers = [round(depth * config["num_hidden_layers"]) for depth in recipe.depths]
    vit = Vit(
        max(layers),
        config["hidden_size"],
        config["num_attention_heads"],
        config["hidden_act"],
        config["layer_norm_eps"],
        layer_scale=True,
    )
    places = weights["embeddings.position_embeddings"][0]
    first = weights["embeddings.cls_token"][0] + places[:1]
    with (out / "encoder.weights").open("wb") as file:
        g = Int8Graph(file, mix=True) if int8 else Graph(file, "fp32")
        x = g.op("Add", vit.embed(g, weights, GRID**2, PATCH), g.constant(_resized(places[1:])))
        x = g.op("Concat", g.constant(first), x, axis=0)
        norm, taken = weights.linear("layernorm", bias=True), []
        for n in range(vit.layers):
            x = vit.layer(g, weights, x, n)
            if n + 1 in layers:
                taken.append(g.layer_norm(g.slice(x, 0, 1), norm, vit.epsilon))
        g.output("features", g.op("Concat", *taken, axis=1), (GRID**2, len(taken) * vit.hidden))
        g.save(out / "encoder.onnx")
    digest = hashlib.sha256(str(recipe.number).encode())
    for path in weight_files(folder):
        digest.update(path.read_bytes())
    (out / "digest.txt").write_text(digest.hexdigest()[:16], encoding="utf-8")


def _resized(places: Floats) -> Floats:
    """A square of position embeddings on our grid, by the bicubic filter that DINOv2 uses."""
    side = round(len(places) ** 0.5)
    centres = (np.arange(GRID) + 0.5) * side / GRID - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    d = np.abs(taps - centres[:, None])
    shares = np.where(d <= 1, (1.25 * d - 2.25) * d**2 + 1, -0.75 * (d - 1) * (d - 2) ** 2)
    along = np.einsum("gt,gts->gs", shares, np.eye(side)[np.clip(taps, 0, side - 1).astype(int)])
    return (np.kron(along, along) @ places).astype(np.float32)
