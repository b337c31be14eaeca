"""A commented parameter file for the topics that a survey found."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final

from guardian_ros.core.errors import InputError, suggest
from guardian_ros.core.settings import Settings
from guardian_ros.core.settings.definitions import SOURCES
from guardian_ros.episodes.episode import sounds_moving
from guardian_ros.ros.survey import JOINTS, WRENCH, Span, Topic
from guardian_ros.ros.taps import IMAGE_TYPES
from guardian_ros.sensing.decode import GUESSED

_GRIPPER: Final = re.compile(r"grip|finger|jaw|knuckle|claw", re.I)
_PLAIN_WORDS: Final = {"image", "raw", "rect", "color", "colour", "rgb", "compressed"}
_LARGE_BYTES: Final = 1_000_000  # Larger raw pictures are often lost on their way.
_LEAST_STROKE: Final = 0.003  # In metres or radians. Less may be noise.
_AT_AN_END: Final = 0.1  # Of the stroke.


@dataclass
class Block:
    """A camera's or a signal's settings, each with its comment."""

    name: str
    values: dict[str, tuple[Any, str]] = field(default_factory=dict)


@dataclass
class FirstConfig:
    """`notes` say what was left out, and why."""

    cameras: list[Block] = field(default_factory=list)
    signals: list[Block] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    max_frame_age_s: float = Settings.max_frame_age_s

    def text(self, record_dir: Path) -> str:
        lines = [
            "# Written by guardian init. Every parameter is listed in docs/reference/settings.md.",
            *(f"# {line}" for note in self.notes for line in note.splitlines()),
            "/**:",
            "  ros__parameters:",
            *_listing("camera", self.cameras),
            *_listing("signal", self.signals),
            "    # With no taught judge and no capable model, answer UNKNOWN instead of guessing.",
            "    allow_guess: false",
            "    # Each attempt is saved here, for the console to show and to teach from.",
            f"    record_dir: {_yaml(str(record_dir))}",
            "    # How old a frame may be. It allows for the slowest input.",
            f"    max_frame_age_s: {self.max_frame_age_s}",
            "    # judge: /path/to/judge  # The console gives this line when you deploy.",
        ]
        return "\n".join(lines) + "\n"


def first_config(topics: Sequence[Topic], *, watched: bool, joint: str = "") -> FirstConfig:
    """Raises `InputError` if nothing can be used.

    Args:
        watched: Whether the gripper was closed on nothing, and then left open.
        joint: The gripper's, if its name does not say so.
    """
    config = FirstConfig()
    usable = [topic for topic in topics if topic.count > 1 and not topic.problem]
    for topic in (topic for topic in topics if topic not in usable):
        why = topic.problem or "It sent too few messages. If it is slow, raise --seconds."
        config.notes.append(f"{topic.name} is left out. {why}")
    cameras = _one_topic_each([topic for topic in usable if topic.kind in IMAGE_TYPES])
    used: list[Topic] = []
    for topic in cameras:
        used += _add(config, "cameras", _camera_name(topic.name), topic, _camera(topic))
    for topic, name, ends in _grippers(config, usable, watched, joint):
        values = {"joint": (name, ""), "role": ("gripper", "It turns on the gripper rules.")}
        used += _add(config, "signals", "gripper", topic, values | ends)
    for kind, name in ((WRENCH, "wrench"), (JOINTS, "joints")):
        for topic in (topic for topic in usable if topic.kind == kind and topic.spans):
            optional = {"required": (False, "A verdict can do without it.")}
            used += _add(config, "signals", name, topic, optional | _if_constant(topic))
    if not used:
        raise InputError(
            " ".join(["No camera, joint or force sensor was heard.", *config.notes])
            + " Start the robot's drivers, and check ROS_DOMAIN_ID."
        )
    slowest = min(topic.rate_hz for topic in used)
    config.max_frame_age_s = float(min(60, max(config.max_frame_age_s, math.ceil(3 / slowest))))
    return config


def _add(
    config: FirstConfig, listing: str, name: str, topic: Topic, values: dict[str, Any]
) -> list[Topic]:
    blocks, most = getattr(config, listing), SOURCES[listing][1]
    if len(blocks) == most:
        config.notes.append(f"{topic.name} is left out. The limit is {most} {listing}.")
        return []
    names = (f"{name}_{n}" if n > 1 else name for n in range(1, most + 1))
    free = next(name for name in names if name not in {block.name for block in blocks})
    blocks.append(Block(free, {"topic": (topic.name, f"{topic.rate_hz:.0f} Hz.")} | values))
    return [topic]


def _one_topic_each(topics: Sequence[Topic]) -> list[Topic]:
    """A driver gives one camera's pictures raw, rectified, grey and compressed."""
    cameras: dict[str, list[Topic]] = {}
    for topic in topics:
        compressed = topic.name.endswith("/compressed")
        if compressed == (topic.kind != IMAGE_TYPES[0]):  # The node tells the type by the name.
            camera = re.sub(r"(/image(_(raw|rect|color|mono))*)?(/compressed)?$", "", topic.name)
            cameras.setdefault(camera, []).append(topic)

    def worst_last(topic: Topic) -> tuple[bool, ...]:
        raw = bool(topic.encoding)
        return topic.encoding.startswith("mono"), raw and topic.size > _LARGE_BYTES, not raw

    return [min(choices, key=worst_last) for choices in cameras.values()]


