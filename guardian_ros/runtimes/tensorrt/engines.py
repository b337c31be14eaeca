"""The engines of an exported model, with shapes that cover every prompt."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import onnx

from guardian_ros.runtimes.export.folder import Export
from guardian_ros.runtimes.families import family_of
from guardian_ros.runtimes.onnx_model import CHUNK, MAX_CONTEXT, OnnxModel
from guardian_ros.runtimes.parity import Parity, check_parity
from guardian_ros.runtimes.session import Session
from guardian_ros.runtimes.tensorrt.cache import EngineCache

Ranges = Mapping[str, Sequence[int]]
"""The least, the usual and the greatest length of each named axis."""


class Engines:
    """The vision tower's and the decoder's."""

    def __init__(self, export: Export, cache: Path) -> None:
        self._export = export
        fewest, most = family_of(export.config, export.processor).patch_range()
        ranges: Ranges = {
            "patches": (fewest, most, most),
            "tokens": (1, CHUNK, CHUNK),
            "past": (1, 2 * CHUNK, MAX_CONTEXT),
            "total": (1, 3 * CHUNK, MAX_CONTEXT),
        }
        graphs = [export.folder / f"{graph}.onnx" for graph in ("vision", "decoder")]
        shapes = {path: profile(path, ranges) for path in graphs}
        self.cache = EngineCache(cache, export.precision, export.digest, shapes)

    def load(self) -> tuple[OnnxModel, Parity]:
        """Build them if need be, and check the result against the export's reference."""

        def checked(open_graph: Callable[[Path], Session]) -> tuple[OnnxModel, Parity]:
            model = OnnxModel(self._export, open_graph)
            return model, check_parity(model)

        return self.cache.load(self._export.model, checked)


def profile(path: Path, ranges: Ranges) -> dict[str, str]:
    """Shapes for exactly the graph's dynamic inputs.

    With them all given, the engine is built at load and never again.
    """
    inputs = onnx.load(path, load_external_data=False).graph.input
    shapes = {given.name: given.type.tensor_type.shape.dim for given in inputs}
    dynamic = {name: axes for name, axes in shapes.items() if any(a.dim_param for a in axes)}
    return {
        f"trt_profile_{bound}_shapes": ",".join(
            name + ":" + "x".join(str(a.dim_value or ranges[a.dim_param][n]) for a in axes)
            for name, axes in dynamic.items()
        )
        for n, bound in enumerate(("min", "opt", "max"))
        if dynamic
    }
