"""Learns a step that puts a part in a fixed place, and tests it on what it did not learn from."""

import collections
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from guardian_ros.core.errors import InputError
from guardian_ros.core.notices import progress
from guardian_ros.core.question import Question
from guardian_ros.core.verdict import Judgement
from guardian_ros.episodes import Episode
from guardian_ros.judges.goal.places import survey
from guardian_ros.judges.goal.places.changes import Change
from guardian_ros.judges.goal.places.layout import Placing, key_of
from guardian_ros.judges.goal.places.learner import Example, Learner, in_turns
from guardian_ros.judges.goal.places.pictures import resized, tones, within
from guardian_ros.judges.goal.places.verdicts import Placement
from guardian_ros.judges.goal.seeing.appearance import Mask
from guardian_ros.judges.steps import as_written
from guardian_ros.teach.lesson import (
    LEAST_DEMONSTRATIONS,
    HeldOut,
    Kind,
    Lesson,
    Suspect,
    TaughtTask,
)

_SIDE, _LARGEST_SIDE, _PART = 320, 640, 20  # A picture is enlarged until a part has this size.
_MOST_GOOD, _MOST_OF_A_PAIRING, _MOST_BAD, _MOST_TESTED = 200, 30, 40, 200
_FOLDS, _MADE_UP_FROM = 5, 10
_MOSTLY, _PLAINLY = 0.5, 0.8
_MOST_FLAW, _MOST_OFFSET = 0.2, 0.08  # Of a usual demonstration, for it to be plain.


@dataclass(frozen=True, eq=False)
class _Camera:
    """One camera's survey of the demonstrations."""

    index: int
    marks: tuple[Mask, Mask]
    surveys: Mapping[str, survey.Surveyed]
    arrivals: Mapping[str, Change]


def teach_places(lesson: Lesson) -> tuple[Placing, TaughtTask] | None:
    """None if the step has no parameters, and no camera plainly shows a part that arrives.

    Raises:
        InputError: It has parameters, and no camera shows that.
    """
    episodes = {e.id: e for e in (*lesson.demonstrations, *lesson.failures)}
    values = {name: lesson.values.get(name, {}) for name in episodes}
    pairings = collections.defaultdict(list)
    for episode in lesson.demonstrations:
        pairings[tuple(values[episode.id].values())].append(episode.id)
    newest = {*in_turns(own[-_MOST_OF_A_PAIRING:] for own in pairings.values())[:_MOST_GOOD]}
    shown = [episode for episode in lesson.demonstrations if episode.id in newest]
    fixed = [n for n, view in enumerate(shown[0].views) if not view.moving]
    cameras = [c for n in fixed if (c := _surveyed(lesson, shown, values, n, _SIDE))]
    if not cameras:
        _refuse(lesson)
        return None
    parameters = lesson.step.parameters if lesson.step else ()
    choices = [survey.place_parameters(c.arrivals, values, parameters) for c in cameras]
    where, *as_likely = max(choices, key=lambda sets: len(sets[0]))
    placing = Placing(where, [name for name in parameters if name not in where], ())
    bad = [episode.id for episode in lesson.failures[-_MOST_BAD:]]
    used = [*shown, *(episodes[name] for name in bad)]
    learners = [own for c in cameras if (own := _learner(lesson, c, placing, used, values))]
    if not learners:
        _refuse(lesson)
        return None
    doubts = _doubts(learners, shown)
    good = [episode.id for episode in shown if episode.id not in doubts]
    whole = replace(placing, layouts=[learner.fit(good, bad) for learner in learners])
    test = _Test(lesson, learners, episodes, values, {episode.id for episode in used})
    ordered = [n for n in (*itertools.chain(*pairings.values()), *bad) if n in (*good, *bad)]
    held_out = [*test.folds(placing, ordered, good, bad)]
    rest = [*doubts, *[n for n in episodes if n not in test.used][-_MOST_TESTED:]]
    held_out += [held for name in rest for held in test.of(whole, name, make_up=False)]
    return whole, TaughtTask(
        learned_from=len(good),
        suspects=[Suspect(episodes[name], why) for name, why in doubts.items()],
        held_out=held_out,
        uncaught=[name for name in bad if test.verdict(whole, name, values[name]).passed],
        notes=[_summary(whole, shown[0])],
        requests=[
            f"The demonstrations do not show whether {_named(where)} or {_named(other)} says the "
            f"place, and {_named(where)} was taken to. Show one part in a second place."
            for other in as_likely[:1]
        ],
    )


def _surveyed(
    lesson: Lesson,
    shown: Sequence[Episode],
    values: Mapping[str, survey.Values],
    index: int,
    side: int,
) -> _Camera | None:
    view = shown[0].views[index]
    size = np.array(view.start.shape[:2])
    shape = np.rint(size * min(1, side / size.max())).astype(int).tolist()
    ignored = within(lesson.ignored.get(view.name, ()), shape)
    judged = within(lesson.regions.get(view.name) or [(0, 0, 1, 1)], shape) & ~ignored
    first = tones(resized(view.start, shape))
    surveys = {
        episode.id: survey.surveyed(episode.views[index], first, judged)
        for episode in progress(shown, "Finding the places", after_s=1)
    }
    if len(arrivals := survey.arrivals(surveys, values)) < LEAST_DEMONSTRATIONS:
        return None
    if not lesson.step:
        placed = survey.in_place(arrivals, values, ())
        plain = [own.arrived and own in surveys[name].apart for name, own in placed.items()]
        if sum(plain) < _PLAINLY * len(shown) or survey.has_second_result(surveys, placed):
            return None
    small = np.median([change.area for change in arrivals.values()]) < _PART**2
    if small and side < min(size.max(), _LARGEST_SIDE):
        return _surveyed(lesson, shown, values, index, _LARGEST_SIDE)
    return _Camera(index, (judged, ignored), surveys, arrivals)


