"""One camera's view of every example, seen once, from which any subset can be learned."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from guardian_ros.core.notices import progress
from guardian_ros.core.timeline import Frame, View
from guardian_ros.judges.goal.checks.change import widened
from guardian_ros.judges.goal.learning.cameras import Boxes, learn_camera, learn_projection, zoomed
from guardian_ros.judges.goal.memory import Example, Memory
from guardian_ros.judges.goal.scene import Novelty, Scene
from guardian_ros.judges.goal.seeing.alignment import likeness
from guardian_ros.judges.goal.seeing.appearance import ASPECTS, Appearance, Aspect, Mask
from guardian_ros.judges.goal.seeing.camera import Encode
from guardian_ros.judges.goal.seeing.objects import apart_from_edge, arrived
from guardian_ros.judges.goal.seeing.patches import Patches
from guardian_ros.judges.goal.seeing.seen import Condition, Seen, Start
from guardian_ros.judges.goal.task import TaskView
from guardian_ros.runtimes.export.checkpoint import Floats

T = TypeVar("T")

_FIRST = 10  # The successes that the camera and the projection are learned from.
_REMEMBERED = 32
_EARLY = (0.2, 0.35, 0.5)  # Shares of a clip.
_CANDIDATES = 64  # Of one end, in each aspect.
_FAILURES_WITH_CANDIDATES = 96


@dataclass(frozen=True, eq=False)
class Candidates:
    """The patches that some examples' steps made, any of which may prove to be a landmark.

    Attributes:
        owners: The id of the example that each is from.
    """

    patches: Patches
    owners: NDArray[np.str_]

    def table(self, frames: Mapping[str, Patches]) -> dict[str, Floats]:
        """Their distances to each example's frame; NaN for its own, which would prove nothing."""
        values = self.patches.values.astype(np.float32)
        return {
            name: np.where(self.owners == name, np.float32("nan"), frame.distances(values))
            for name, frame in frames.items()
        }


