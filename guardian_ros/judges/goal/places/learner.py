"""Fits one camera's layout to any subset of a task's examples."""

import collections
import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import FAILURE_KINDS
from guardian_ros.judges.goal.places.changes import Change
from guardian_ros.judges.goal.places.fixture import Pair, is_found
from guardian_ros.judges.goal.places.inspection import Inspection
from guardian_ros.judges.goal.places.layout import Failure, Layout, Limits, Part
from guardian_ros.judges.goal.places.looks import LEAST_SLACK, CloseUp, Look, Match
from guardian_ros.judges.goal.places.mapping import (
    arrival_in,
    extent,
    holder_of,
    learn_fixture,
    learn_places,
)
from guardian_ros.judges.goal.places.pictures import FAINT, grown
from guardian_ros.judges.goal.places.reading import SEATED
from guardian_ros.judges.goal.places.surroundings import Surroundings
from guardian_ros.judges.goal.places.survey import Surveyed
from guardian_ros.judges.goal.seeing.appearance import Mask

_FOR_FIXTURE, _FOR_PLACE, _MOST_LOOKS, _MOST_FAILURES = 12, 10, 20, 40
_OF_CONTRAST = 0.4  # Of the faintest part's. A weaker change is a shadow.
_LEAST_FLAW, _ODD_FLAW = 0.08, 0.3  # Of the part's contrast.
_LEAST_OFFSET, _OFFSET_ELSEWHERE = 0.15, 0.04
_MARGIN, _ELSEWHERE = 2.0, 1.1
_OFFSET_MARGIN, _MARGIN_ELSEWHERE = 1.6, 1.5
_SLACKS = (1.0, 1.5, 2.0, 3.0)
_OFTEN = 0.4
_ODD = 3.0  # Times the median.
_LEAST_TURN = float(np.radians(10))
_TURN = float(np.radians(80))  # For each part's size of tolerance.
_FOR_TURN, _MUCH_BETTER = 5, 0.6
_NEAR_SOURCE, _NEAR_ROBOT = 1.0, 0.5  # Of a part's size.

_Misses = dict[str, np.ndarray]
"""By an example's id: its flaw as a share of its contrast, and its offset."""


@dataclass(frozen=True, eq=False)
class Example:
    """One episode in one camera. `place` and `part` are keys, and `names` their spellings."""

    view: View
    place: str
    part: str
    names: tuple[str, str]
    category: str = ""


