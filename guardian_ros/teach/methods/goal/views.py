"""One camera's view of every example, encoded once, from which any subset can be learned."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from guardian_ros.core.timeline import View
from guardian_ros.judges.goal.alignment import likeness
from guardian_ros.judges.goal.appearance import ASPECTS, Appearance, Aspect
from guardian_ros.judges.goal.camera import Encode, Shot
from guardian_ros.judges.goal.cues import Cue
from guardian_ros.judges.goal.scene import Novelty, Scene
from guardian_ros.judges.goal.task import Check, Seen, Start, TaskView
from guardian_ros.runtimes.export.checkpoint import Floats
from guardian_ros.teach.methods.goal import cues
from guardian_ros.teach.methods.goal.cameras import learn_camera, learn_projection
from guardian_ros.teach.methods.goal.degrading import degraded

_SPREADS = 3.5  # With one camera, a limit is so many deviations above the successes' mean.
_UNSEEN_NOVELTY = 0.015  # A loss of quality that is too slight for a start frame to reveal.
_DEGRADED = 8  # How many demonstrations get worse copies.
_REMEMBERED = 12  # How many demonstrations the scene's memory holds.
_MOST_EXCESS = 1.5  # Times the novelty of the worse kind of copy.


@dataclass(frozen=True, eq=False)
class Trial:
    """One cue, learned without each demonstration in turn.

    Attributes:
        cue: Learned from all.
        scores: Each demonstration's, by the cue that was learned without it.
        slope, failure, category: See `Check`.
        least_limit: For a cue that was learned from a failure, half way to that failure's score.
    """

    learn: cues.Learner
    cue: Cue
    scores: Floats
    slope: float
    failure: str = ""
    category: str = ""
    least_limit: float = 0.0

    def spread(self, scores: Floats) -> float:
        parts = (scores.std(ddof=1), self.cue.least_spread, self.slope * _UNSEEN_NOVELTY)
        return float(np.linalg.norm(parts))

    def check(self, cue: Cue, scores: Floats, cameras: int) -> Check:
        """Each camera is one more chance for a success to fail, so more of them widen the limit."""
        spreads = _SPREADS + float(np.log(cameras)) / 2
        usual = float(scores.mean())
        limit = max(usual + spreads * self.spread(scores), self.least_limit)
        return Check(cue, usual, limit, self.slope, self.failure, self.category)


class Demonstrated:
    """What one camera saw of the demonstrations. `taught` is always a list of their indices."""

    def __init__(self, views: Sequence[View], encode: Encode) -> None:
        self.camera, self._encode = learn_camera(views), encode
        self._framings = [self.camera.framing(view.start) for view in views]
        self._fits = [
            likeness(self.camera.reference, view.start, framing.transform)
            for view, framing in zip(views, self._framings, strict=True)
        ]
        shots = [
            [self.camera.shot(frame.read(), framing, encode) for frame in view.frames]
            for view, framing in zip(views, self._framings, strict=True)
        ]
        self.projection = learn_projection([shot.features for pair in shots for shot in pair])
        self.starts = [self.projection.appearance(start) for start, _ in shots]
        self.ends = [self.projection.appearance(end) for _, end in shots]
        # For each demonstration, a start and an end for each kind of worse copy.
        self._copies = [[*zip(*map(self._degraded, p), strict=True)] for p in shots[:_DEGRADED]]
        self._novelties: dict[tuple[Appearance, tuple[int, ...]], Novelty] = {}
        self.learners = [self.missing_from(self.starts, aspect) for aspect in ASPECTS]
        self.learners.append(cues.unexpected(self.ends))
        if self.camera.fixed:
            self.learners.append(cues.unchanged(self.starts, self.ends))

    def missing_from(self, undone: Sequence[Appearance], aspect: Aspect) -> cues.Learner:
        poor_ends = [[end for _, end in copies] for copies in self._copies]
        return cues.missing(aspect, undone, self.ends, poor_ends)

    def trial(self, learn: cues.Learner, taught: Sequence[int], variants: Sequence[int]) -> Trial:
        scores, rises = [], [(0.0, 0.0)]
        for held in taught:
            cue = learn(without(taught, held), variants)
            scores.append(cue.read(self.starts[held], self.ends[held]).score)
            for (start, end), excess in self._excesses(held, taught):
                rises.append((excess, cue.read(start, end).score - scores[-1]))
        excesses, extra = np.array(rises).T
        slope = max(0.0, float(excesses @ extra / (excesses @ excesses + 1e-6)))
        return Trial(learn, learn(taught, variants), np.array(scores), slope)

    def scene(self, taught: Sequence[int]) -> Scene:
        usual = [self._novelty(self.starts[held], without(taught, held)) for held in taught]
        excesses = [excess for held in taught for _, excess in self._excesses(held, taught)]
        return Scene(
            memory=self._memory(taught),
            usual_level=float(np.mean([novelty.level for novelty in usual])),
            usual_share=float(np.mean([novelty.share for novelty in usual])),
            most_excess=_MOST_EXCESS * max(0.0, float(np.quantile(excesses or [0], 0.75))),
            usual_fit=float(np.median(self._fits)) if self.camera.fixed else 0.0,
        )

    def task_view(self, taught: Sequence[int], scene: Scene, checks: Sequence[Check]) -> TaskView:
        transforms = np.stack([self._framings[n].transform for n in taught])
        scene = replace(scene, memory=self._memory(taught))
        return TaskView(self.camera, self.projection, scene, checks, transforms)

    def seen(self, number: int, taught: Sequence[int]) -> Seen:
        """A demonstration, as a judge that learned from `taught` sees it."""
        start = self.starts[number]
        known = Start(
            self._framings[number], self._fits[number], start, self._novelty(start, taught)
        )
        return Seen(known, self.ends[number])

    def _excesses(
        self, held: int, taught: Sequence[int]
    ) -> list[tuple[tuple[Appearance, ...], float]]:
        """Each worse copy of a demonstration, and how much more novel its start is."""
        others = without(taught, held)
        level = self._novelty(self.starts[held], others).level
        copies = self._copies[held] if held < len(self._copies) else []
        return [(copy, self._novelty(copy[0], others).level - level) for copy in copies]

    def _novelty(self, frame: Appearance, taught: Sequence[int]) -> Novelty:
        key = (frame, _remembered(taught))
        if key not in self._novelties:
            self._novelties[key] = Novelty.of(frame, self._memory(taught))
        return self._novelties[key]

    def _memory(self, taught: Sequence[int]) -> Floats:
        frames = (moment[n] for n in _remembered(taught) for moment in (self.starts, self.ends))
        return np.concatenate([frame.shape for frame in frames])

    def _degraded(self, shot: Shot) -> list[Appearance]:
        copies = (Shot.of(p, shot.gain, shot.visible, self._encode) for p in degraded(shot.picture))
        return [self.projection.appearance(copy) for copy in copies]


def without(taught: Sequence[int], held: int) -> list[int]:
    return [number for number in taught if number != held]


def _remembered(taught: Sequence[int]) -> tuple[int, ...]:
    """Evenly spaced, and always with the newest, which may show a scene that has changed."""
    places = np.linspace(0, len(taught) - 1, min(len(taught), _REMEMBERED)).round().astype(int)
    return tuple(taught[place] for place in places)
