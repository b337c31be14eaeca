"""English rules for making an instruction false, and for telling when it might still be true."""

import re
from collections.abc import Iterator, Sequence
from typing import Final

from guardian_ros.judges.words import PREPOSITIONS, words_of
from guardian_ros.plans.effects import leaves_a_trace

# True of nearly anything, or anywhere.
_VAGUE: Final = frozenset(
    words_of(
        "it them object objects thing things item items something everything all one other another "
        "toy food fruit container table tabletop desk counter countertop surface floor ground"
    )
)
# What happens on the way to most other things, and so may have happened.
_INCIDENTAL: Final = frozenset(words_of("move lift raise lower reach approach touch hold rotate"))
_ALIKE: Final = tuple(
    frozenset(group.split())
    for group in (
        "grasp pick take lift get hold fetch remove",
        "put drop move stack insert bring transfer release leave push slide",
        "push press tap hit click touch",
        "rotate turn twist spin flip",
        "open pull",
        "close push",
        "wipe clean scrub",
        "in on to at over above",
        "beside at",
    )
)
_ENDS_EMPTY_HANDED: Final = frozenset(words_of("put drop stack insert transfer leave"))

_COLOURS: Final = ("red", "green", "blue", "yellow", "black", "white")
_COLOUR: Final = re.compile(
    rf"\b({'|'.join(_COLOURS)}|orange(?= (?!in|on|to|and|from)\w)|purple|pink|brown|gr[ae]y)\b",
    re.IGNORECASE,
)
_LINK: Final = "|".join(
    (*sorted(PREPOSITIONS), "into|onto|inside|next|near|and|then|with|out|off|up|down|back|away")
)
_THING: Final = re.compile(rf"(?<=\bthe )(?:(?!(?:{_LINK})\b)[\w-]+ ?){{1,3}}(?<! )", re.IGNORECASE)

# Each holds only if the other does not.
_CONTRARY: Final = (
    (r"\b(?:in|into|inside)(?= the (?!.*\b(?:in|into|inside|on|onto|to)\b))", "next to"),
    (r"\b(?:on top of|onto|on)(?= the (?!.*\b(?:in|into|inside|on|onto|to)\b))", "under"),
    (r"\b(?:next to|beside)\b", "on top of"),
    *((rf"\b{a}\b", b) for a, b in (("left", "right"), ("right", "left"))),
    *((rf"(?<=the ){a}(?= (?!of)\w)", b) for a, b in (("top", "bottom"), ("bottom", "top"))),
    *((rf"\b{a}\b", b) for a, b in (("in front of", "behind"), ("behind", "in front of"))),
)
_ONE = rf"((?:(?!\b(?:{_LINK})\b)[^,;])+?)"
# Played backwards, the first looks like the second.
_REVERSES: Final = (
    *((rf"{a} {_ONE}", rf"{b} \1") for a, b in (("open", "close"), ("(?:close|shut)", "open"))),
    *((rf"{a} {_ONE}", rf"{b} \1") for a, b in (("fold", "unfold"), ("unfold", "fold"))),
    (rf"(turn|switch) on {_ONE}", r"\1 off \2"),
    (rf"(turn|switch) off {_ONE}", r"\1 on \2"),
    (rf"(?:put|place) {_ONE} (?:in|into|inside) {_ONE}", r"take \1 out of \2"),
    (rf"(?:put|place|stack) {_ONE} (?:on top of|onto|on) {_ONE}", r"take \1 off \2"),
    (rf"(?:take|remove) {_ONE} out of {_ONE}", r"put \1 in \2"),
    (rf"(?:take|remove) {_ONE} off {_ONE}", r"put \1 on \2"),
)
_ONE_WAY: Final = re.compile(
    r"(grasp|grab|pick|put|place|stack|insert|open|close|shut|fold|unfold|take|remove|release"
    r"|pour|push forward|move .* (to|onto|into)|(turn|switch) (on|off))\b",
    re.IGNORECASE,
)


def is_one_way(text: str) -> bool:
    """Whether a success, played backwards, is surely a failure. A quarter turn is not."""
    return bool(_ONE_WAY.match(text)) and leaves_a_trace(text) and " and " not in text.lower()


def reverse_of(text: str) -> str:
    """What a success of `text` does when played backwards; empty if no rule knows."""
    plain = text.strip().rstrip(".")
    for pattern, opposite in _REVERSES:
        if found := re.fullmatch(pattern, plain, re.IGNORECASE):
            return found.expand(opposite)
    return ""


def things_in(text: str) -> list[str]:
    """What follows each "the", such as "black bowl"."""
    return [thing for thing in _THING.findall(text) if not _VAGUE & {*words_of(thing)}]


def rewordings(text: str, things: Sequence[str]) -> Iterator[str]:
    """`text` with a contrary place, another colour, or one of `things` for a thing of its own."""
    for pattern, contrary in _CONTRARY:
        if re.search(pattern, text, re.IGNORECASE) and not re.search(
            rf"\b{contrary}\b", text, re.I
        ):
            yield re.sub(pattern, contrary, text, count=1, flags=re.IGNORECASE)
    said = {*words_of(text)}
    for found in _COLOUR.finditer(text):
        for colour in (colour for colour in _COLOURS if colour not in said):
            yield text[: found.start()] + colour + text[found.end() :]
    for own in things_in(text):
        for thing in (thing for thing in things if not said & {*words_of(thing)}):
            yield text.replace(f"the {own}", f"the {thing}", 1)


def may_hold(other: str, done: str) -> bool:
    """Whether a success of `done` might be a success of `other` too. In doubt, it might."""
    asked, had = words_of(other), words_of(done)
    if not asked or not had or asked == had:
        return True
    if asked[0] == "release":
        return "release" in had or bool(_ENDS_EMPTY_HANDED & {*had})
    if sorted(asked) == sorted(had):
        return "and" in had  # "A and B" is "B and A", but "A on B" is not "B on A".
    if {*had} < {*asked} and "and" not in asked:
        return True  # It may only say more about the same thing.
    alike = {word for group in _ALIKE if group & {*had} for word in group}
    new = {*asked} - {*had} - _VAGUE - _INCIDENTAL - {"and", "then", "up", "of", "grasped"}
    return not new - alike - _ALIKE[0]  # Whatever was handled was also grasped.


def differs_in_place(other: str, done: str) -> bool:
    """Whether the first word that differs is a preposition, or comes after one."""
    for asked, had in zip(words_of(other), words_of(done), strict=False):
        if had in PREPOSITIONS:
            return True
        if asked != had:
            return False
    return False
