"""An episode as a model's inputs, and the reply that it is taught to give."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch

from guardian_ros.core.stop import Stop
from guardian_ros.core.verdict import OTHER
from guardian_ros.episodes import Episode
from guardian_ros.judges.categories import NAMES
from guardian_ros.judges.vlm.prompt import as_text, jinja_prompt
from guardian_ros.research.lora.method import SHORT, THINKING, LoraRun
from guardian_ros.runtimes.base import Turn, messages_of
from guardian_ros.runtimes.export.store import cached_export
from guardian_ros.runtimes.feature_cache import kept
from guardian_ros.runtimes.onnx_runtime import OnnxRuntime
from guardian_ros.runtimes.source import Source
from guardian_ros.runtimes.torch_runtime import TorchRuntime

_BEFORE_OUTCOME = "<answer> "


@dataclass(frozen=True)
class Example:
    """One step of training.

    Attributes:
        inputs: The prompt, and all of the reply but its last token.
        outcome: Where in `reply` the token True or False is.
    """

    inputs: Any
    reply: torch.Tensor
    outcome: int


class ExportedTower:
    """The frozen tower as the CPU will serve it: faster than PyTorch, and kept on disk."""

    def __init__(self, source: Source, job: LoraRun) -> None:
        export = cached_export(source, "int8", Path(job.cache))
        self._graphs = OnnxRuntime(export, "cpu", Path(job.cache), job.threads).graphs
        self._folder = Path(job.cache) / "features" / export.digest

    def inputs(self, chat: Sequence[Turn], reply: torch.Tensor, network: Any) -> dict[str, Any]:
        prompt = self._graphs.encoder.encode(chat)
        embeddings = network.get_input_embeddings()(
            torch.cat([torch.from_numpy(prompt.ids), reply])
        )
        for picture in prompt.pictures:
            encode = partial(self._graphs.features, picture, Stop())
            features = kept(self._folder / f"{-picture.key:x}.npy", encode)
            embeddings[picture.first :][: picture.grid.tokens] = torch.from_numpy(features)
        return {"inputs_embeds": embeddings[None]}


def example(
    runtime: TorchRuntime, episode: Episode, *, think: bool, tower: ExportedTower | None = None
) -> Example:
    question = episode.question()
    chat, _ = jinja_prompt(THINKING if think else SHORT, question.kind).chat(question)
    answered = [*chat, Turn("assistant", (_reply_for(episode, think=think),))]
    render = runtime.processor.apply_chat_template
    asked = render(messages_of(chat), add_generation_prompt=True)
    text = render(messages_of(answered))[len(asked) :].rstrip("\n")
    tokens = runtime.processor.tokenizer(text, add_special_tokens=False, return_tensors="pt")
    reply = tokens.input_ids
    outcome = tokens.char_to_token(text.index(_BEFORE_OUTCOME) + len(_BEFORE_OUTCOME))
    if tower:
        return Example(tower.inputs(chat, reply[0, :-1], runtime.network), reply[0], outcome)
    inputs = runtime.inputs(chat)
    tails = {"input_ids": reply, "attention_mask": reply >= 0, "mm_token_type_ids": reply * 0}
    for name in tails.keys() & inputs.keys():
        inputs[name] = torch.cat([inputs[name], tails[name][:, :-1]], dim=1)
    network = runtime.network
    return Example(inputs.to(network.device, dtype=network.dtype), reply[0], outcome)


def _reply_for(episode: Episode, *, think: bool) -> str:
    category = "success" if episode.success else NAMES.get(episode.category, OTHER)
    reply = f"{_BEFORE_OUTCOME}{bool(episode.success)} </answer> <category> {category} </category>"
    return f"<think> {as_text(episode.reasoning)} </think> {reply}" if think else reply
