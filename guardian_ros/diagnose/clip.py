"""What is diagnosed: each camera's timed frames, and what the robot was asked to do."""

from __future__ import annotations

import bisect
import functools
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from guardian_ros.core.errors import InputError, Undecided
from guardian_ros.core.question import MAX_VIEWS, Pixels, View, check_text
from guardian_ros.core.request import Report
from guardian_ros.core.settings import Camera, Settings
from guardian_ros.episodes.episode import sounds_moving
from guardian_ros.episodes.video import Shot, frame_at, length_s, shots
from guardian_ros.plans.reader import read_plan
from guardian_ros.plans.steps import Step
from guardian_ros.sensing.stamps import NS, Encoded

MAX_LENGTH_S: Final = 1800
_SAME_LENGTH_S: Final = 1.0
_THEN = re.compile(r"\s*(?:[,.;]\s*)?\b(?:and\s+)?then\b,?\s*|\s*[;\n]\s*", re.IGNORECASE)


class Track(ABC):
    """One camera's frames."""

    def __init__(self, camera: Camera) -> None:
        self.name, self.moving, self.checked = camera.name, camera.moving, camera.check_quality

    @abstractmethod
    def scan(self) -> Iterator[Shot]:
        """Every frame, in order."""

    @abstractmethod
    def at(self, time_s: float) -> Pixels:
        """The frame that shows at that time."""


class VideoTrack(Track):
    """Raises:
    InputError: The file is missing, empty, cut short, too long or not a video.
    """

    def __init__(self, camera: Camera, path: Path) -> None:
        super().__init__(camera)
        self.path = path
        self.length_s = length_s(path)
        if self.length_s > MAX_LENGTH_S:
            raise InputError(f"{path} lasts {self.length_s:.0f} s; the limit is {MAX_LENGTH_S}.")
        self._at = functools.lru_cache(4)(functools.partial(frame_at, path))

    def scan(self) -> Iterator[Shot]:
        return shots(self.path)

    def at(self, time_s: float) -> Pixels:
        return self._at(time_s)


class HeldTrack(Track):
    """Frames in memory, by their times. One that cannot be decoded is left out."""

    def __init__(self, camera: Camera, frames: Mapping[float, Encoded]) -> None:
        super().__init__(camera)
        self._frames = {t: frames[t] for t in sorted(frames) if _decodes(frames[t])}

    def scan(self) -> Iterator[Shot]:
        return (Shot(time_s, image.decode(), False) for time_s, image in self._frames.items())

    def at(self, time_s: float) -> Pixels:
        times = list(self._frames)
        return self._frames[times[max(0, bisect.bisect(times, time_s + 1e-3) - 1)]].decode()


@dataclass(frozen=True)
class Clip:
    """`steps` are the parts of `instruction`, in order. A `generated` clip is a video model's."""

    tracks: tuple[Track, ...]
    instruction: str
    steps: tuple[Step, ...]
    generated: bool = False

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
        check_text("", instruction)
        if not 0 < len(videos) <= MAX_VIEWS:
            raise InputError(f"There are {len(videos)} videos; a clip has 1 to {MAX_VIEWS}.")
        read = (
            read_plan(steps).steps
            if steps
            else tuple(map(_step, filter(None, _THEN.split(instruction.strip()))))
        )
        check_text(instruction, "", tuple(step.phrase for step in read))
        tracks = tuple(VideoTrack(_camera(name, settings), path) for name, path in videos.items())
        lengths = [track.length_s for track in tracks]
        if max(lengths) - min(lengths) > _SAME_LENGTH_S:
            listed = ", ".join(f"{track.path} {track.length_s:.1f} s" for track in tracks)
            raise InputError(f"The videos must be views of one attempt, but they last: {listed}.")
        return cls(tracks, instruction, read, generated)

    @classmethod
    def of_attempt(cls, report: Report, settings: Settings) -> Clip:
        """A live attempt, from its verdict's frames and the trail between them."""
        origin, tracks = min(report.start_stamps), []
        for view, start, end in zip(
            report.views, report.start_stamps, report.end_stamps, strict=True
        ):
            assert view.end is not None
            between = (moment[view.name] for moment in report.trail if view.name in moment)
            frames = {(f.stamp - origin) / NS: f.image for f in between if start < f.stamp < end}
            # Each view begins and ends with the frames that were judged, whatever their stamps.
            frames[0.0] = Encoded.of(view.start)
            frames[max(1e-2, (max(report.end_stamps) - origin) / NS)] = Encoded.of(view.end)
            tracks.append(HeldTrack(_camera(view.name, settings), frames))
        verdict = report.verdict
        return cls(tuple(tracks), verdict.task or verdict.subtask, (_step(verdict.subtask),))

    def views(self, start_s: float, end_s: float) -> tuple[View, ...]:
        return tuple(View(t.name, t.at(start_s), t.at(end_s), t.moving) for t in self.tracks)


def _camera(name: str, settings: Settings) -> Camera:
    known = (camera for camera in settings.cameras if camera.name == name)
    return next(known, None) or Camera(name, moving=sounds_moving(name))


def _step(text: str) -> Step:
    """The step, with its primitive if it names one. Any other wording is kept as it is."""
    try:
        (step,) = read_plan([text]).steps
    except ValueError:
        return Step(text=text, line=1)
    return step


def _decodes(image: Encoded) -> bool:
    try:
        image.decode()
    except Undecided:
        return False
    return True