def _learner(
    lesson: Lesson,
    camera: _Camera,
    placing: Placing,
    used: Sequence[Episode],
    values: Mapping[str, survey.Values],
) -> Learner | None:
    arrived = survey.in_place(camera.arrivals, values, placing.where)
    least = max(LEAST_DEMONSTRATIONS, (_MOSTLY if lesson.step else _PLAINLY) * len(camera.surveys))
    if len(arrived) < least:
        return None
    examples = {}
    for episode in used:
        written = {k: as_written(v, episode.instruction) for k, v in values[episode.id].items()}
        place, part = placing.keys(values[episode.id])
        view = episode.views[camera.index]
        examples[episode.id] = Example(view, place, part, placing.keys(written), episode.category)
    learner = Learner(
        camera.index,
        examples,
        camera.surveys,
        arrived,
        camera.marks,
        lesson.folder,
        lesson.tolerance,
    )
    if len(learner.good) < least:
        return None
    if lesson.step or lesson.tolerance:
        return learner
    flaw, offset = learner.likeness()
    return learner if flaw < _MOST_FLAW and offset < _MOST_OFFSET else None


def _refuse(lesson: Lesson) -> None:
    if lesson.step:
        marked = " Check that the marked region holds the places." * bool(lesson.regions)
        raise InputError(
            f"No fixed camera shows a part that arrives at a fixed place in most demonstrations of "
            f"'{lesson.instruction}', and a step with parameters needs that. Each must begin with "
            f"its place empty, and end with the arm clear of it.{marked} Otherwise leave --step "
            "out, so that each instruction is learned by itself."
        )


def _doubts(learners: Sequence[Learner], shown: Sequence[Episode]) -> dict[str, str]:
    doubts = {
        episode.id: "No part is seen to arrive where the others' parts do."
        for episode in shown
        if not any(episode.id in learner.good for learner in learners)
    }
    for learner in learners:
        doubts |= dict.fromkeys(learner.odd(), "Its part looks or sits unlike all the others.")
    return doubts


def _summary(placing: Placing, episode: Episode) -> str:
    views = ", ".join(episode.views[layout.view].name for layout in placing.layouts)
    layout = placing.layouts[0]
    offset = max(part.shown.offset for part in layout.parts.values())
    said = (
        f"It judges a part in a fixed place, in the view {views}. A part may sit up to "
        f"{offset:.2f} of its size off."
    )
    for what, parameters, known in (
        ("place", placing.where, layout.places),
        ("part", placing.what, layout.parts),
    ):
        if parameters:
            names = "; ".join(sorted(own.name for own in known.values()))
            said += f" The {what} is {_named(parameters)}: {names}."
    return said


def _named(parameters: Sequence[str]) -> str:
    return " with ".join(f"{{{name}}}" for name in parameters)


@dataclass(frozen=True, eq=False)
class _Test:
    """The fixture and the places are learned from all. The parts, limits and free areas are not."""

    lesson: Lesson
    learners: Sequence[Learner]
    episodes: Mapping[str, Episode]
    values: Mapping[str, survey.Values]
    used: set[str]

    def folds(
        self, placing: Placing, ordered: Sequence[str], good: Sequence[str], bad: Sequence[str]
    ) -> Iterator[HeldOut]:
        made_up = good[:: max(1, len(good) // _MADE_UP_FROM)]
        for fold in progress(range(min(_FOLDS, len(ordered))), "Testing", after_s=1):
            held = ordered[fold::_FOLDS]
            rest = [[name for name in some if name not in held] for some in (good, bad)]
            layouts = [learner.fit(*rest) for learner in self.learners]
            for name in held:
                yield from self.of(replace(placing, layouts=layouts), name, make_up=name in made_up)

    def of(self, placing: Placing, name: str, *, make_up: bool) -> Iterator[HeldOut]:
        """A success is a failure of the step that asks for another part, or another place."""
        episode, values = self.episodes[name], self.values[name]
        timeline = episode.timeline.judged(read=False)
        question = Question("", episode.instruction, timeline.views, signals=timeline.signals)
        kind: Kind = "success" if episode.success else "failure"
        yield HeldOut(kind, episode, question, self.verdict(placing, name, values))
        if not make_up:
            return
        frozen = question.with_timeline(timeline.frozen())
        yield HeldOut("undone", episode, frozen, self.verdict(placing, name, values, undone=True))
        own = key_of(values, placing.what)
        others = [v for v in self.values.values() if key_of(v, placing.what) != own]
        if self.lesson.step and others:
            other = others[[*self.values].index(name) % len(others)]
            asked = {**values, **{parameter: other[parameter] for parameter in placing.what}}
            question = replace(question, subtask=self.lesson.step.filled(asked))
            yield HeldOut("other_object", episode, question, self.verdict(placing, name, asked))

    def verdict(
        self, placing: Placing, name: str, values: survey.Values, *, undone: bool = False
    ) -> Judgement:
        placement, views = Placement(placing, values, self.lesson.folder), self.episodes[name].views
        if name not in self.used:
            return placement.judge([view.judged(read=True) for view in views])
        found = []
        for learner, layout in zip(self.learners, placing.layouts, strict=True):
            if layout in placement.layouts:
                pair = learner.pair(name)
                pair = replace(pair, end=pair.start, unshifted=None) if undone else pair
                found.append(placement.of_pair(layout, pair, views[layout.view].name))
        return placement.worst(found)
