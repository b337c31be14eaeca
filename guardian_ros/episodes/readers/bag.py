"""Episodes from a ROS 2 bag: one for each STARTED and FINISHED pair of `SubtaskEvent`s."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Final

from guardian_ros.core.errors import InputError, Undecided, suggest
from guardian_ros.core.settings import Camera, Settings
from guardian_ros.core.timeline import View
from guardian_ros.episodes.episode import Episode, Skipped, sounds_moving
from guardian_ros.episodes.readers.bag_frames import BagFrames, moment_of, stamp_of
from guardian_ros.episodes.readers.bag_storage import EVENT, Storage
from guardian_ros.sensing.decode import read_message
from guardian_ros.sensing.selection import is_resent
from guardian_ros.sensing.stamps import NS, Moment

_STARTED, _FINISHED = 0, 1
_PLAIN_PARTS: Final = ("", "camera", "color", "rgb", "image", "image_raw", "compressed")


def read_bag(path: Path, source: str, settings: Settings) -> Iterator[Episode | Skipped]:
    """The bag's attempts, with the frames that a node with these settings would choose.

    Raises:
        InputError: The bag is damaged, or lacks events or a camera.
    """
    storage = Storage(path)
    if not (topics := storage.topics(EVENT)):
        raise InputError("The bag has no SubtaskEvent. Record /guardian/events with the cameras.")
    cameras = _Cameras(storage, settings)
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
                yield _episode(started, cameras.views(start, moment), source, where)
        elif event.kind == _FINISHED and ended.get(topic) != event.attempt_id:
            yield Skipped(where, "The bag holds its FINISHED, but not its STARTED.")
    yield from (Skipped(where, "The bag ends before its FINISHED.") for *_, where in begun.values())


def _episode(event: Any, views: tuple[View, ...], source: str, where: str) -> Episode | Skipped:
    try:
        return Episode(
            id=event.attempt_id,
            instruction=event.subtask,
            task=event.task,
            views=views,
            source=source,
            extra={"episode_id": event.episode_id},
            where=where,
        )
    except InputError as error:
        return Skipped(where, str(error))


class _Cameras:
    """The settings' cameras or, if there are none, every colour topic."""

    def __init__(self, storage: Storage, settings: Settings) -> None:
        self._storage, self._settings = storage, settings
        self._topics = storage.topics("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
        if not self._topics:
            raise InputError("The bag has no Image or CompressedImage message.")
        cameras = [(c, self._topic_of(c)) for c in settings.cameras or self._colour_cameras()]
        self._cameras = [(camera, topic) for camera, topic in cameras if topic]

    def views(self, start: Moment, end: Moment) -> tuple[View, ...]:
        return tuple(
            View(
                c.name,
                moving=c.moving,
                frames=BagFrames(self._storage, self._settings, c, topic, start, end),
            )
            for c, topic in self._cameras
        )

    def _topic_of(self, camera: Camera) -> str:
        """A relative name matches in any namespace, since the bag does not say the node's."""
        found = [t for t in self._topics if t == camera.topic or t.endswith(f"/{camera.topic}")]
        if len(found) > 1:
            raise InputError(f"Camera '{camera.name}' could be {' or '.join(found)}. Name one.")
        if camera.required and not found:
            hint = suggest(camera.topic, self._topics)
            raise InputError(f"The bag lacks '{camera.topic}', camera '{camera.name}'. {hint}")
        return "".join(found)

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