def _camera_name(topic: str) -> str:
    words = [word for word in re.findall(r"[a-z0-9]+", topic.lower()) if word not in _PLAIN_WORDS]
    name = "_".join(dict.fromkeys(words)) or "front"
    return name if name[0].isalpha() else f"camera_{name}"


def _camera(topic: Topic) -> dict[str, Any]:
    values = {"moving": (sounds_moving(topic.name), "Whether it rides on the arm. Check this.")}
    more: dict[str, Any] = _if_constant(topic)
    if topic.reliable and topic.encoding:
        more["reliability"] = ("reliable", "Its driver offers this, and it loses fewer frames.")
    if topic.encoding.lower() in GUESSED:
        order = "bgr8" if topic.encoding[-1] == "3" else "bgra8"
        more["encoding"] = (order, f"A guess for {topic.encoding}. Check the colours.")
    return values | more


def _if_constant(topic: Topic) -> dict[str, Any]:
    why = "Its messages were all the same. Remove this line unless that is normal at rest."
    return {} if topic.changes else {"detect_frozen": (False, why)}


def _grippers(
    config: FirstConfig, topics: Sequence[Topic], watched: bool, wanted: str
) -> Iterator[tuple[Topic, str, dict[str, Any]]]:
    """At most one: of a gripper's joints, the one that moved most."""
    joints = [
        (topic, channel.removesuffix(".position"), span)
        for topic in topics
        for channel, span in topic.spans.items()
        if channel.endswith(".position")
    ]
    found = [one for one in joints if (one[1] == wanted if wanted else _GRIPPER.search(one[1]))]
    if not found:
        if wanted:
            hint = suggest(wanted, {name for _, name, _ in joints}) if joints else ""
            raise InputError(f"No topic has the joint '{wanted}'. {hint}".strip())
        if watched:
            config.notes.append("No joint is named like a gripper's. Name it with --gripper.")
        return
    # A topic of its own is nearer to the driver than one that repeats all joints.
    topic, name, span = max(found, key=lambda one: (round(_stroke(one[2]), 3), -len(one[0].spans)))
    closed = max(span.low, span.high, key=lambda end: abs(end - span.last))
    if not watched:
        why = "Run guardian init --watch-gripper to learn its open and closed positions."
    elif _stroke(span) < _LEAST_STROKE:
        why = "It did not move. Run this again, and close and open it."
    elif abs(closed - span.last) < (1 - _AT_AN_END) * _stroke(span):
        why = "It was left half open. Run this again, and leave it fully open."
    else:
        ends = {"open": (span.last, "Where it was left."), "closed": (closed, "On nothing.")}
        yield topic, name, ends
        return
    config.notes.append(f"The gripper {name}, on {topic.name}, is not set up. {why}")


def _stroke(span: Span) -> float:
    return span.high - span.low


def _listing(kind: str, blocks: Sequence[Block]) -> Iterator[str]:
    if blocks:
        yield f"    {kind}s: {_yaml([block.name for block in blocks])}"
        yield f"    {kind}:"
        for block in blocks:
            yield f"      {_yaml(block.name)}:"
            for key, (value, comment) in block.values.items():
                yield f"        {key}: {_yaml(value)}" + (f"  # {comment}" if comment else "")
        yield ""


def _yaml(value: Any) -> str:
    """YAML would read 1e-05 as text."""
    return f"{value:.6f}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
