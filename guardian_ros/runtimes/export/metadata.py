"""The parts of a checkpoint that are not tensors: config, chat template and tokenizer."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from guardian_ros.core.errors import SetupError, needing
from guardian_ros.runtimes.export.checkpoint import read_json
from guardian_ros.runtimes.export.folder import TOKENIZER, Export
from guardian_ros.runtimes.families import family_of

_TURN_ENDS = ("<|im_end|>", "<end_of_utterance>")


def describe(source: Path, folder: Path, model: str, precision: str) -> Export:
    """The manifest for an export of the checkpoint `source`. Writes the tokenizer to `folder`."""

    def optional(name: str) -> Mapping[str, Any]:
        return read_json(source / name) if (source / name).exists() else {}

    if not (source / "config.json").exists():
        raise SetupError(
            f"{source} has no config.json, so it is neither a checkpoint nor an export."
        )
    config = read_json(source / "config.json")
    # transformers 5 moved the image processor's settings and the chat template.
    processor = optional("processor_config.json").get("image_processor") or optional(
        "preprocessor_config.json"
    )
    family = family_of(config, processor)
    tokenizer_config = optional("tokenizer_config.json")
    jinja = source / "chat_template.jinja"
    template = (
        family.chat_template
        or (jinja.exists() and jinja.read_text(encoding="utf-8-sig"))
        or optional("chat_template.json").get("chat_template")
        or tokenizer_config.get("chat_template")
    )
    if not template:
        raise SetupError(f"{source} has no chat template. Save the model's processor there too.")
    special = {
        name: token["content"] if isinstance(token, dict) else token
        for name, token in tokenizer_config.items()
        if name.endswith("_token") and isinstance(token, (str, dict))
    }
    tokenizer = _tokenizer(source)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.save(str(folder / TOKENIZER))
    stops = {tokenizer.token_to_id(token) for token in (*_TURN_ENDS, special.get("eos_token", ""))}
    stops.update(np.ravel(optional("generation_config.json").get("eos_token_id", [])).tolist())
    stop_ids = sorted(token for token in stops if token is not None)
    return Export(folder, model, precision, config, processor, template, special, stop_ids)


def _tokenizer(source: Path) -> Tokenizer:
    fast = (source / TOKENIZER).exists()
    if not fast:
        if not (source / "vocab.json").exists():  # InternVL's trainer saves only this older form.
            raise SetupError(f"{source} has no {TOKENIZER}. Save the model's processor there too.")
        with needing("torch"):
            from transformers import Qwen2Tokenizer
    try:
        if fast:
            return Tokenizer.from_file(str(source / TOKENIZER))
        return Qwen2Tokenizer.from_pretrained(source).backend_tokenizer
    except Exception as error:  # The tokenizers library raises a bare Exception.
        raise SetupError(f"The tokenizer in {source} is damaged: {error}") from error
