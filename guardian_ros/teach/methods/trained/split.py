"""Splits episodes so that nothing held out shares a scene, a frame or a parent with the rest."""

import collections
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Final

from scipy.cluster.hierarchy import DisjointSet

from guardian_ros.core.errors import InputError
from guardian_ros.episodes import Episode
from guardian_ros.judges.words import words_of

WAYS: Final = ("auto", "group", "instruction", "source")
HELD_OUT: Final = 0.15
"""The share for the test, and the share for calibration."""

_MANY_INSTRUCTIONS = 30
_TRIES = 50
_MOST_LOOKS = 5  # At one attempt. They share its start frame.


@dataclass(frozen=True)
class Recorded:
    """An episode, and digests of its start and its end, each over all views."""

    episode: Episode
    start: str = ""
    end: str = ""


@dataclass(frozen=True)
class Split:
    """Each episode's `extra["group"]` names the unit that was kept whole."""

    by: str
    train: list[Episode]
    calibration: list[Episode]
    test: list[Episode]


def split(recorded: Sequence[Recorded], by: str, seed: int, *, train: bool = True) -> Split:
    """Units are taken in the order of their names' hashes, so that few move when more are added.

    Without `train`, calibration takes the share that training would.

    Raises:
        InputError: There are too few independent units to give each part a success.
    """
    episodes = [item.episode for item in recorded]
    by = _chosen(episodes) if by == "auto" else by
    units = _units(recorded, by)
    kinds = {e.success for e in episodes if _counts(e)}
    best: tuple[int, list[list[Episode]]] = (-1, [])
    for attempt in range(_TRIES):
        parts = _dealt(units, f"{seed} {attempt}", train)
        found = [{e.success for e in part if _counts(e)} for part in parts[: 2 + train]]
        if all(True in classes for classes in found):
            best = max(best, (sum(map(len, found)), parts), key=lambda pair: pair[0])
            if all(classes == kinds for classes in found):
                break
    if not best[1]:
        raise InputError(
            f"Split by {by}, the episodes fall into {len(units)} independent sets, too few to keep "
            "successes apart for training, calibration and the test. Record successes in more "
            "scenes, give each scene its own `group`, or choose another --split."
        )
    test, calibration, rest = best[1]
    return Split(by, rest, calibration, test)


def _counts(episode: Episode) -> bool:
    return not episode.plan and not episode.synthetic


def _chosen(episodes: Sequence[Episode]) -> str:
    """With no groups, an instruction is the best guess at a scene, if there are enough of them."""
    counted = list(filter(_counts, episodes))
    if 2 * sum(bool(e.group) for e in counted) >= len(counted):
        return "group"
    many = len({words_of(e.instruction) for e in counted}) >= _MANY_INSTRUCTIONS
    return "instruction" if many else "group"


def _ties(item: Recorded, by: str, telling: set[str]) -> Iterator[str]:
    episode = item.episode
    yield f"id {episode.source} {episode.id}"
    if group := episode.group:
        yield f"group {episode.source} {group}"
    if episode.synthetic:
        yield f"id {episode.source} {episode.extra.get('parent')}"
    elif by != "group":
        yield f"by {episode.source if by == 'source' else words_of(episode.instruction)}"
    if _counts(episode):
        yield from (f"moment {moment}" for moment in (item.start, item.end) if moment in telling)


def _telling_moments(recorded: Sequence[Recorded]) -> set[str]:
    """Every end, and every start but one that is too common to hold out: a simulator's reset."""
    counted = [item for item in recorded if _counts(item.episode)]
    starts = collections.Counter(item.start for item in counted)
    most = max(_MOST_LOOKS, HELD_OUT * len(counted))
    ends = {item.end for item in counted if item.end != item.start}
    return (ends | {start for start, count in starts.items() if count <= most}) - {""}


def _units(recorded: Sequence[Recorded], by: str) -> dict[str, list[Episode]]:
    telling = _telling_moments(recorded)
    ties = [list(_ties(item, by, telling)) for item in recorded]
    sets = DisjointSet(tie for own in ties for tie in own)
    for own in ties:
        for tie in own:
            sets.merge(own[0], tie)
    names = {sets[min(subset)]: min(subset) for subset in sets.subsets()}
    units = collections.defaultdict(list)
    for item, own in zip(recorded, ties, strict=True):
        name = names[sets[own[0]]]
        units[name].append(replace(item.episode, extra={**item.episode.extra, "group": name}))
    return units


def _dealt(units: dict[str, list[Episode]], salt: str, train: bool) -> list[list[Episode]]:
    """The test, calibration and training parts."""
    sizes = {name: sum(map(_counts, unit)) for name, unit in units.items()}
    quota = HELD_OUT * sum(sizes.values())
    parts: list[list[Episode]] = [[], [], []]
    part = filled = 0
    for name in sorted(units, key=lambda name: hashlib.sha256(f"{salt} {name}".encode()).digest()):
        parts[part if sizes[name] else 2] += units[name]
        filled += sizes[name]
        if filled >= (quota if train else 2 * quota) and part < 1 + train:
            part, filled = part + 1, 0
    return parts
