"""The request fields that one server takes, learned from what it refuses and how it replies.

The first request holds only what TensorRT Edge-LLM, vLLM, llama.cpp and Ollama all take.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Final

from guardian_ros.runtimes.base import ALTERNATIVES

THINKING_TOKENS: Final = 4096
"""The room that a model gets for thinking, where that cannot be turned off."""

_ASKS_FOR_THOUGHT: Final = 1024  # A prompt with such a budget wants the model to think.
_LEAST_ROOM: Final = 256

# What is sent to a model that thinks, in the order tried. The first two turn thinking off.
_HUSHES: Final[tuple[Mapping[str, Any], ...]] = (
    {"reasoning_effort": "none"},
    {"chat_template_kwargs": {"enable_thinking": False}},
    {"reasoning_effort": "minimal"},
    {"reasoning_effort": "low"},
    {},
)
_OFF: Final = 2
_ABOUT_THINKING: Final = re.compile(r"reasoning|think|chat_template_kwargs|extra_body")
_TOO_LONG: Final = re.compile(r"too (large|long)|context (length|size)|at most|exceed", re.I)
_OPTIONAL: Final = re.compile(
    r"\b(top_logprobs|logprobs?|temperature|stream_options|stream|max_tokens)\b", re.I
)
_GOES_WITH: Final = {
    "logprob": {"logprobs", "top_logprobs"},
    "logprobs": {"logprobs", "top_logprobs"},
    "top_logprobs": {"logprobs", "top_logprobs"},
    "stream": {"stream", "stream_options"},
}
_FEW_ALTERNATIVES: Final = 5


@dataclass(frozen=True)
class Dialect:
    """Each lesson gives a new one, or None if there is nothing left to try.

    Attributes:
        extra: The user's fields, which have the last word. None leaves a field out.
        refused: The optional fields that the server does not take.
        hush: The index in `_HUSHES`; None until the model is seen to think.
        room: The tokens that are added to a budget for thinking.
    """

    extra: Mapping[str, Any] = field(default_factory=dict)
    refused: frozenset[str] = frozenset()
    alternatives: int = ALTERNATIVES
    hush: int | None = None
    room: int = THINKING_TOKENS

    def fields(self, max_tokens: int, *, stream: bool) -> dict[str, Any]:
        """A request's fields, but for the model and the messages."""
        renamed = "max_tokens" in self.refused or "max_completion_tokens" in self.extra
        room = self.room if self._leaves_room(max_tokens) else 0
        fields = {
            "max_completion_tokens" if renamed else "max_tokens": max_tokens + room,
            "temperature": 0,
            **self._hushing(max_tokens),
        }
        if not stream:
            fields |= {"logprobs": True, "top_logprobs": self.alternatives}
        elif not room:  # Thinking can be told from the answer only in a whole reply.
            fields |= {"stream": True, "stream_options": {"include_usage": True}}
        taken = {name: value for name, value in fields.items() if name not in self.refused}
        taken |= self.extra
        if not taken.get("logprobs"):
            taken.pop("top_logprobs", None)
        return {name: value for name, value in taken.items() if value is not None}

    def after_refusal(self, words: str, max_tokens: int, *, stream: bool) -> "Dialect | None":
        """What to try when the server refused `fields(max_tokens, stream=stream)` with `words`."""
        if _TOO_LONG.search(words) and "token" in words:
            shrinks = self._leaves_room(max_tokens) and self.room > _LEAST_ROOM
            return replace(self, room=self.room // 2) if shrinks else None
        ours = self.fields(max_tokens, stream=stream).keys() - self.extra.keys()
        # The first that it names: some servers go on to quote the whole request.
        for name in map(str.lower, _OPTIONAL.findall(words)):
            if name == "top_logprobs" and name in ours and self.alternatives > _FEW_ALTERNATIVES:
                return replace(self, alternatives=_FEW_ALTERNATIVES)
            if dropped := ours & _GOES_WITH.get(name, {name}):
                return replace(self, refused=self.refused | dropped)
        # Servers refuse these in many wordings, some of which name no field.
        if self.hush is not None and self._hushing(max_tokens):
            return replace(self, hush=self.hush + 1)
        return None

    def after_thinking(self, max_tokens: int) -> "Dialect | None":
        """What to send next, now that the model has thought in a reply with this budget."""
        if self.hush is None:
            chosen = any(_ABOUT_THINKING.search(name) for name in self.extra)
            return replace(self, hush=len(_HUSHES) - 1 if chosen else 0)
        return None if self._leaves_room(max_tokens) else replace(self, hush=self.hush + 1)

    def __str__(self) -> str:
        """What was learned, in sentences."""
        learned = [f"It refuses {', '.join(sorted(self.refused))}."] if self.refused else []
        if self.hush is not None:
            thinks = f"The model thinks first, and has {self.room} tokens for it."
            learned.append("Thinking is turned off." if self.hush < _OFF else thinks)
        return " ".join(learned)

    def _hushing(self, max_tokens: int) -> Mapping[str, Any]:
        return {} if self.hush is None or max_tokens >= _ASKS_FOR_THOUGHT else _HUSHES[self.hush]

    def _leaves_room(self, max_tokens: int) -> bool:
        return self.hush is not None and (self.hush >= _OFF or max_tokens >= _ASKS_FOR_THOUGHT)
