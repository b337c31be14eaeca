"""Episodes from a ROS 2 bag: one for each STARTED and FINISHED pair of `SubtaskEvent`s."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Final, TypeVar

from guardian_ros.core.errors import InputError, Undecided, suggest
from guardian_ros.core.settings import Camera, Settings, SignalSource
from guardian_ros.core.timeline import Signal, Timeline, View
from guardian_ros.core.timeline.signal import MAX_SIGNALS
from guardian_ros.episodes.episode import Episode, Skipped, instruction_of, sounds_moving
from guardian_ros.episodes.readers.bag_frames import BagFrames, moment_of, stamp_of
from guardian_ros.episodes.readers.bag_signals import bag_samples
from guardian_ros.episodes.readers.bag_storage import EVENT, Storage
from guardian_ros.sensing.decode import read_message
from guardian_ros.sensing.selection import is_resent
from guardian_ros.sensing.signals.messages import ROBOT_TYPES, TYPES
from guardian_ros.sensing.stamps import NS, Moment

S = TypeVar("S", Camera, SignalSource)

_STARTED, _FINISHED = 0, 1
_LATENCY_S = 0.3  # How long before its receipt a frame may have been taken.
_PLAIN_PARTS: Final = ("", "camera", "color", "rgb", "image", "image_raw", "compressed")


def read_bag(
    path: Path, source: str, settings: Settings, *, whole: bool = False
) -> Iterator[Episode | Skipped]:
    """The bag's attempts, with the frames that a node with these settings would choose.

    Args:
        whole: Take a bag that has no events as one attempt. Its folder names the instruction.

    Raises:
        InputError: The bag is damaged, or lacks events or a camera.
    """
    storage = Storage(path)
    if not (topics := storage.topics(EVENT)) and not whole:
        raise InputError(
            "The bag has no SubtaskEvent. Record /guardian/events with the cameras or, if the "
            "bag is one attempt, add --instruction."
        )
    sensors = _Sensors(storage, settings)
    if not topics:
        instruction = instruction_of(path.resolve().parent)
        streams = vars(sensors.timeline(*sensors.span()))
        yield Episode(id=source, instruction=instruction, source=source, where=str(path), **streams)
        return
    begun: dict[tuple[str, str], tuple[Any, Moment, str]] = {}
    ended: dict[str, str] = {}  # Each topic's latest, since a planner may repeat an event.
    for topic, event, received in storage.messages(topics):
        key, moment = (topic, event.attempt_id), moment_of(received).stamped(stamp_of(event))
        where = f"{path}, attempt '{event.attempt_id}' at {received / NS:.3f} s"
        if event.kind == _STARTED:
            if key in begun and begun[key][0].subtask != event.subtask:
                yield Skipped(begun.pop(key)[2], "Its attempt_id was used again before FINISHED.")
            if key not in begun or not is_resent(begun[key][1], moment):
                begun[key] = (event, moment, where)
        elif key in begun:
            started, start, where = begun.pop(key)
            ended[topic] = event.attempt_id
            if event.kind == _FINISHED:
                yield _episode(started, sensors.timeline(start, moment), source, where)
        elif event.kind == _FINISHED and ended.get(topic) != event.attempt_id:
            yield Skipped(where, "The bag holds its FINISHED, but not its STARTED.")
    yield from (Skipped(where, "The bag ends before its FINISHED.") for *_, where in begun.values())


def _episode(event: Any, timeline: Timeline, source: str, where: str) -> Episode | Skipped:
    try:
        return Episode(
            id=event.attempt_id,
            instruction=event.subtask,
            task=event.task,
            **vars(timeline),
            source=source,
            extra={"episode_id": event.episode_id},
            where=where,
        )
    except InputError as error:
        return Skipped(where, str(error))


class _Sensors:
    """The settings' cameras and signals or, with neither, every colour topic and robot signal."""

    def __init__(self, storage: Storage, settings: Settings) -> None:
        self._storage, self._settings = storage, settings
        self._topics = storage.topics("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
        cameras, signals = settings.cameras, settings.signals
        if not cameras and not signals:
            cameras, topics = tuple(self._colour_cameras()), storage.topics(*ROBOT_TYPES)
            signals = tuple(SignalSource(t.strip("/").replace("/", "_"), t) for t in topics)
        self._cameras = _present(cameras, self._topics)
        self._signals = _present(signals[:MAX_SIGNALS], storage.topics(*TYPES))
        if not self._cameras and not self._signals:
            raise InputError("The bag has no Image or CompressedImage message, and no signal.")

    def timeline(self, start: Moment, end: Moment) -> Timeline:
        bag = (self._storage, self._settings)
        return Timeline(
            tuple(
                View(c.name, moving=c.moving, frames=BagFrames(*bag, c, start, end))
                for c in self._cameras
            ),
            tuple(Signal(s.name, partial(bag_samples, *bag, s, start, end)) for s in self._signals),
        )

    def span(self) -> tuple[Moment, Moment]:
        """From when every sensor has sent, to the last moment that they all have a sample after."""
        topics = [camera.topic for camera in self._cameras] or [s.topic for s in self._signals]
        times = [[received for *_, received in self._storage.messages([t])] for t in topics]
        period = max((each[-1] - each[0]) // len(each) for each in times)
        margin = max(2 * period, round(_LATENCY_S * NS)) + round(self._settings.settle_s * NS)
        start, end = max(each[0] for each in times), min(each[-1] for each in times) - margin
        if end <= start:
            raise InputError("The bag is too short to hold an attempt.")
        return moment_of(start), moment_of(end)

    def _colour_cameras(self) -> list[Camera]:
        copies = {f"{topic}/compressed" for topic in self._topics}
        topics = [t for t in self._topics if t not in copies and self._is_camera(t)]
        names = ["_".join(p for p in t.split("/") if p not in _PLAIN_PARTS) for t in topics]
        return [
            Camera(
                name if name and names.count(name) == 1 else t,
                t,
                moving=sounds_moving(t),
                detect_frozen=False,
            )
            for name, t in zip(names, topics, strict=True)
        ]

    def _is_camera(self, topic: str) -> bool:
        """Depth is of no use, and the overlay would show the judge an earlier verdict."""
        if "depth" in topic.lower() or "overlay" in topic.lower():
            return False
        try:
            for _, message, _ in self._storage.messages([topic]):
                read_message(message)
                break
        except Undecided as error:
            return "depth" not in str(error)
        return True


def _present(sources: Sequence[S], topics: list[str]) -> list[S]:
    """Those in the bag, with their full topics. A relative name matches in any namespace."""
    present = []
    for source in sources:
        about = f"{source.kind} '{source.name}'"
        found = [t for t in topics if t == source.topic or t.endswith(f"/{source.topic}")]
        if len(found) > 1:
            raise InputError(f"The {about} could be {' or '.join(found)}. Name one.")
        if source.required and not found:
            raise InputError(
                f"The bag lacks '{source.topic}', {about}. {suggest(source.topic, topics)}"
            )
        present += [replace(source, topic=topic) for topic in found]
    return present
