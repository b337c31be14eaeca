"""An export's two graphs, and the caches that keep work from being done twice."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from guardian_ros.core.errors import Undecided
from guardian_ros.core.question import MAX_VIEWS
from guardian_ros.core.stop import Stop
from guardian_ros.core.verdict import Fault
from guardian_ros.runtimes.chat import ChatEncoder, Picture, Tokens
from guardian_ros.runtimes.export.checkpoint import Floats
from guardian_ros.runtimes.export.folder import EMBEDDINGS, FIRST_TOKEN, Export
from guardian_ros.runtimes.export.graph import rotary
from guardian_ros.runtimes.families import family_of
from guardian_ros.runtimes.session import Session

MAX_CONTEXT: Final = 8192
"""Tokens in a prompt and its reply. Eight views of Qwen3-VL take 4,800."""
CHUNK: Final = 512
"""Tokens in one run of the decoder."""

_KEPT_PICTURES = 2 * MAX_VIEWS
_KEPT_PROMPTS = 3
_MASKED = -1e4  # Enough to zero a softmax, and within FP16's range.


@dataclass(frozen=True, eq=False)
class _Past:
    """The KV cache after reading `keys`, with their prompt's length and the logits after it."""

    keys: NDArray[np.int64]
    tensors: Mapping[str, Any]
    first_logits: tuple[int, Floats] | None = None
    states: Floats | None = None

    def shared(self, keys: NDArray[np.int64]) -> int:
        """How many tokens `keys` begins with that this has read."""
        both = min(len(keys), len(self.keys))
        return int(np.append(keys[:both] == self.keys[:both], False).argmin())


class OnnxModel:
    """Gives the logits after a prompt, computing only what earlier prompts have not.

    Attributes:
        spent_s: Seconds spent so far in `preprocess`, `vision` and `decoder`.
        keep_states: Whether inner layers' outputs are kept for `states`. Set it before any prompt.
    """

    def __init__(self, export: Export, open_session: Callable[[Path], Session]) -> None:
        self.export = export
        self._family = family_of(export.config, export.processor)
        self.encoder = ChatEncoder(export, self._family)
        self._vision = open_session(export.folder / "vision.onnx")
        self._decoder = open_session(export.folder / "decoder.onnx")
        self._embeddings = np.load(export.folder / EMBEDDINGS, mmap_mode="r")
        with np.load(export.folder / FIRST_TOKEN) as first:
            cache = first["cache"].astype(self._decoder.dtype_of("past_0"))
            self._first = _Past(first["ids"], {f"past_{n}": slot for n, slot in enumerate(cache)})
        self.keep_states = False
        self._pasts: list[_Past] = []  # The most recent last.
        self._features: LRUCache[int, Floats] = LRUCache(_KEPT_PICTURES)
        self.spent_s = dict.fromkeys(("preprocess", "vision", "decoder"), 0.0)

    def logits(self, prompt: Tokens, stop: Stop) -> Floats:
        """The logits of the token that follows `prompt`, shape (vocabulary,)."""
        keys, shape = prompt.keys(), self._family.decoder
        if len(keys) > MAX_CONTEXT:
            raise Undecided(
                Fault.BAD_REQUEST, f"The prompt has {len(keys)} tokens; the limit is {MAX_CONTEXT}."
            )
        past = max([self._first, *reversed(self._pasts)], key=lambda past: past.shared(keys))
        if past.first_logits and past.first_logits[0] == past.shared(keys) == len(keys):
            return past.first_logits[1]
        done = min(past.shared(keys), len(keys) - 1)
        angles = self._family.angles(len(keys), [(p.first, p.grid) for p in prompt.pictures])
        while True:
            end = min(done + CHUNK, len(keys))
            embeddings, *extras = np.split(
                self._embed(prompt, done, end, stop), 1 + shape.extras, 1
            )
            ahead = np.arange(end) > np.arange(done, end)[:, None]
            inputs = {
                "embeddings": embeddings,
                **{f"extra_{n}": extra for n, extra in enumerate(extras)},
                **rotary(angles[done:end]),
                "keep": np.r_[:done, len(past.keys) : len(past.keys) + end - done].astype(np.int32),
                "mask": ahead * np.float32(_MASKED),
                **past.tensors,
            }
            with self._timing("decoder"):
                outputs = self._decoder.run(inputs, stop)
            logits, states = outputs["logits"][0], None
            if self.keep_states:
                states = np.stack([outputs[f"state_{tap}"] for tap in range(len(shape.tapped))])
                if past.states is not None:
                    states = np.hstack([past.states[:, : done - 1], states])
            tensors = {name: outputs[name.replace("past", "present")] for name in past.tensors}
            # A reply's tokens leave its prompt's logits, so that asking again gives the same.
            replying = done == len(past.keys) == end - 1
            first = past.first_logits if replying else (end, logits)
            past = _Past(keys[:end], tensors, first, states)
            others = [old for old in self._pasts if old.shared(past.keys) < len(old.keys)]
            self._pasts = [*others, past][-_KEPT_PROMPTS:]
            if end == len(keys):
                return logits
            done = end

    def states(self, prompt: Tokens, stop: Stop) -> Floats:
        """Three inner layers' outputs (3, tokens, hidden), for every token but the first.

        After `logits` of this prompt, or of one that goes on from it, this computes nothing.
        """
        keys = prompt.keys()
        if all(past.shared(keys) < len(keys) for past in self._pasts):
            self.logits(prompt, stop)
        states = max(self._pasts, key=lambda past: past.shared(keys)).states
        assert states is not None, "keep_states is not set"
        return states[:, : len(keys) - 1]

    def features(self, picture: Picture, stop: Stop) -> Floats:
        if picture.key not in self._features:
            with self._timing("preprocess"):
                inputs = self._family.vision_inputs(picture.pixels, self.export.folder)
            with self._timing("vision"):
                self._features[picture.key] = self._vision.run(inputs, stop)["features"]
        return self._features[picture.key]

    def forget(self) -> None:
        """Empty the caches."""
        self._pasts, self._features = [], LRUCache(_KEPT_PICTURES)

    def _embed(self, prompt: Tokens, begin: int, end: int, stop: Stop) -> Floats:
        shape = self._family.decoder
        rows = np.zeros((end - begin, (1 + shape.extras) * shape.hidden), np.float32)
        rows[:, : shape.hidden] = self._embeddings[prompt.ids[begin:end]]
        for picture in prompt.pictures:
            first, last = max(begin, picture.first), min(end, picture.first + picture.grid.tokens)
            if first < last:
                features = self.features(picture, stop)[first - picture.first :]
                rows[first - begin : last - begin] = features[: last - first]
        return rows

    @contextmanager
    def _timing(self, stage: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.spent_s[stage] += time.perf_counter() - began
