"""An instruction as words, in which case, articles and common verbs' synonyms make no difference.

Signs, decimal points and names such as "tray A" do. Things have no built-in synonyms, since a
robot's mug need not be its cup. The user gives aliases.
"""

import re
import unicodedata
from collections.abc import Mapping
from typing import Final

from guardian_ros.core.errors import InputError

PREPOSITIONS: Final = frozenset(
    {"in", "on", "to", "at", "under", "over", "above", "behind", "beside", "between", "from", "of"}
)

_IGNORED: Final = frozenset({"the", "an", "please"})
# Chinese and Japanese have no spaces, so each of their characters is a word.
_WORD: Final = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
_WORD_OR_SIGN: Final = re.compile(
    rf"""
    (?:(?<![\w.])\.(?=\d))? (?:{_WORD.pattern}) (?:(?<=\d)[.,]\d[^\W_\u3040-\u9fff]*)*  # 1.5, .5
    | [+<>]
    | (?<![\w-])-(?=\w|\ ?\.?\d)  # -90 and -x, but not the hyphen in slot-2
    | (?<=\b[xyz])-(?![a-z])      # z- and y-90
    """,
    re.VERBOSE | re.IGNORECASE,
)
_MINUS: Final = str.maketrans("\u2212\u2013", "--")
_SAME: Final = {
    other: group.split()[0]
    for group in (
        *("put place set", "grasp grab grip", "close shut", "in into inside", "on onto"),
        *("under below beneath underneath", "beside near", "top upper", "grey gray"),
    )
    for other in group.split()
}


def words_of(text: str) -> tuple[str, ...]:
    plain = unicodedata.normalize("NFKC", text).translate(_MINUS)
    found = (word[0].casefold() for word in _WORD_OR_SIGN.finditer(plain) if not _is_article(word))
    return tuple(_SAME.get(word, word) for word in found if word not in _IGNORED)


def _is_article(word: re.Match[str]) -> bool:
    """Whether it is the "a" of "grasp a cup", and not of "move tray A left" or "from a to b"."""
    if word[0] not in "aA":
        return False
    before = word.string[: word.start()]
    following = re.match(r"\s+(\w+)", word.string[word.end() :])
    if not following or before.endswith(("-", "_", "=")):
        return False
    if word[0] == "A" and before.strip() and not word.string.isupper():
        return False
    after = following[1].casefold()
    return _SAME.get(after, after) not in {*PREPOSITIONS, "and", "or", "then", "with"}


def renamed(text: str, aliases: Mapping[str, str]) -> str:
    """`text` with each alias replaced by the name that it stands for."""
    plain = unicodedata.normalize("NFKC", text)
    return _WORD.sub(lambda word: aliases.get(word[0].casefold(), word[0]), plain)


def checked_aliases(given: Mapping[str, str]) -> dict[str, str]:
    """For `renamed`. Raises `InputError` unless each is one word for a name with no alias in it."""
    aliases = {renamed(alias, {}).strip().casefold(): name.strip() for alias, name in given.items()}
    for alias, name in aliases.items():
        if not _WORD.fullmatch(alias) or not name or renamed(name, aliases) != renamed(name, {}):
            raise InputError(
                f"'{alias}' cannot stand for '{name}'. An alias is one word, and stands for a name "
                "that has no alias in it."
            )
    return aliases
