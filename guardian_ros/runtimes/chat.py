"""From a chat to tokens, through the checkpoint's own template, without `transformers`."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from jinja2.sandbox import ImmutableSandboxedEnvironment
from numpy.typing import NDArray
from tokenizers import Tokenizer

from guardian_ros.core.errors import Undecided
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.verdict import Fault
from guardian_ros.runtimes.base import Turn, images_of, messages_of
from guardian_ros.runtimes.export.folder import TOKENIZER, Export
from guardian_ros.runtimes.families.base import Family, Grid


@dataclass(frozen=True, eq=False)
class Picture:
    """An image in a prompt. `key` is a negative digest of its pixels, so no token has it."""

    pixels: Pixels
    key: int
    grid: Grid
    first: int


@dataclass(frozen=True, eq=False)
class Tokens:
    """A prompt's token ids, and its images."""

    ids: NDArray[np.int64]
    pictures: tuple[Picture, ...]

    def keys(self) -> NDArray[np.int64]:
        """`ids`, with each image's key for its tokens: equal keys mean an equal KV cache."""
        keys = self.ids.copy()
        for picture in self.pictures:
            keys[picture.first : picture.first + picture.grid.tokens] = picture.key
        return keys

    def before_picture(self, n: int) -> "Tokens":
        """Everything before the image of index `n`, or the whole prompt if it has no such image."""
        if n >= len(self.pictures):
            return self
        return Tokens(self.ids[: self.pictures[n].first], self.pictures[:n])

    def then(self, token: int) -> "Tokens":
        return replace(self, ids=np.append(self.ids, token))


class ChatEncoder:
    def __init__(self, export: Export, family: Family) -> None:
        self._family = family
        self._tokenizer = Tokenizer.from_file(str(export.folder / TOKENIZER))
        self._image_id = self._tokenizer.token_to_id(family.image_token)
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        self._template = environment.from_string(export.chat_template, dict(export.special_tokens))

    def encode(self, chat: Sequence[Turn]) -> Tokens:
        images = images_of(chat)
        grids = [self._family.grid(image.shape[0], image.shape[1]) for image in images]
        rendered = self._template.render(messages=messages_of(chat), add_generation_prompt=True)
        text, *rest = rendered.split(self._family.placeholder)
        if len(rest) != len(images):
            raise Undecided(
                Fault.BAD_REQUEST,
                f"The prompt has {len(rest)} places for {len(images)} images. A template shows an "
                f"image with {{{{ view.start }}}}, and must not hold {self._family.placeholder}.",
            )
        for grid, after in zip(grids, rest, strict=True):
            text += self._family.expand(grid) + after
        ids = np.array(self._tokenizer.encode(text, add_special_tokens=False).ids, np.int64)
        places, pictures = np.flatnonzero(ids == self._image_id), []
        for image, grid in zip(images, grids, strict=True):
            pictures.append(Picture(image, _key(image), grid, int(places[0])))
            places = places[grid.tokens :]
        return Tokens(ids, tuple(pictures))

    def decode(self, ids: Sequence[int]) -> str:
        return self._tokenizer.decode(list(ids), skip_special_tokens=False)


def _key(image: Pixels) -> int:
    digest = hashlib.sha256(repr(image.shape).encode())
    digest.update(np.ascontiguousarray(image).data)
    return -1 - (int.from_bytes(digest.digest()[:8], "big") >> 1)
