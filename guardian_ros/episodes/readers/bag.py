"""Episodes from a ROS 2 bag: one for each STARTED and FINISHED pair of `SubtaskEvent`s."""

import collections
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Final, NamedTuple, TypeVar

from guardian_ros.core.errors import InputError, Undecided, suggest
from guardian_ros.core.notices import warn_once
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
_SERVICE_EVENTS: Final = "/service_events"
_RECORD: Final = "Record /guardian/events and /guardian/service_events with the cameras"
_VIDEO_STREAMS: Final = (
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket",
    "foxglove_msgs/msg/CompressedVideo",
    "theora_image_transport/msg/Packet",
)
_LATENCY_S = 0.3  # How long before its receipt a frame may have been taken.
_COMPRESSED: Final = "sensor_msgs/msg/CompressedImage"
_TRANSPORTS: Final = ("compressed", "compressedDepth", "zstd", "zlib", "avif", "webp")
_PLAIN_PARTS: Final = ("", "camera", "color", "rgb", "image", "image_raw", *_TRANSPORTS)


def read_bag(
    path: Path, source: str, settings: Settings, *, whole: bool = False, files: Sequence[Path] = ()
) -> Iterator[Episode | Skipped]:
    """The bag's attempts, with the frames that a node with these settings would choose.

    Args:
        whole: Take a bag that has no events as one attempt. Its folder names the instruction.
        files: All of its files, if `path` is only the first.

    Raises:
        InputError: The bag is damaged, or lacks events or a camera.
    """
    storage = Storage(*files or [path])
    yield from storage.damaged
    if not (topics := storage.topics(EVENT)) and not whole:
        raise InputError(
            f"The bag has no SubtaskEvent. {_RECORD} or, if the bag is one attempt, add "
            "--instruction."
        )
    sensors = _Sensors(storage, settings)
    if not topics and storage.damaged:
        raise InputError("With a file missing, the bag is not one whole attempt.")
    if not topics:
        instruction = instruction_of(path.resolve().parent)
        streams = vars(sensors.timeline(*sensors.span()))
        yield Episode(id=source, instruction=instruction, source=source, where=str(path), **streams)
        return
    begun: dict[tuple[str, str], _Begun] = {}
    ended: set[tuple[str, str]] = set()  # A planner may repeat an event, or ask twice.
    for topic, event, received in storage.messages(topics):
        served = topic.endswith(_SERVICE_EVENTS)
        key = (topic.removesuffix(_SERVICE_EVENTS) + "/events" * served, event.attempt_id)
        moment = moment_of(received).stamped(stamp_of(event))
        where = f"{path}, attempt '{event.attempt_id}' at {received / NS:.3f} s"
        if event.kind == _STARTED:
            if key in begun and begun[key].event.subtask != event.subtask:
                yield Skipped(
                    begun.pop(key).where, "Its attempt_id was used again before FINISHED."
                )
            if key not in begun or served or not is_resent(begun[key].moment, moment):
                begun[key] = _Begun(event, moment, where, served)
        elif start := begun.pop(key, None):
            ended.add(key)
            if event.kind == _FINISHED:
                timeline = sensors.timeline(start.moment, moment, answered=start.answered)
                yield _episode(start.event, timeline, source, start.where)
        elif event.kind == _FINISHED and key not in ended:
            yield Skipped(where, f"The bag holds its FINISHED, but not its STARTED. {_RECORD}.")
    for start in begun.values():
        yield Skipped(start.where, f"The bag ends before its FINISHED. {_RECORD}.")


class _Begun(NamedTuple):
    """A STARTED event. If `begin_subtask` gave it, `moment` is when that was answered."""

    event: Any
    moment: Moment
    where: str
    answered: bool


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
        self._topics = storage.topics("sensor_msgs/msg/Image", _COMPRESSED)
        cameras, signals = settings.cameras, settings.signals
        if not cameras and not signals:
            cameras, topics = tuple(self._colour_cameras()), storage.topics(*ROBOT_TYPES)
            signals = tuple(SignalSource(t.strip("/").replace("/", "_"), t) for t in topics)
            if left_out := topics[MAX_SIGNALS:]:
                warn_once(f"{', '.join(left_out)} left out; the limit is {MAX_SIGNALS} signals.")
            if streams := storage.topics(*_VIDEO_STREAMS):
                warn_once(
                    f"{', '.join(streams)} left out: only Image and CompressedImage are read."
                )
        self._cameras = _present(cameras, self._topics)
        self._signals = _present(signals[:MAX_SIGNALS], storage.topics(*TYPES))
        if not self._cameras and not self._signals:
            raise InputError("The bag has no Image or CompressedImage message, and no signal.")

    def timeline(self, start: Moment, end: Moment, *, answered: bool = False) -> Timeline:
        bag = (self._storage, self._settings)
        return Timeline(
            tuple(
                View(c.name, moving=c.moving, frames=BagFrames(*bag, c, start, end, answered))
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
        """One topic of each camera, whatever transports it was recorded in."""
        transports, compressed = collections.defaultdict(list), self._storage.topics(_COMPRESSED)
        for topic in self._topics:
            parent, _, last = topic.rpartition("/")
            copy = topic in compressed and (last in _TRANSPORTS or parent in self._topics)
            transports[parent if copy else topic].append(topic)
        topics = [
            min(usable, key=lambda t: (bool(self._problem(t)), len(t)))
            for own in transports.values()
            if (usable := [topic for topic in own if self._is_camera(topic)])
        ]
        names = ["_".join(p for p in t.split("/") if p not in _PLAIN_PARTS) for t in topics]
        unique = {name for name in names if name and names.count(name) == 1}
        return [
            Camera(name if name in unique else t, t, moving=sounds_moving(t), detect_frozen=False)
            for name, t in zip(names, topics, strict=True)
        ]

    def _is_camera(self, topic: str) -> bool:
        """Depth is of no use, and the overlay would show the judge an earlier verdict."""
        colour = not {"color", "rgb"}.isdisjoint(topic.lower().split("/"))  # A depth camera's own.
        if ("depth" in topic.lower() and not colour) or "overlay" in topic.lower():
            return False
        return "depth" not in self._problem(topic)

    def _problem(self, topic: str) -> str:
        """Why its first image cannot be read, if it cannot."""
        try:
            for _, message, _ in self._storage.messages([topic]):
                read_message(message).decode()
                break
        except Undecided as error:
            return str(error)
        return ""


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
        if not found:
            warn_once(f"A bag lacks '{source.topic}', so the optional {about} is left out.")
        present += [replace(source, topic=topic) for topic in found]
    return present
