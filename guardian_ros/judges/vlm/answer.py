"""Reading a model's reply, strictly: what is not plainly one answer is no answer."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from guardian_ros.core.errors import Undecided
from guardian_ros.core.verdict import Fault
from guardian_ros.judges.categories import category_named
from guardian_ros.runtimes.base import Token, text_of

_WORDS = {"yes": True, "true": True, "no": False, "false": False}
_MORE_ROOM = "(if it thinks first, use prompt guardian-thinking, or a larger max_tokens)"
_FLAGS = re.IGNORECASE | re.DOTALL
_ANSWER = re.compile(r"<answer>\s*(.*?)\s*</answer>", _FLAGS)
_CATEGORY = re.compile(r"<category>\s*([^:]*?)\s*(?::\s*(.*?)\s*)?</category>", _FLAGS)
# "Yes", "**No**" and "No, it fell" are answers. "No problem", "Yes/no" and "Nothing" are not.
_LEADING = re.compile(
    r"[\s*\"'`]*(yes|no|true|false)[*\"'`]*(?: *$| *[.,:;!\n]| *[—\u2013]| -)", _FLAGS
)
_SENTENCE_END = re.compile(r"\w[^\w.!\n]*[.!\n]")
# "..., so the answer is False." takes an answer back. "There is no gap" and "not true" do not.
_LATER = re.compile(r"(?<!not )(?<!n't )\b(yes|no|true|false)[*\"'`]*\s*(?:[.,;!\n]|\Z)", _FLAGS)
_HEDGE = re.compile(r"\b(?:but|however|although|except)\b", _FLAGS)
_THOUGHT = re.compile(r".*</think>", _FLAGS)
_THINK_TAG = re.compile(r"</?think>", _FLAGS)


@dataclass(frozen=True)
class Answer:
    """What a reply says.

    Attributes:
        tagged: Whether it is in Guardian's format, which has its own place for the category.
        category: Empty unless a tagged failure.
    """

    success: bool
    p_success: float | None
    tagged: bool
    category: str = ""
    reasoning: str = ""


def read_answer(tokens: Sequence[Token]) -> Answer:
    """The answer in `<think>...</think> <answer>...</answer> <category>...</category>`, or in a
    reply that begins with yes, no, true or false. Words inside the reasoning never count.

    Raises:
        Undecided: There is no answer, or more than one.
    """
    if apart := "".join(token.thought for token in tokens):
        tokens = [Token(f"<think>{apart}</think>", {}), *tokens]
    text = text_of(tokens)
    ended = any(token.ends for token in tokens)
    thought = _THOUGHT.match(text)
    begin = thought.end() if thought else 0
    if _THINK_TAG.search(text, begin):
        raise _invalid(f"stopped in the middle of its reasoning {_MORE_ROOM}", text)
    tags = list(_ANSWER.finditer(text, begin))
    tagged = "<answer>" in text[begin:].lower()
    found = (tags[0] if tags else None) if tagged else _LEADING.match(text, begin)
    if not found or found[1].lower() not in _WORDS:
        cut = f"was cut off before an answer {_MORE_ROOM}"
        raise _invalid("gave no yes or no" if ended else cut, text)
    success = _WORDS[found[1].lower()]
    if any(_WORDS.get(tag[1].lower()) is not success for tag in tags):
        raise _invalid("gave two different answers", text)
    p_success = _probability(_token_at(tokens, found.start(1)).alternatives, success)
    if not tagged:
        rest = text[found.end() :]
        # A reply that was cut off after "there is no" has not said "no".
        later = _LATER.findall(rest if ended else f"{rest} cut")
        if any(_WORDS[word.lower()] is not success for word in later):
            raise _invalid("gave two different answers", text)
        if success and _HEDGE.search(rest):
            raise _invalid("took back part of its yes", text)
        reasoning = tidy(text[:begin]) or (tidy(rest) if ended else "")
        return Answer(success, p_success, False, reasoning=reasoning)
    label = _CATEGORY.search(text, found.end())
    if label and label[1] and (label[1].lower() == "success") is not success:
        raise _invalid("gave a category that contradicts its answer", text)
    category = "" if success else category_named(label[1] if label else "")
    reasoning = tidy(text[: found.start()]) or tidy((label and label[2]) or "")
    return Answer(success, p_success, True, category, reasoning)


def is_settled(tokens: Sequence[Token]) -> bool:
    """Whether they begin with an answer and finish its sentence. "Yes" may go on as "Yes/no"."""
    text = text_of(tokens)
    return bool(_LEADING.match(text) and _SENTENCE_END.search(text))


def after_thought(text: str) -> str:
    """A reply without the thinking that it begins with; empty if that never ends."""
    return _THOUGHT.sub("", text, count=1).partition("<think>")[0]


def tidy(reasoning: str) -> str:
    """A model's words on one line, without tags."""
    return " ".join(_THINK_TAG.sub(" ", reasoning).split())


def letter_of(reply: str, letters: str) -> str:
    """The choice that a reply begins with, or "". The article in "A cup fell" is not one."""
    found = re.match(rf"\W*(?:Answer\W+)?([{letters}])(?:[^\w ]|\s*$)", reply)
    return found[1] if found else ""


def word_of(token: str) -> str:
    """A token's letters, without the space or punctuation around them."""
    return re.sub(r"^\W+|\W+$", "", token.lstrip("Ġ▁"))


def _token_at(tokens: Sequence[Token], offset: int) -> Token:
    for token in tokens:
        offset -= len(token.text)
        if offset < 0:
            break
    return token


def _probability(alternatives: Mapping[str, float], success: bool) -> float | None:
    mass = {True: 0.0, False: 0.0}
    for text, probability in alternatives.items():
        if (meaning := _WORDS.get(word_of(text).lower())) is not None:
            mass[meaning] += probability
    if not mass[success]:
        return None
    if not mass[not success]:  # The other answer is not listed, so all that is left may be its.
        mass[not success] = max(0.0, 1 - mass[success])
    return mass[True] / (mass[True] + mass[False])


def _invalid(what: str, text: str) -> Undecided:
    shown = text if len(text) <= 200 else f"{text[:100]} ... {text[-100:]}"
    return Undecided(Fault.INVALID_ANSWER, f"The model {what}: {shown!r}")