class Learner:
    """The fixture and the places are learned once, from `arrived`. Examples are known by their ids.

    Args:
        view: The camera's index.
        marks: The pixels that are judged, and those that are ignored.
        tolerance: How far off a part may sit, as a share of its size, if the user has said.

    Attributes:
        good: The demonstrations whose parts it can learn from.
    """

    def __init__(
        self,
        view: int,
        examples: Mapping[str, Example],
        surveys: Mapping[str, Surveyed],
        arrived: Mapping[str, Change],
        marks: tuple[Mask, Mask],
        folder: Path,
        tolerance: float | None,
    ) -> None:
        self._examples, self._folder, self._tolerance = examples, folder, tolerance
        judged, ignored = marks
        by_place = _grouped(arrived, {name: examples[name].place for name in arrived})
        some = in_turns(by_place.values())[:_FOR_FIXTURE]
        fixture = learn_fixture(
            [examples[name].view for name in some],
            [surveys[name].move for name in some],
            [*arrived.values()],
            ignored,
        )
        self._pairs = {
            name: fixture.pair(fixture.see(own.view.start), own.view.frames[-1].read())
            for name, own in examples.items()
        }
        by_part = _grouped(arrived, {name: examples[name].part for name in arrived}).values()
        areas = [float(np.median([arrived[name].area for name in own])) for own in by_part]
        faintest = min(np.median([np.median(arrived[n].strengths) for n in own]) for own in by_part)
        places = learn_places(
            {k: [self._pairs[name] for name in own[-_FOR_PLACE:]] for k, own in by_place.items()},
            {
                k: np.median([arrived[name].centre for name in own], 0)
                for k, own in by_place.items()
            },
            max(float(np.median([extent(arrived[name]) for name in own])) for own in by_part),
        )
        named = {
            k: replace(places[k], name=examples[own[0]].names[0]) for k, own in by_place.items()
        }
        strong, nowhere = max(FAINT, _OF_CONTRAST * float(faintest)), np.zeros_like(judged)
        layout = Layout(
            view, fixture, named, judged, ignored, nowhere, strong, (min(areas), max(areas)),
            nowhere, nowhere, np.empty((0, 2)),
        )  # fmt: skip
        holder = holder_of(fixture.reference, layout.mask_of(*places), max(areas) ** 0.5)
        self._bare = replace(layout, holder=holder if (judged | ignored).all() else judged)
        self._close_ups: dict[str, CloseUp] = {}
        self._looks: dict[str, Look] = {}
        for name, own in examples.items():
            if own.place in places and is_found(self._pairs[name]):
                self._close_ups[name] = self._bare.change_at(own.place, self._pairs[name])
                self._looks[name] = self._look(name)
        self._matches: dict[tuple[str, float], list[tuple[set[str], Match]]] = (
            collections.defaultdict(list)
        )
        self._others: dict[str, tuple[list[Change], Mask]] = {}
        self.good = [name for name in surveys if name in self._looks and self._shows_part(name)]
        shown = _grouped(self.good, {name: examples[name].part for name in self.good})
        self._turns = {key: self._most_turn(names) for key, names in shown.items()}

    def pair(self, name: str) -> Pair:
        return self._pairs[name]

    def fit(self, good: Collection[str], bad: Collection[str]) -> Layout:
        usable = [name for name in self.good if name in good]
        by_part = _grouped(usable, {name: self._examples[name].part for name in usable})
        kept = {key: self._chosen(names) for key, names in by_part.items()}
        same = {k: self._misses(names, kept[k]) for k, names in by_part.items()}
        usual = _high(same.values(), 0, 0.75)
        # Perspective moves a part's edges from one place to the next. So it is their slack that
        # grows, and the flaw that is allowed hardly does.
        for slack in _SLACKS:
            across = [self._misses(names, kept[k], slack) for k, names in by_part.items()]
            if _high(across, 0, 0.75) <= max(_MARGIN * usual, _LEAST_FLAW):
                break
        slack = slack if any(across) else _SLACKS[1]
        other = Limits(_high(across, 0, 0.75), _high(across, 1, 0.75), slack)
        apart = [
            self._distance(self._looks[name].place, kept[key])
            for key, own in zip(by_part, across, strict=True)
            for name in own
        ]
        reach = float(np.quantile(apart, 0.75)) if apart else 1.0
        parts = {
            key: self._part(names, kept[key], max(usual, _needed(same[key])), other, reach)
            for key, names in by_part.items()
        }
        layout = self._with_freedom(replace(self._bare, parts=parts), usable)
        return replace(layout, failures=self._failures(layout, bad))

    def odd(self) -> list[str]:
        """The demonstrations whose parts are unlike any other's, or sit where no other's does."""
        found = []
        for names in _grouped(self.good, {n: self._examples[n].part for n in self.good}).values():
            misses = self._misses(names, self._chosen(names))
            if len(misses) > 2:
                usual = _ODD * np.median([*misses.values()], axis=0)
                floors = (_ODD_FLAW, max(_LEAST_OFFSET, self._tolerance or 0))
                found += [n for n, own in misses.items() if (own > np.maximum(usual, floors)).any()]
        return found

    def likeness(self) -> tuple[float, float]:
        """How much a demonstration's part usually differs from the others', and in its offset."""
        misses = self._misses(self.good, self._chosen(self.good))
        offsets = self._offsets(self.good, self._seats(self.good))
        return float(np.median([own[0] for own in misses.values()])), float(np.median(offsets))

    def _look(self, name: str) -> Look:
        close, own, pair = self._close_ups[name], self._examples[name], self._pairs[name]
        place = self._bare.places[own.place]
        mask = arrival_in(close.new * close.clear)
        mask = mask if mask.any() else place.footprint
        box = pair.region("", self._bare.mask_of(own.place), "")
        picture = own.view.files[-1].relative_to(self._folder).as_posix()
        edges = (box.left, box.top, box.right, box.bottom)
        return Look(name, picture, edges, own.place, close.tones.astype(np.float16), mask)

    def _shows_part(self, name: str) -> bool:
        look, layout = self._looks[name], self._bare
        changed = (self._close_ups[name].new > layout.strong)[look.mask].sum()
        area = changed * np.linalg.det(layout.places[look.place].transform)
        return bool(layout.areas[0] / 3 < area < 2 * layout.areas[1])

    def _contrast(self, name: str) -> float:
        return float(np.median(self._close_ups[name].new[self._looks[name].mask]))

    def _most_turn(self, names: Sequence[str]) -> float:
        """Any angle, if the demonstrations' parts are alike only when they are turned."""
        places = _grouped(names, {name: self._looks[name].place for name in names})
        kept, least = (
            self._chosen(max(places.values(), key=len)),
            max(_LEAST_TURN, _TURN * (self._tolerance or 0)),
        )

        def flaw(turn: float) -> float:
            flaws = [
                self._close_ups[name].match([self._looks[n] for n in kept if n != name], turn).flaw
                / self._contrast(name)
                for name in kept[:_FOR_TURN]
            ]
            return float(np.mean(flaws))

        if len(kept) < 3 or (upright := flaw(least)) < _LEAST_FLAW:
            return least
        return np.pi if flaw(np.pi) < _MUCH_BETTER * upright else least

    def _chosen(self, names: Sequence[str]) -> list[str]:
        """The newest, and then each time the one that is least like those chosen."""
        if len(names) <= _MOST_LOOKS:
            return [*names]
        shown = np.array([(self._close_ups[n].new * self._looks[n].mask).ravel() for n in names])
        chosen, apart = [len(names) - 1], np.full(len(names), np.inf)
        while len(chosen) < _MOST_LOOKS:
            apart = np.minimum(apart, np.linalg.norm(shown - shown[chosen[-1]], axis=1))
            apart[chosen] = -1
            chosen.append(int(apart.argmax()))
        return [names[index] for index in chosen]

    def _misses(self, names: Sequence[str], kept: Sequence[str], slack: float = 0) -> _Misses:
        """By the other examples in its place or, with a `slack`, by those in other places."""
        found = {}
        for name in names:
            here = [n for n in kept if self._looks[n].place == self._looks[name].place]
            others = [n for n in kept if n != name and (n in here) != bool(slack)]
            if others:
                match = self._best_match(name, others, slack or LEAST_SLACK)
                centres = [self._looks[n].centre for n in others]
                offset = np.linalg.norm(centres - match.centre, axis=1).min() / match.look.size
                found[name] = np.array([match.flaw / self._contrast(name), offset])
        return found

    def _best_match(self, name: str, others: Sequence[str], slack: float) -> Match:
        """A fold seldom takes an example's best match away, so that one is remembered."""
        for among, match in self._matches[name, slack]:
            if match.look.id in others and among >= {*others}:
                return match
        turn = self._turns[self._examples[name].part]
        match = self._close_ups[name].match([self._looks[n] for n in others], turn, slack)
        self._matches[name, slack].append(({*others}, match))
        return match

    def _seats(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        by_place = _grouped(names, {name: self._looks[name].place for name in names})
        return {
            k: np.median([self._looks[n].centre for n in own], 0) for k, own in by_place.items()
        }

    def _offsets(self, names: Sequence[str], seats: Mapping[str, np.ndarray]) -> list[float]:
        looks = [self._looks[name] for name in names]
        return [float(np.linalg.norm(own.centre - seats[own.place]) / own.size) for own in looks]

    def _distance(self, place: str, names: Sequence[str]) -> float:
        """To the nearest other place that one of these examples is in; 0 if there is none."""
        places, others = self._bare.places, {self._looks[name].place for name in names} - {place}
        gaps = (np.linalg.norm(places[key].centre - places[place].centre) for key in others)
        return float(min(gaps, default=0))

    def _part(
        self, names: Sequence[str], kept: Sequence[str], flaw: float, other: Limits, reach: float
    ) -> Part:
        """`flaw` and `other` are what demonstrations need, in their own places and in others.

        Those others were `reach` pixels away. A nearer place needs less slack.
        """
        seats, contrast = self._seats(names), float(np.median([*map(self._contrast, names)]))
        flaw = max(_LEAST_FLAW, _MARGIN * flaw)
        offset = max(_LEAST_OFFSET, _OFFSET_MARGIN * max(self._offsets(names, seats)))
        other_flaw = max(_ELSEWHERE * flaw, _MARGIN_ELSEWHERE * other.flaw)
        other_offset = max(offset + _OFFSET_ELSEWHERE, _OFFSET_MARGIN * other.offset)
        looks = [self._looks[name] for name in kept]
        counts = collections.Counter(look.place for look in looks)
        seats = {place: seat for place, seat in seats.items() if counts[place] > 1}
        elsewhere = {}
        for place in sorted(self._bare.places.keys() - seats.keys()):
            slack = max(_SLACKS[0], other.slack * min(1, self._distance(place, kept) / reach))
            elsewhere[place] = Limits(other_flaw * contrast, self._tolerance or other_offset, slack)
        return Part(
            self._examples[names[0]].names[1],
            looks,
            seats,
            Limits(flaw * contrast, self._tolerance or offset, LEAST_SLACK),
            elsewhere,
            self._turns[self._examples[names[0]].part],
        )

    def _with_freedom(self, layout: Layout, good: Sequence[str]) -> Layout:
        """What changed in a demonstration may change. An arm over the fixture frees none of it."""
        things, robot, sources = np.zeros_like(layout.free), np.zeros_like(layout.free), []
        times = np.zeros(things.shape)
        for name in good:
            changes, intruders = self._changes(name)
            robot |= intruders
            changed = intruders.copy()
            for change in changes:
                things |= change.mask(things.shape)
                changed |= change.mask(things.shape)
                sources += [] if change.arrived else [change.centre]
            times += grown(changed, 3)
        size = layout.areas[1] ** 0.5
        around = grown(things, _NEAR_SOURCE * size) | grown(robot, _NEAR_ROBOT * size)
        on_holder = grown(things & layout.holder, _NEAR_ROBOT * size)
        free = np.where(layout.holder, on_holder, around)
        return replace(
            layout,
            free=free,
            busy=times > _OFTEN * len(good),
            sources=np.reshape(sources[-_MOST_FAILURES:], (-1, 2)),
        )

    def _changes(self, name: str) -> tuple[list[Change], Mask]:
        if name not in self._others:
            around = Surroundings(self._bare, self._pairs[name], self._examples[name].place)
            self._others[name] = around.others(), around.intruders
        return self._others[name]

    def _failures(self, layout: Layout, bad: Collection[str]) -> list[Failure]:
        """Those that the checks pass, and those that say what the user calls a kind of failure."""
        found = []
        for name in [name for name in self._looks if name in bad][-_MOST_FAILURES:]:
            own = self._examples[name]
            if own.part in layout.parts:
                what = Inspection(layout, self._pairs[name], own.place, own.part).verdict().what
                if what == SEATED or (what in FAILURE_KINDS and own.category):
                    kind = "" if what == SEATED else what
                    found.append(Failure(self._looks[name], own.part, kind, own.category))
        return found


def in_turns(groups: Iterable[Sequence[str]]) -> list[str]:
    """The newest of each group, then the next newest of each, and so on."""
    rounds = itertools.zip_longest(*(group[::-1] for group in groups))
    return [name for name in itertools.chain(*rounds) if name is not None]


def _high(misses: Iterable[_Misses], column: int, share: float) -> float:
    every = [miss[column] for some in misses for miss in some.values()]
    return float(np.quantile(every, share)) if every else 0.0


def _needed(misses: _Misses) -> float:
    """The flaw that a part's demonstrations need. A few odd ones must not open it to failures."""
    return min(_high([misses], 0, 0.9), _MARGIN * _high([misses], 0, 0.5))


def _grouped(names: Iterable[str], keys: Mapping[str, str]) -> dict[str, list[str]]:
    groups = collections.defaultdict(list)
    for name in names:
        groups[keys[name]].append(name)
    return dict(groups)