class Evidence:
    """Examples are known by their ids.

    Attributes:
        remembered: The successes that the memory holds, and that the guards are learned from.
        brought: For each of those, the pixels of what its step brought, apart from the robot.
        to_ends: The candidates' distances to each example's end.
        to_changes: Those to the changed patches of a remembered one's end.
    """

    def __init__(
        self,
        successes: Mapping[str, View],
        failures: Mapping[str, View],
        folder: Path,
        encode: Encode,
        marks: tuple[Boxes, Boxes],
    ) -> None:
        """`marks` are the regions to judge, and those to ignore."""
        self._views, self._folder, self._encode = {**successes, **failures}, folder, encode
        first = [*successes.values()][:_FIRST]
        self._camera = learn_camera(first, *marks)
        if self._camera.fixed and not marks[0]:
            groups = [first, *(spaced([*own.values()], _FIRST) for own in (successes, failures))]
            self._camera = zoomed(self._camera, groups, marks[1])
        self._projection = learn_projection([f for view in first for f in self._features(view)])
        self.remembered = spaced([*successes], _REMEMBERED)
        self.failures = [*failures]
        self.seen: dict[str, Seen] = {}
        self.brought: dict[str, Mask] = {}
        early = []
        for name, view in progress(self._views.items(), "Looking", len(self._views), after_s=1):
            start = self._see(name, view)
            if name in self.remembered[:_FIRST]:
                early += [self._early(name, start, frame) for frame in _early_frames(view)]
        self._memory = Memory(
            ends=[self._example(name, -1, self.seen[name].after) for name in self.remembered],
            starts=[self._example(n, 0, _changed(self.seen[n].before)) for n in self.remembered],
            early=early,
            failures=[
                self._example(name, -1, _changed(self.seen[name].after))
                for name in spaced([*failures], _REMEMBERED)
            ],
        )
        self._scene = self._learn_scene()
        owners = [*self.remembered, *spaced([*failures], _FAILURES_WITH_CANDIDATES)]
        self.candidates = {aspect: self._candidates(aspect, owners) for aspect in ASPECTS}
        self.to_ends, self.to_changes = {}, {}
        for aspect, found in self.candidates.items():
            self.to_ends[aspect] = found.table({n: s.after[aspect] for n, s in self.seen.items()})
            changes = {n: self.seen[n].made[aspect] for n in self.remembered}
            self.to_changes[aspect] = found.table(changes)

    def view(self, taught: Collection[str]) -> TaskView:
        """With the memory of these examples, and no checks yet."""
        memory = Memory(
            *([e for e in own if e.id in taught] for own in vars(self._memory).values())
        )
        return TaskView(self._camera, self._projection, self._scene, memory)

    def _features(self, view: View) -> list[Floats]:
        framing = self._camera.framing(view.start)
        frames = (view.frames[0], *_early_frames(view), view.frames[-1])
        return [self._camera.shot(frame.read(), framing, self._encode).features for frame in frames]

    def _see(self, name: str, view: View) -> Start:
        framing = self._camera.framing(view.start)
        shot = self._camera.shot(view.start, framing, self._encode)
        start = Start(framing, self._projection.appearance(shot), Condition())
        end = self._appearance(start, view.frames[-1])
        self.seen[name] = seen = Seen.of(start, end, fixed=self._camera.fixed)
        if self._camera.fixed and name in self.remembered:
            free = apart_from_edge(widened(seen.changed))
            self.brought[name] = arrived(free, start.appearance.colours, end.colours)
        return start

    def _appearance(self, start: Start, frame: Frame) -> Appearance:
        shot = self._camera.shot(frame.read(), start.framing, self._encode)
        return self._projection.appearance(shot)

    def _early(self, name: str, start: Start, frame: Frame) -> Example:
        seen = Seen.of(start, self._appearance(start, frame), fixed=self._camera.fixed)
        return Example(name, "", start.framing.transform, _changed(seen.after))

    def _example(self, name: str, frame: int, patches: Mapping[Aspect, Patches]) -> Example:
        file = self._views[name].frames[frame].file
        picture = file.relative_to(self._folder).as_posix() if file else ""
        return Example(name, picture, self.seen[name].framing.transform, patches)

    def _learn_scene(self) -> Scene:
        """And give each example the condition of its start."""
        novelties = {
            name: Novelty.of(seen.before["shape"], self._memory.without(name))
            for name, seen in self.seen.items()
        }
        fits = (
            likeness(self._camera.reference, self._views[n].start, self.seen[n].framing.transform)
            for n in self.remembered[:_FIRST]
        )
        scene = Scene(
            usual_level=float(np.median([novelties[name].level for name in self.remembered])),
            usual_peak=float(np.median([novelties[name].peak for name in self.remembered])),
            usual_share=float(np.median([novelties[name].share for name in self.remembered])),
            usual_fit=float(np.median([*fits])) if self._camera.fixed else 0.0,
        )
        for name, seen in self.seen.items():
            start = self._views[name].start
            condition = scene.condition(self._camera, start, seen.framing, novelties[name])
            self.seen[name] = replace(seen, condition=condition)
        return scene

    def _candidates(self, aspect: Aspect, owners: Sequence[str]) -> Candidates:
        chosen = [_newest(self.seen[name], aspect) for name in owners]
        return Candidates(Patches.joined(chosen), np.repeat(owners, [*map(len, chosen)]))


def spaced(items: Sequence[T], count: int) -> list[T]:
    """Half of them the newest, which hold the latest corrections, and half spread over the rest."""
    older = len(items) - count // 2
    if len(items) <= count:
        return [*items]
    places = np.linspace(0, older - 1, count - count // 2).round().astype(int)
    return [*(items[place] for place in places), *items[older:]]


def _newest(seen: Seen, aspect: Aspect) -> Patches:
    """The changed patches of the end that are least like any of its start."""
    changed = seen.after[aspect].that_changed
    return changed[np.argsort(-seen.before[aspect].distances(changed.values))[:_CANDIDATES]]


def _changed(frame: Mapping[Aspect, Patches]) -> dict[Aspect, Patches]:
    return {aspect: patches.that_changed for aspect, patches in frame.items()}


def _early_frames(view: View) -> list[Frame]:
    last = len(view.frames) - 1
    return [view.frames[n] for n in sorted({int(share * last) for share in _EARLY} - {0})]
