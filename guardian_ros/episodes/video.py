"""Frames of a video file. Those at given times are found without decoding what lies between."""

import contextlib
import functools
import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

import av
import numpy as np

from guardian_ros.core.errors import InputError
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.timeline import Frame, StoredFrames
from guardian_ros.episodes.images import check_size

_SLACK_S: Final = 1e-3
"""Time stamps are rounded when they are stored."""
_SEEK_BACK_S: Final = 20


@dataclass
class VideoFrames(StoredFrames):
    """A video, or its part from `start_s` to `end_s`, with times from the part's first frame.

    Only the first and the last frame must be whole. Others are given however damaged.
    """

    path: Path
    start_s: float = 0.0
    end_s: float = math.inf

    def first_and_last(self) -> tuple[Pixels, Pixels]:
        return first_and_last(self.path, self.start_s, self.end_s)

    def listed(self) -> list[Frame]:
        times = []
        with _reading(self.path) as (origin_s, _), _opened(self.path) as stream:
            if self.start_s > _SEEK_BACK_S:
                from_s = origin_s + self.start_s - _SEEK_BACK_S
                stream.container.seek(round(from_s / stream.time_base), stream=stream)
            for packet in stream.container.demux(stream):
                if packet.pts is not None:
                    times.append(float(packet.pts * stream.time_base) - origin_s)
                    if times[-1] > self.end_s + _SEEK_BACK_S:  # Packets are not quite in order.
                        break
        if len(times := sorted(filter(self._holds, set(times)))) < 2:
            raise InputError(f"{self.path} has under two timed frames there. Use an MP4 file.")
        return [Frame(t - times[0], functools.partial(_frame_at, self.path, t)) for t in times]

    def __iter__(self) -> Iterator[Frame]:
        """Every frame that can be decoded, one at a time."""
        with _reading(self.path) as (origin_s, _):
            from_s = origin_s + self.start_s if self.start_s else None
            lost, first_s, last_s = False, None, -math.inf
            for frame in _frames_or_gaps(self.path, from_s, strict=False):
                if frame is None:
                    lost = True
                elif (time_s := _time(frame, -math.inf) - origin_s) > self.end_s + _SLACK_S:
                    return
                elif time_s > last_s and self._holds(time_s):
                    first_s = time_s if first_s is None else first_s
                    damaged = lost or frame.is_corrupt
                    yield Frame(time_s - first_s, functools.partial(_upright, frame), None, damaged)
                    lost, last_s = False, time_s

    def _holds(self, time_s: float) -> bool:
        return self.start_s - _SLACK_S <= time_s <= self.end_s + _SLACK_S


def first_and_last(
    path: Path, start_s: float = 0.0, end_s: float = math.inf
) -> tuple[Pixels, Pixels]:
    """The first and last frames, upright, of a video or of its part from `start_s` to `end_s`.

    Times count from the video's first frame, and both ends are included.

    Raises:
        InputError: The file is missing, empty, cut short or not a video.
    """
    with _reading(path) as (origin_s, stated_s):
        start_s, end_s = start_s + origin_s, end_s + origin_s
        with contextlib.closing(_frames(path, start_s if start_s > origin_s else None)) as frames:
            first = next((f for f in frames if _time(f, start_s) >= start_s - _SLACK_S), None)
        near_s = min(end_s, stated_s or math.inf)
        last = _last(path, near_s, end_s)
        if first is None or last is None or _time(first, 0) > _time(last, 0):
            raise InputError(f"The video {path} has no frames in the time asked for.")
        _check_whole(path, last, end_s if math.isfinite(end_s) else near_s)
        if first.pts is not None and first.pts == last.pts:
            raise InputError(f"{path} has one frame there; a start and an end are needed.")
        return _upright(first), _upright(last)


def length_s(path: Path) -> float:
    """The time of the last frame.

    Raises:
        InputError: The file is missing, empty, cut short or not a video.
    """
    with _reading(path) as (origin_s, stated_s):
        last = _last(path, stated_s or math.inf, math.inf, strict=False)
        if last is None:
            raise InputError(f"The video {path} has no frames.")
        if last.pts is None:
            raise InputError(f"The frames of {path} have no times. Put them in an MP4 file.")
        _check_whole(path, last, stated_s or math.inf)
        return float(last.time - origin_s)


