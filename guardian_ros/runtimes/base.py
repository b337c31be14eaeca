"""The one interface to a vision-language model, local or remote."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Final, Literal

from guardian_ros.core.pixels import Pixels
from guardian_ros.core.stop import Stop

ALTERNATIVES: Final = 20
"""How many of the likeliest tokens come with each generated one. Most servers allow 20."""


@dataclass(frozen=True, eq=False)
class Turn:
    """One message of a chat: text and images, in order."""

    role: Literal["system", "user", "assistant"]
    parts: tuple[str | Pixels, ...]


@dataclass(frozen=True)
class Token:
    """A piece of a reply.

    Attributes:
        alternatives: The probability of the likeliest tokens at this place, by their text. Empty
            when the runtime gives none.
        ends: Whether the model ended its reply here. A reply with no such token was cut short.
        thought: What a served model thought first. It comes with the last token.
    """

    text: str
    alternatives: Mapping[str, float]
    ends: bool = False
    thought: str = ""


Enough = Callable[[Sequence[Token]], object]
"""Says whether the tokens so far hold all that is wanted of a reply."""


class Runtime(ABC):
    """Generates greedily from a chat.

    Attributes:
        model: The model's name.
        engine: What really runs it, such as `cpu int8`, with any fallback that led there.
        fingerprint: Differs whenever the replies might.
        remote: Whether a server does the work. Only then may threads share the runtime.
        checked: What was verified at start-up, in words.
        warnings: What a user should be told once, at start-up.
        fallbacks: Why `auto` could not use each faster runtime.
        spent_s: Seconds spent so far in each stage of the work, where the runtime can tell.
    """

    model: str
    engine: str
    fingerprint: str
    remote: bool = False
    checked: str = ""
    warnings: tuple[str, ...] = ()
    fallbacks: tuple[str, ...] = ()
    spent_s: Mapping[str, float] = MappingProxyType({})

    def prefill(self, chat: Sequence[Turn], images: int, stop: Stop) -> None:  # noqa: B027
        """Read `chat` as far as its first `images` images go, so that `generate` can skip that.

        The later images are placeholders, and are not looked at.
        """

    @abstractmethod
    def generate(
        self, chat: Sequence[Turn], max_tokens: int, stop: Stop, *, stream: bool = False
    ) -> Generator[Token, None, None]:
        """Yield the reply to `chat`. Without `stream`, its tokens may all come at the end.

        Raises:
            Undecided: The model or the server failed, or `stop` was set.
        """

    def count_tokens(self, chat: Sequence[Turn], images: int) -> tuple[int, int] | None:
        """The tokens in `chat`, and how many of them `prefill` reads. None if it cannot tell."""
        return None

    def allow_for_thinking(self, max_tokens: int) -> bool:
        """Hear that a reply with this budget ran out before its answer, as thinking makes it do.

        Returns:
            Whether the next will be asked for in another way, so that asking again may help.
        """
        return False

    def tokens_used(self) -> Mapping[str, int]:
        """What a server has counted so far; empty for a local model.

        The keys are `requests`, `counted_requests` (those whose reply had counts), `input`,
        `cached` (a part of `input`), `output` and `thinking` (a part of `output`).
        """
        return {}

    def aside(self) -> "Runtime":
        """The same model, for work that must not push this one's prompts out of its caches."""
        return self

    def close(self) -> None:  # noqa: B027
        """Free the model or the connection."""


def reply_of(
    runtime: Runtime, chat: Sequence[Turn], budget: int, stop: Stop, enough: Enough | None = None
) -> list[Token]:
    """`generate`, gathered. Only a local model stops at `enough`: a server has sent it all."""
    tokens: list[Token] = []
    for token in runtime.generate(chat, budget, stop):
        tokens.append(token)
        if enough and not runtime.remote and enough(tokens):
            break
    return tokens


def text_of(tokens: Sequence[Token]) -> str:
    return "".join(token.text for token in tokens)


def images_of(chat: Sequence[Turn]) -> list[Pixels]:
    """The chat's images, in order."""
    return [part for turn in chat for part in turn.parts if not isinstance(part, str)]


def messages_of(chat: Sequence[Turn]) -> list[dict[str, Any]]:
    """The chat as a checkpoint's chat template takes it."""
    return [
        {
            "role": turn.role,
            "content": [
                {"type": "text", "text": part} if isinstance(part, str) else {"type": "image"}
                for part in turn.parts
            ],
        }
        for turn in chat
    ]
