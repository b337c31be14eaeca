"""What was learned of one task, and what it makes of an attempt. It needs no model but `encode`."""

from collections.abc import Sequence
from dataclasses import dataclass

from guardian_ros.core.pixels import Pixels
from guardian_ros.judges.goal.alignment import likeness
from guardian_ros.judges.goal.appearance import Appearance
from guardian_ros.judges.goal.camera import Camera, Encode, Framing, Projection, Shot
from guardian_ros.judges.goal.cues import Cue, Reading
from guardian_ros.judges.goal.scene import Novelty, Scene
from guardian_ros.runtimes.export.checkpoint import Floats

_PLAINLY_THERE = 0.6


@dataclass(frozen=True, eq=False)
class Check:
    """A cue with its threshold.

    Attributes:
        usual: The mean score of a demonstration that the cue was not learned from.
        limit: A higher score fails.
        slope: How much the score rises with the novelty of the start, when the image is poor.
        failure: The id of the recorded failure that it was learned from, if any.
        category: That failure's category, if it has one.
    """

    cue: Cue
    usual: float
    limit: float
    slope: float
    failure: str = ""
    category: str = ""

    def deviation(self, score: float, excess: float) -> float:
        """0 for a usual success, and 1 at the limit. A poor image, by `excess`, is allowed for."""
        return (score - self.usual - self.slope * excess) / (self.limit - self.usual)

    def can_tell(self, excess: float) -> bool:
        """Whether it would still fail an attempt that did nothing."""
        return self.limit + self.slope * excess <= self.cue.ceiling


@dataclass(frozen=True, eq=False)
class Start:
    """All that can be worked out from one camera's start frame."""

    framing: Framing
    fit: float
    appearance: Appearance
    novelty: Novelty


@dataclass(frozen=True, eq=False)
class Seen:
    """One camera's view of an attempt."""

    start: Start
    end: Appearance


@dataclass(frozen=True, eq=False)
class TaskView:
    """What was learned from one camera.

    Attributes:
        transforms: Each demonstration's, from the camera's reference to its frames.
    """

    camera: Camera
    projection: Projection
    scene: Scene
    checks: Sequence[Check]
    transforms: Floats

    def see_start(self, frame: Pixels, encode: Encode) -> Start:
        framing = self.camera.framing(frame)
        return self.start_of(frame, framing, self.camera.shot(frame, framing, encode))

    def start_of(self, frame: Pixels, framing: Framing, shot: Shot) -> Start:
        appearance = self.projection.appearance(shot)
        fit = likeness(self.camera.reference, frame, framing.transform) if self.camera.fixed else 0
        return Start(framing, fit, appearance, Novelty.of(appearance, self.scene.memory))

    def see(self, frame: Pixels, framing: Framing, encode: Encode) -> Appearance:
        return self.projection.appearance(self.camera.shot(frame, framing, encode))


@dataclass(frozen=True, eq=False)
class Finding:
    """One check's result.

    Attributes:
        view: Its index.
        deviation: 1 or more fails.
        telling: False if the image is so poor that doing nothing might have passed this check.
    """

    view: int
    check: Check
    reading: Reading
    deviation: float
    telling: bool


@dataclass(frozen=True, eq=False)
class Task:
    """One instruction's judge.

    Attributes:
        demonstrations: The ids of those that it learned from.
        pictures: For each of them and each view, its end frame's path in the task's folder.
    """

    instruction: str
    views: Sequence[TaskView]
    demonstrations: Sequence[str]
    pictures: Sequence[Sequence[str]]

    def findings(self, attempt: Sequence[Seen]) -> list[Finding]:
        """Every check's, the worst first."""
        found = []
        for number, (view, seen) in enumerate(zip(self.views, attempt, strict=True)):
            excess = view.scene.excess(seen.start.novelty)
            for check in view.checks:
                reading = check.cue.read(seen.start.appearance, seen.end)
                deviation = check.deviation(reading.score, excess)
                telling = check.can_tell(excess) or reading.score < _PLAINLY_THERE
                found.append(Finding(number, check, reading, deviation, telling))
        return sorted(found, key=lambda finding: -finding.deviation)