def _frame_at(path: Path, time_s: float) -> Pixels:
    with _reading(path) as (origin_s, _):
        frame = _last(path, origin_s + time_s, origin_s + time_s, strict=False)
        return next(iter(VideoFrames(path))).read() if frame is None else _upright(frame)


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[tuple[float, float | None]]:
    """When the pictures begin and are said to end. FFmpeg's errors in the block become ours."""
    if not path.is_file():
        raise InputError(f"There is no video file {path}.")
    if path.stat().st_size == 0:
        raise InputError(f"The video {path} is empty.")
    try:
        with _opened(path) as stream:
            origin_s = float((stream.start_time or 0) * stream.time_base)
            stated_s = _stated_end_s(stream, origin_s)
        yield origin_s, stated_s
    except av.FFmpegError as error:
        raise InputError(f"{path} is not a video, or is cut short: {error.strerror}.") from error


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    # With a file object and no protocol allowed, a name or a playlist cannot reach a network.
    options = {"protocol_whitelist": "none"}
    with path.open("rb") as file, av.open(file, "r", container_options=options) as container:
        stream: Any = container.streams.best("video")
        if stream is None or stream.codec_context is None:
            raise InputError(f"{path} holds no video that can be decoded.")
        check_size(stream.width, stream.height, path)
        yield stream


def _frames(path: Path, from_s: float | None, *, strict: bool = True) -> Generator[Any, None, None]:
    with contextlib.closing(_frames_or_gaps(path, from_s, strict=strict)) as frames:
        yield from filter(None, frames)


def _frames_or_gaps(
    path: Path, from_s: float | None, *, strict: bool
) -> Generator[Any, None, None]:
    """Frames that begin at or before `from_s`; with None, from the beginning."""
    if from_s is not None:
        for early_s in (0, 2, _SEEK_BACK_S):  # Containers with no index land late, or past the end.
            with contextlib.closing(_decoded(path, from_s - early_s, strict=strict)) as decoded:
                first = next(filter(None, decoded), None)
                if first is not None and _time(first, math.inf) <= from_s + _SLACK_S:
                    yield first
                    yield from decoded
                    return
    yield from _decoded(path, None, strict=strict)


def _decoded(path: Path, seek_s: float | None, *, strict: bool) -> Generator[Any, None, None]:
    """Unless `strict`, data that cannot be decoded gives None."""
    with _opened(path) as stream:
        if seek_s is not None:
            try:
                stream.container.seek(round(seek_s / stream.time_base), stream=stream)
            except av.FFmpegError:  # A raw stream cannot seek.
                return
        for packet in stream.container.demux(stream):
            if packet.is_corrupt:
                raise InputError(f"The video {path} is cut short or damaged.")
            try:
                yield from packet.decode()
            except av.InvalidDataError:
                if strict:
                    raise
                yield None


def _last(path: Path, near_s: float, end_s: float, *, strict: bool = True) -> Any:
    last, from_s = None, near_s if math.isfinite(near_s) else None
    with contextlib.closing(_frames(path, from_s, strict=strict)) as frames:
        for frame in frames:
            if _time(frame, 0) > end_s + _SLACK_S:
                break
            last = frame
    return last


def _time(frame: Any, default: float) -> float:
    return default if frame.pts is None else float(frame.time)


def _stated_end_s(stream: Any, origin_s: float) -> float | None:
    """When the file's header says that the pictures end."""
    if stream.duration:
        return origin_s + float(stream.duration * stream.time_base)
    with contextlib.suppress(KeyError, ValueError):  # Matroska keeps it in a tag.
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
        return hours * 3600 + minutes * 60 + seconds
    if len(stream.container.streams) == 1 and stream.container.duration:
        return float(stream.container.duration / av.time_base)
    return None


def _check_whole(path: Path, last: Any, expected_s: float) -> None:
    """A cut file's last frame is not the end of the attempt, so it must not be judged."""
    if last.pts is None or not math.isfinite(expected_s):
        return
    shown_s = float((last.duration or 0) * last.time_base)
    if last.time + shown_s + max(2 * shown_s, 0.25) < expected_s:
        with contextlib.closing(_frames(path, last.time)) as frames:
            if any(_time(frame, 0) > last.time for frame in frames):
                return  # Only a pause in the recording.
        raise InputError(
            f"The video {path} is cut short: it stops at {last.time:.1f} s of {expected_s:.1f} s."
        )


def _upright(frame: Any) -> Pixels:
    turns = round(frame.rotation / 90)
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), turns))
