"""What is diagnosed: each camera's timed frames, and what the robot was asked to do."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from guardian_ros.core.errors import InputError
from guardian_ros.core.question import MAX_VIEWS, check_text
from guardian_ros.core.request import Report
from guardian_ros.core.settings import Settings
from guardian_ros.core.timeline import Timeline, View
from guardian_ros.episodes.episode import Episode, sounds_moving
from guardian_ros.episodes.video import VideoFrames, length_s
from guardian_ros.plans.reader import read_plan
from guardian_ros.plans.steps import Step

MAX_LENGTH_S: Final = 1800
_SAME_LENGTH_S: Final = 1.0
_THEN = re.compile(r"\s*(?:[,.;]\s*)?\b(?:and\s+)?then\b,?\s*|\s*[;\n]\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Clip:
    """A timeline and its instruction.

    Attributes:
        steps: The parts of `instruction`, in order.
        generated: Whether a video model made it.
        unchecked: The views whose pictures' quality is not checked.
    """

    timeline: Timeline
    instruction: str
    steps: tuple[Step, ...]
    generated: bool = False
    unchecked: Collection[str] = ()

    @classmethod
    def of_videos(
        cls,
        videos: Mapping[str, Path],
        instruction: str,
        steps: Sequence[str],
        settings: Settings,
        *,
        generated: bool = False,
    ) -> Clip:
        """With no `steps`, the instruction is cut wherever it says "then".

        Raises:
            InputError: The text or a video is unusable.
        """
        read = _steps(instruction, steps)
        if not 0 < len(videos) <= MAX_VIEWS:
            raise InputError(f"There are {len(videos)} videos; a clip has 1 to {MAX_VIEWS}.")
        lengths = {path: length_s(path) for path in videos.values()}
        listed = ", ".join(f"{path} {seconds:.1f} s" for path, seconds in lengths.items())
        if max(lengths.values()) > MAX_LENGTH_S:
            raise InputError(f"A video is too long: {listed}; the limit is {MAX_LENGTH_S}.")
        if max(lengths.values()) - min(lengths.values()) > _SAME_LENGTH_S:
            raise InputError(f"The videos must be views of one attempt, but they last: {listed}.")
        moving = {camera.name: camera.moving for camera in settings.cameras}
        views = tuple(
            View(name, moving=moving.get(name, sounds_moving(name)), frames=VideoFrames(path))
            for name, path in videos.items()
        )
        return cls(Timeline(views), instruction, read, generated, _unchecked(settings))

    @classmethod
    def of_episode(
        cls, episode: Episode, steps: Sequence[str], settings: Settings, *, generated: bool = False
    ) -> Clip:
        """The same for a recorded episode."""
        read = _steps(episode.instruction, steps)
        if not episode.views:
            raise InputError(f"{episode.id} has no camera, and a diagnosis needs one.")
        if (seconds := max(view.frames[-1].time_s for view in episode.views)) > MAX_LENGTH_S:
            raise InputError(f"{episode.id} lasts {seconds:.1f} s; the limit is {MAX_LENGTH_S}.")
        return cls(episode.timeline, episode.instruction, read, generated, _unchecked(settings))

    @classmethod
    def of_attempt(cls, report: Report, settings: Settings) -> Clip:
        """A live attempt."""
        subtask = report.verdict.subtask
        instruction = report.verdict.task or subtask
        return cls(report.timeline, instruction, (_step(subtask),), False, _unchecked(settings))

    @property
    def views(self) -> tuple[View, ...]:
        return self.timeline.views


def _unchecked(settings: Settings) -> set[str]:
    return {camera.name for camera in settings.cameras if not camera.check_quality}


def _steps(instruction: str, steps: Sequence[str]) -> tuple[Step, ...]:
    check_text("", instruction)
    cut = filter(None, _THEN.split(instruction.strip()))
    read = read_plan(steps).steps if steps else tuple(map(_step, cut))
    check_text(instruction, "", tuple(step.phrase for step in read))
    return read


def _step(text: str) -> Step:
    """The step, with its primitive if it names one. Any other wording is kept as it is."""
    try:
        (step,) = read_plan([text]).steps
    except ValueError:
        return Step(text=text, line=1)
    return step
