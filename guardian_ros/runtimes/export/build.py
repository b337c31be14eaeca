"""Writes one export."""

import dataclasses
import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from tqdm import tqdm

from guardian_ros.runtimes.base import Turn
from guardian_ros.runtimes.budget import check_disk
from guardian_ros.runtimes.chat import ChatEncoder
from guardian_ros.runtimes.export.checkpoint import Checkpoint, read_json
from guardian_ros.runtimes.export.decoder import build_decoder
from guardian_ros.runtimes.export.first_token import first_cache
from guardian_ros.runtimes.export.folder import EMBEDDINGS, FIRST_TOKEN
from guardian_ros.runtimes.export.graph import Graph
from guardian_ros.runtimes.export.int8 import Int8Graph
from guardian_ros.runtimes.export.metadata import describe
from guardian_ros.runtimes.families import family_of
from guardian_ros.runtimes.parity import write_reference
from guardian_ros.runtimes.source import Source

_BYTES_PER_WEIGHT = {"int8": 2.0, "fp16": 2.3, "bf16": 2.3, "fp32": 4.6}  # With a tied head's copy.

_log = logging.getLogger(__name__)


def build_export(source: Source, precision: str, folder: Path) -> None:
    """Export `source`, a checkpoint or a LoRA adapter for one, into the empty `folder`."""
    base, adapter = source, None
    adapter_config = source.fetch(weights=False) / "adapter_config.json"
    if adapter_config.exists():
        base = Source.named(read_json(adapter_config).get("base_model_name_or_path") or "")
        adapter = source.fetch(weights=True)
    # An architecture that cannot be exported is refused before its weights are downloaded.
    export = describe(base.fetch(weights=False), folder, source.title, precision)
    family = family_of(export.config, export.processor)
    weights = Checkpoint(base.fetch(weights=True), family.renames, adapter)
    check_disk("The export", weights.parameters * _BYTES_PER_WEIGHT[precision], folder)
    int8 = precision == "int8"

    @contextmanager
    def graph(name: str) -> Iterator[Graph]:
        with (folder / f"{name}.weights").open("wb") as file:
            g = Int8Graph(file, mix=name == "decoder") if int8 else Graph(file, precision)
            yield g
            g.save(folder / f"{name}.onnx")

    _log.info("Exporting %s in %s. This happens once.", source.name, precision)
    with tqdm(total=family.decoder.layers + 2, desc="Exporting", unit="part", mininterval=1) as bar:
        with graph("vision") as g:
            family.build_vision(g, weights)
        bar.update()
        with graph("decoder") as g:
            build_decoder(g, weights, family.decoder, bar.update)
        table = weights["text.embed_tokens.weight"]
        np.save(folder / EMBEDDINGS, table if precision == "fp32" else table.astype(np.float16))
        first = ChatEncoder(export, family).encode([Turn("user", ("text",))]).ids[:1]
        cache = first_cache(weights, family.decoder, table[first[0]])
        np.savez(folder / FIRST_TOKEN, ids=first, cache=cache)
        del table
        family.save_tables(weights, folder)
        weights.check_merged()
        bar.update()
    if not int8:
        _log.info("Computing reference outputs, to check GPU engines against.")
        write_reference(export)
    digest = hashlib.sha256(repr(dataclasses.replace(export, folder=Path())).encode())
    files = sorted(folder.iterdir())
    for path in files:
        if path.suffix != ".npz":  # What is computed, not copied, differs in its last bits by CPU.
            with path.open("rb") as file:
                while block := file.read(1 << 22):
                    digest.update(block)
    sizes = {path.name: path.stat().st_size for path in files}
    dataclasses.replace(export, digest=digest.hexdigest()[:16], sizes=sizes).save()
