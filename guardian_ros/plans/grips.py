"""What a step's English words surely ask of the gripper. In doubt, they ask nothing."""

import re
from collections.abc import Iterable
from enum import Enum
from typing import Final


class Grip(Enum):
    """What a step asks of the gripper."""

    GRASP = "It ends holding something."
    CARRY = "It keeps hold of what it held."
    PLACE = "It may let go of what it held, but only by opening."
    RELEASE = "It lets go of what it names, if it held something."
    OPEN = "It opens."


_ROBOT: Final = r"(the |your )?(\w+ )?(arm|robot|gripper|hand|fingers|jaws|wrist|tool|end.effector)"
_GRIPS: Final = {
    Grip.OPEN: r"(release|let go)( of)?( it| (the )?(gripper|grip|object))?\W*$"
    r"|open (the )?gripper",
    Grip.RELEASE: r"(release|let go)(?!.*\b(latch|catch|lock|brake|handbrake|clamp|vi[sc]e|chuck"
    r"|clutch|lever|button|switch|pedal|trigger|valve|stop|estop|pressure|tension|air)(e?s)?\b)",
    Grip.CARRY: r"(move|rotate) (the )?(grasped|held)|keep holding"
    r"|carry(?! (out|on)\b)(?!.*\b(to|into|onto)\b)",
    # "Move to the bin" and "raise the arm" may be done with an empty gripper.
    Grip.PLACE: r"(move|lift|raise|rotate|bring|transport|put|place|insert|carry(?! (out|on)\b))"
    rf"(?! ({_ROBOT}|to|towards?|above|over|away|home|back|closer|by)\b)"
    r"(?! (up|down|left|right|forwards?|backwards?)\b(?! (the|an?)\b))",
    # "Pick the cup into the bin" goes on to let go.
    Grip.GRASP: r"(grasp|grab|grip|pick)(?!.*\b(to|into|onto|place|put|drop|release)\b)"
    r"(?!.*\b(picture|photo|image|snapshot|screenshot|reading|speed|pose|nothing)s?\W*$)",
}
_SEVERAL_PARTS: Final = re.compile(
    r"\b(and|then|if|not|or|unless|until|before|after|without)\b|[;&+>]"
    r"|,(?! a different one)|\. \w|\w \w+ \w+ (it|them)\b",
    re.IGNORECASE,
)

THIN: Final = (
    *("label", "sticker", "tag", "ticket", "receipt", "stamp", "note", "banknote", "page"),
    *("leaflet", "flyer", "letter", "envelope", "photo", "postcard", "document", "coupon"),
    *("foil", "film", "wrapper", "wrap", "liner", "membrane", "mesh", "pouch", "sachet", "teabag"),
    *("shim", "gasket", "seal", "washer", "wafer", "blade", "needle", "pin", "staple", "paperclip"),
    *("thread", "string", "yarn", "fibre", "fiber", "filament", "ribbon", "strap", "strip", "band"),
    *("fabric", "tissue", "wipe", "rag", "sock", "glove", "mask", "scarf", "garment", "clothes"),
    *("sleeve", "curtain", "gauze", "bandage", "sponge", "foam", "straw", "leaf", "leaves", "stem"),
    *("thin", "flat", "soft"),
)
"""Words for what may leave a gripper fully closed. The setting `thin_objects` adds to them."""


def grip_of(text: str) -> Grip | None:
    """None for any other step, and for one of several parts."""
    words = " ".join(text.split())
    if _SEVERAL_PARTS.search(words):
        return None
    matches = (
        grip
        for grip, verbs in _GRIPS.items()
        if re.match(rf"(please )?(?:{verbs})(?!\w)", words, re.IGNORECASE)
    )
    return next(matches, None)


def names_any(text: str, things: Iterable[str]) -> bool:
    words = text.replace("_", " ")
    return any(
        re.search(rf"\b{re.escape(thing.replace('_', ' '))}(e?s)?\b", words, re.IGNORECASE)
        for thing in things
    )
