"""Checks that a server's model sees every image, in order. Some drop or merge them silently."""

import re

import numpy as np

from guardian_ros.core.errors import SetupError, Undecided
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.stop import Stop
from guardian_ros.runtimes.base import Runtime, Token, Turn, reply_of, text_of
from guardian_ros.runtimes.server.dialect import THINKING_TOKENS
from guardian_ros.runtimes.server.failure import Refusal, ServerFailure

_COLOURS = {
    "red": (220, 20, 20),
    "blue": (20, 40, 220),
    "green": (20, 170, 40),
    "yellow": (245, 225, 20),
}
_SIDE = 256
_MAX_TOKENS = 512
_OLLAMA_IMAGE_TOKENS = 1024  # The least that it gives a Qwen-VL image.

_CURES = {
    "vllm": "Start vLLM with --limit-mm-per-prompt '{{\"image\": {n}}}' --interleave-mm-strings.",
    "llamacpp": "Start llama-server with the model's --mmproj file and a context for {n} images.",
    "tensorrt-edgellm": "Build the engine with an input length that holds {n} images.",
    "library": "Set OLLAMA_CONTEXT_LENGTH to {context}: Ollama drops images that do not fit.",
}
_ANY_CURE = "Check that it serves a vision model, and allows {n} images in one prompt."


def probe(runtime: Runtime, images: int, owner: str, stop: Stop) -> bool:
    """Show `images` plain colours in one prompt, and ask for them back.

    Returns:
        Whether the server gives log-probabilities.

    Raises:
        SetupError: The reply shows that an image was lost or moved.
    """
    shown = [list(_COLOURS)[(n + n // len(_COLOURS)) % len(_COLOURS)] for n in range(images)]
    parts: list[str | Pixels] = []
    for n, colour in enumerate(shown, 1):
        parts += [f"\nImage {n}:", np.full((_SIDE, _SIDE, 3), _COLOURS[colour], np.uint8)]
    parts.append(f"\nName the colour of each of the {images} images, in order, one word for each.")
    cure = _CURES.get(owner, _ANY_CURE).format(
        n=images, context=images * _OLLAMA_IMAGE_TOKENS + 2 * THINKING_TOKENS
    )
    try:
        while True:
            tokens = reply_of(runtime, [Turn("user", tuple(parts))], _MAX_TOKENS, stop)
            if tokens[-1].ends or _named(tokens)[:images] == shown:
                break
            if not runtime.allow_for_thinking(_MAX_TOKENS):
                break
    except Undecided as error:
        if isinstance(error, ServerFailure) and error.cure:
            raise SetupError(str(error)) from error
        if isinstance(error, Refusal) and error.busy:
            raise SetupError(
                f"{error} It is busy, or the key is over its rate limit or quota. Start again "
                "later, raise the limit, or raise timeout_s to wait longer."
            ) from error
        raise SetupError(
            f"The server failed a test with {images} images. {error} {cure}"
        ) from error
    if _named(tokens)[:images] != shown:
        raise SetupError(
            f"The server may not see every image in order: shown {', '.join(shown)}, it said "
            f"{text_of(tokens).strip()[:200]!r}. {cure} A small or fine-tuned model may be "
            "unable to list colours; then set check_server to false."
        )
    return any(token.alternatives for token in tokens)


def _named(tokens: list[Token]) -> list[str]:
    return re.findall(rf"\b({'|'.join(_COLOURS)})\b", text_of(tokens).lower())
