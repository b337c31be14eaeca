"""I-FailSense: three small heads read the model's inner layers, and vote with its own answer.

After Grislain, Rahimi, Sigaud and Chetouani, arXiv 2509.16072. The heads take a few million
operations, so they run in NumPy on the states that the answer's own forward pass left.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Final

import numpy as np

from guardian_ros.core.errors import InputError
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop
from guardian_ros.judges.base import Judge
from guardian_ros.judges.load import load_vlm
from guardian_ros.judges.manifest import Manifest
from guardian_ros.judges.vlm.answer import Answer
from guardian_ros.judges.vlm.finetuned import as_taught
from guardian_ros.runtimes.arrays import load_arrays
from guardian_ros.runtimes.base import Turn
from guardian_ros.runtimes.export.checkpoint import Floats
from guardian_ros.runtimes.load import load_runtime
from guardian_ros.runtimes.onnx_runtime import OnnxRuntime

WEIGHTS: Final = "heads.safetensors"
QUERIES: Final = 4
BLOCKS: Final = 2
EPSILON: Final = 1e-5
_MODEL_VOTES: Final = 2


def load(taught: Manifest, settings: Settings) -> Judge:
    settings = as_taught(taught, settings)
    runtime = stateful_runtime(settings)
    weights = load_arrays(taught.folder / WEIGHTS)

    def vote(chat: Sequence[Turn], answer: Answer, stop: Stop) -> Answer:
        states = states_of(runtime, chat, stop)
        heads = [head_probability(weights, n, layer) for n, layer in enumerate(states)]
        p = weighted_vote(
            heads, float(answer.success) if answer.p_success is None else answer.p_success
        )
        if (p > 0.5) is answer.success:
            return replace(answer, p_success=p)
        return Answer(p > 0.5, p, answer.tagged)  # Its category and reasoning were for the other.

    judge = load_vlm(settings, runtime, vote)
    judge.name += ", with I-FailSense heads"
    return judge


def stateful_runtime(settings: Settings) -> OnnxRuntime:
    if settings.runtime in ("server", "torch") or settings.server_url:
        raise InputError(
            "I-FailSense reads inner layers, so runtime must be cpu, cuda or tensorrt."
        )
    runtime = load_runtime(settings)
    assert isinstance(runtime, OnnxRuntime)
    runtime.graphs.keep_states = True
    return runtime


def states_of(runtime: OnnxRuntime, chat: Sequence[Turn], stop: Stop) -> Floats:
    """The heads' input, shape (3, tokens, hidden), with each token scaled to unit RMS."""
    states = runtime.graphs.states(runtime.graphs.encoder.encode(chat), stop)
    return states / np.sqrt(np.mean(states**2, axis=-1, keepdims=True) + EPSILON)


def weighted_vote(heads: Sequence[float], model: float) -> float:
    """The median, with the model counted twice: over 0.5 exactly when most votes say success."""
    return float(np.median([*heads, *[model] * _MODEL_VOTES]))


def head_probability(weights: Mapping[str, Any], n: int, states: Floats) -> float:
    """P(success) by head `n`. It mirrors `guardian_ros.research.failsense.head.Head`."""
    w = {name.removeprefix(f"{n}."): value for name, value in weights.items()}

    def linear(x: Floats, name: str) -> Floats:
        return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]

    def pooled(scores: Floats, values: Floats) -> Floats:
        """Scores (tokens, groups) weigh the matching groups of values (tokens, width)."""
        shares = np.exp(scores - scores.max(axis=0))
        grouped = values.reshape(*scores.shape, -1)
        return np.einsum("tg,tgc->gc", shares / shares.sum(axis=0), grouped).ravel()

    tokens = linear((states - w["mean"]) / w["spread"], "project")
    by_score = pooled(linear(np.tanh(linear(tokens, "score.0")), "score.2"), tokens)
    by_attention = pooled(linear(tokens, "queries"), linear(tokens, "values"))
    share = 1 / (1 + np.exp(-w["mix"]))
    x = share * by_score + (1 - share) * by_attention
    for block in (f"blocks.{b}" for b in range(BLOCKS)):
        y = linear(x, f"{block}.0") - w[f"{block}.1.running_mean"]
        y *= w[f"{block}.1.weight"] / np.sqrt(w[f"{block}.1.running_var"] + EPSILON)
        x = x + linear(np.maximum(y + w[f"{block}.1.bias"], 0), f"{block}.4")
    return float(0.5 + 0.5 * np.tanh(np.float64(linear(x, "out")[0]) / 2))
