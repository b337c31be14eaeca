"""A server's reply as tokens."""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from guardian_ros.runtimes.base import Token

_THINKING = re.compile("</?think>")
_EMPTY_THOUGHT = re.compile(r"<think>\s*</think>")


def tokens_of(completion: Any) -> list[Token]:
    """A whole reply. Finished thinking is set apart, and unfinished thinking follows `<think>`."""
    choice = completion.choices[0]
    ended, thought = choice.finish_reason != "length", _thought(choice.message)
    text = choice.message.content or ""
    if thought and not text and ended and "<answer>" in thought:
        text = thought  # The model never closed its thinking, so its answer is in there.
    elif thought:
        text = f"<think>{thought}{'</think>' if text else ''}{text}"
    scored = choice.logprobs.content if choice.logprobs else None
    thought, closed, _ = text.rpartition("</think>")
    tokens, skip = [], len(thought + closed)
    for token in _aligned(text, scored or ()):
        if skip < len(token.text):
            tokens.append(replace(token, text=token.text[max(0, skip) :]))
        skip -= len(token.text)
    return [*tokens, Token("", {}, ended, _THINKING.sub(" ", thought).strip())]


def has_thought(completion: Any) -> bool:
    """Whether the model thought first, openly or in tokens that the server keeps to itself."""
    choice = completion.choices[0]
    text = choice.message.content or ""
    return bool(
        _thought(choice.message).strip()
        or _THINKING.search(_EMPTY_THOUGHT.sub("", text))
        or usage_of(completion).get("thinking")
        or (choice.finish_reason == "length" and not text.strip())
    )


def usage_of(reply: Any) -> dict[str, int]:
    """The tokens that a reply or a chunk says it took, as `Runtime.tokens_used` names them."""
    if not (usage := getattr(reply, "usage", None)):
        return {}

    def count(*path: str) -> int:
        value = functools.reduce(lambda part, name: getattr(part, name, None), path, usage)
        return value if isinstance(value, int) else 0

    read, written = count("prompt_tokens"), count("completion_tokens")
    unseen = max(0, count("total_tokens") - read - written)  # Gemini's thinking is only in here.
    return {
        "counted_requests": 1,
        "input": read,
        "cached": count("prompt_tokens_details", "cached_tokens"),
        "output": written + unseen,
        "thinking": unseen or count("completion_tokens_details", "reasoning_tokens"),
    }


def piece_of(chunk: Any) -> Token:
    """One chunk of a streamed reply. The last may hold only usage, and no choice."""
    if not chunk.choices:
        return Token("", {})
    choice = chunk.choices[0]
    return Token((choice.delta and choice.delta.content) or "", {}, choice.finish_reason == "stop")


def _thought(message: Any) -> str:
    return getattr(message, "reasoning", None) or getattr(message, "reasoning_content", None) or ""


def _aligned(text: str, scored: Iterable[Any]) -> list[Token]:
    """`text`, cut where the scored tokens are: servers score more, or less, than they return."""
    tokens, at = [], 0
    for entry in scored:
        word = (entry.token or "").strip().lstrip("Ġ▁")
        found = text.find(word, at) if word else -1
        if found < 0:
            continue
        alternatives: dict[str, float] = defaultdict(float)
        listed = list(entry.top_logprobs or ())
        if all(other.token != entry.token for other in listed):
            listed.append(entry)
        for other in listed:
            if other.logprob is not None and not math.isnan(other.logprob):
                alternatives[other.token] += math.exp(min(other.logprob, 0))
        tokens += [Token(text[at:found], {}), Token(word, alternatives)]
        at = found + len(word)
    return [*tokens, Token(text[at:], {})]
