"""Any image-text model that `transformers` loads. Slower than the exports, and far more general."""

import inspect
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from guardian_ros.core.errors import InputError, SetupError
from guardian_ros.core.stop import Stop
from guardian_ros.runtimes.base import Runtime, Token, Turn, images_of, messages_of
from guardian_ros.runtimes.greedy import Logits, decode_greedily
from guardian_ros.runtimes.source import Source

_DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
# One tile an image, as in the exports, for the processors that would split it.
_ONE_TILE = ("do_image_splitting", "crop_to_patches")


def has_cuda() -> bool:
    return bool(torch.cuda.is_available())


class TorchRuntime(Runtime):
    """Runs on CUDA if PyTorch has it. It prefills nothing, and never runs a checkpoint's code."""

    def __init__(self, source: Source, precision: str = "auto", threads: int = 0) -> None:
        device = "cuda" if has_cuda() else "cpu"
        if precision == "auto":
            precision = "bf16" if device == "cuda" else "fp32"
        if precision not in _DTYPES:
            raise InputError(
                f"Runtime torch takes precision {', '.join(_DTYPES)}, not {precision}."
            )
        if threads:
            torch.set_num_threads(threads)
        folder = source.fetch(weights=True)
        try:
            self.processor = _processor(folder)
            self.network, report = transformers.AutoModelForImageTextToText.from_pretrained(
                folder,
                dtype=_DTYPES[precision],
                device_map=device,
                trust_remote_code=False,
                output_loading_info=True,
            )
        except Exception as error:  # transformers raises many kinds.
            raise SetupError(
                f"transformers cannot load {source.name}: {error} A checkpoint in InternVL's "
                "remote-code layout runs on cpu, cuda or tensorrt."
            ) from error
        if missing := sorted(report["missing_keys"]):
            raise SetupError(
                f"{source.name} lacks {missing[0]} and {len(missing) - 1} more weights, so it "
                "would run with a part uninitialised. Download it again, or merge its LoRA."
            )
        self.model = source.title
        self.engine = f"torch {device} {precision}"
        self.fingerprint = f"{source.identity()} on {self.engine}"
        self._stop = Stop()
        for module in self.network.modules():
            if isinstance(module, torch.nn.ModuleList):
                for layer in module:
                    layer.register_forward_pre_hook(lambda *_: self._stop.check())

    def generate(
        self, chat: Sequence[Turn], max_tokens: int, stop: Stop, *, stream: bool = False
    ) -> Generator[Token, None, None]:
        self._stop = stop
        processor, model = self.processor, self.network
        inputs = self.inputs(chat).to(model.device, dtype=model.dtype)
        # transformers is renaming this argument.
        arguments = inspect.signature(model.forward).parameters
        key = "cache" if "cache" in arguments else "past_key_values"
        carried: dict[str, Any] = {}

        def run(**given: Any) -> Logits:
            with torch.inference_mode():
                output = model(**given, **carried, use_cache=True, logits_to_keep=1)
            carried[key] = getattr(output, key)
            return output.logits[0, -1].float().cpu().numpy()

        stop_ids = {
            *np.ravel(model.generation_config.eos_token_id),
            processor.tokenizer.eos_token_id,
        }
        yield from decode_greedily(
            run(**inputs),
            lambda token: run(input_ids=torch.tensor([[token]], device=model.device)),
            processor.tokenizer.decode,
            stop_ids,
            max_tokens,
        )

    def inputs(self, chat: Sequence[Turn]) -> Any:
        """What the checkpoint's processor makes of `chat`."""
        processor = self.processor
        text = processor.apply_chat_template(messages_of(chat), add_generation_prompt=True)
        images = [Image.fromarray(image) for image in images_of(chat)]
        tiles = {name: False for name in _ONE_TILE if hasattr(processor.image_processor, name)}
        bos = processor.tokenizer.bos_token
        return processor(
            text=[text],
            images=[images] if images else None,
            add_special_tokens=not (bos and text.startswith(bos)),
            return_tensors="pt",
            **tiles,
        )

    def close(self) -> None:
        vars(self).pop("network", None)


def _processor(folder: Path) -> Any:
    """The checkpoint's processor without its video part, which alone needs torchvision."""
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    # SmolVLM's own also insists on num2words, for video. For images, Idefics3's is the same.
    smolvlm = config.model_type == "smolvlm"
    whole = (
        transformers.Idefics3Processor if smolvlm else transformers.PROCESSOR_MAPPING[type(config)]
    )
    parts = whole.get_attributes()
    parts = parts[:-1] if parts[-1] == "video_processor" else parts
    stills = type(whole.__name__, (whole,), {"get_attributes": classmethod(lambda _: list(parts))})
    return stills.from_pretrained(folder, trust_remote_code=False)  # type: ignore[attr-defined]
