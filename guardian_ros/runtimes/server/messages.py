"""A chat as the protocol's messages."""

import base64
import io
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from PIL import Image

from guardian_ros.core.pixels import Pixels
from guardian_ros.runtimes.base import Turn

_MAX_SIDE = 1024  # Larger frames only cost tokens.


def wire_messages(chat: Sequence[Turn], *, uneven: bool = False) -> list[dict[str, Any]]:
    """With `uneven`, every second image loses a column of pixels.

    Ollama merges neighbouring Qwen-VL images of one size into one frame of a video.
    """
    trims = itertools.cycle((0, int(uneven)))
    return [{"role": turn.role, "content": _content(turn, trims)} for turn in chat]


def _content(turn: Turn, trims: Iterator[int]) -> str | list[dict[str, Any]]:
    if len(turn.parts) == 1 and isinstance(turn.parts[0], str):
        return turn.parts[0]
    content: list[dict[str, Any]] = []
    for part in turn.parts:
        if isinstance(part, str):
            content.append({"type": "text", "text": part})
            continue
        if content and content[-1]["type"] == "image_url":
            # llama.cpp merges them too, but only if they touch.
            content.append({"type": "text", "text": "\n"})
        content.append({"type": "image_url", "image_url": {"url": _data_url(part, next(trims))}})
    return content


def _data_url(pixels: Pixels, trim: int) -> str:
    image, file = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((_MAX_SIDE, _MAX_SIDE))
    image = image.crop((0, 0, max(1, image.width - trim), image.height))
    image.save(file, "JPEG", quality=95, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
